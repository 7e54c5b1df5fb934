"""List, describe and drop data sets, and define their groups."""

from typing import Any

import pandas as pd

from waygraph.graph import catalog
from waygraph.graph.lifecycle import drop_dataset
from waygraph.graph.store import Store
from waygraph.model.errors import DatasetError
from waygraph.selection import matching_rows


def list_datasets(store: Store) -> pd.DataFrame:
    """One row a data set."""
    columns = ["name", "kind", "count", "synthetic", "network", "groups"]
    rows = [{name: _described(dataset)[name] for name in columns} for dataset in catalog.list_datasets(store)]
    return pd.DataFrame([row | {"groups": list(row["groups"])} for row in rows], columns=columns)


def show(store: Store, name: str) -> dict[str, Any]:
    """A data set's size, ledger, groups and provenance."""
    return _described(catalog.get_dataset(store, name))


def drop(store: Store, name: str) -> None:
    """Remove a data set. A network that paths lie on is refused."""
    drop_dataset(store, catalog.get_dataset(store, name))


def add_group(store: Store, name: str, group: str, condition: str, *, replace: bool = False) -> int:
    """Define `name:group` as the trips or paths that meet a condition, and return how many do now."""
    catalog.check_name(group, "group")
    dataset = catalog.get_dataset(store, name, "paths", "trips")
    if dataset.groups.get(group, condition) != condition and not replace:
        raise DatasetError(
            f"{name}:{group} is already {dataset.groups[group]}. Choose another name, or add --replace."
        )
    members = len(matching_rows(store, dataset, condition))
    catalog.set_group(store, dataset, group, condition)
    return members


def remove_group(store: Store, name: str, group: str) -> None:
    """Forget a group. Its trips or paths stay."""
    dataset = catalog.get_dataset(store, name)
    catalog.group_condition(dataset, group)
    catalog.set_group(store, dataset, group, None)


def _described(dataset: catalog.Dataset) -> dict[str, Any]:
    details = dataset.details
    weighted = "weight" in details.get("properties", {})
    return {
        "name": dataset.name,
        "kind": dataset.kind,
        "count": dataset.count,
        "synthetic": dataset.synthetic,
        "sizes": details["sizes"],
        "network": dataset.network,
        "derived_from": list(dataset.derived_from),
        "zone": details.get("zone"),
        "weights": ("survey" if details.get("survey") else "copies") if weighted else None,
        "attributes": list(details.get("properties", {})),
        "groups": dataset.groups,
        "ledger": dataset.ledger,
        "provenance": dataset.provenance,
    }
