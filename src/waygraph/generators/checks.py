"""Hold a sample to what the graph and the analyses rely on, whoever's generator made it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.levels import on_network
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.trips import ENDS, Trips

_TRIP_COLUMNS = ("started_at", "ended_at", "duration", "start_station", "end_station")


def checked_paths(sample: object, network: Network | None, model: str) -> tuple[Paths, Ledger]:
    """The paths that have nodes, with every node of the network that they pass, and the account of the others."""
    if not isinstance(sample, Paths):
        raise InputError(f"{model} returned a {type(sample).__name__}. Its `sample` must return Paths.")
    ledger = Ledger("paths", len(sample))
    ledger.drop("the model has no route for it", int(np.count_nonzero(sample.sizes == 0)))
    sample = sample.visiting()
    if network is not None:
        sample = on_network(sample, network, f"A path of {model}", "Fit the model on this network.")
    return sample, ledger


def checked_trips(sample: object, model: str) -> Trips:
    """The trips, with their stations and vehicles as categories."""
    if not isinstance(sample, Trips):
        raise InputError(f"{model} returned a {type(sample).__name__}. Its `sample` must return Trips.")
    table, ids = sample.table.reset_index(drop=True), sample.stations.index.rename(None)
    if missing := [name for name in _TRIP_COLUMNS if name not in table]:
        raise InputError(f"The trips of {model} lack the column {missing[0]}. Add it.")
    if not all(isinstance(table[name].dtype, pd.DatetimeTZDtype) for name in _TRIP_COLUMNS[:2]):
        raise InputError(
            f"The trips of {model} have times with no zone. Give them that of the training trips."
        )
    for name in (f"{end}_station" for end in ENDS):
        given = table[name].astype("category")
        table[name] = given.cat.set_categories(ids)
        if len(unknown := given[table[name].isna() & given.notna()]):
            raise InputError(
                f"A trip of {model} uses {unknown.iloc[0]!r}, which is none of its stations. Add it."
            )
    if "vehicle" in table:
        vehicle = table["vehicle"].astype("category")
        table["vehicle"] = vehicle.cat.rename_categories(str)
    return replace(sample, table=table)
