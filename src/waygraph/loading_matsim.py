"""Load a MATSim run into the graph."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from waygraph.graph import network_io
from waygraph.graph.catalog import Dataset, find_dataset, get_dataset
from waygraph.graph.lifecycle import Entry, check_available, drop_dataset
from waygraph.graph.store import Store
from waygraph.loaders.matsim import read_run
from waygraph.loaders.matsim_files import find_run
from waygraph.loaders.matsim_network import read_links, road_network
from waygraph.loaders.matsim_placing import check_overlap
from waygraph.loaders.sources import existing_file
from waygraph.loading import File
from waygraph.model.errors import DatasetError, InputError, WaygraphError
from waygraph.model.network import Network
from waygraph.model.progress import progress
from waygraph.saving import provenance, save

_COMMAND = "load matsim"


def load_matsim(
    store: Store,
    name: str,
    file: File,
    *,
    matsim_network: File | None = None,
    network: str | None = None,
    crs: str | None = None,
    schedule: File | None = None,
    plans: File | None = None,
    replace: bool = False,
) -> dict[str, Any]:
    """Load the legs of an events file, a plans file or an output folder as paths, and return what `show` would.

    They are laid on the stored `network`, or else on the simulation's own, which is stored as `NAME-network`.
    `matsim_network`, the transit `schedule` and the `plans` that give events their persons' age and gender
    are looked for beside `file`. `crs` overrides the coordinate system that the MATSim network declares.
    """
    named = {"network": matsim_network, "schedule": schedule, "plans": plans}
    run = find_run(Path(file), **{kind: Path(path) for kind, path in named.items() if path is not None})
    check_available(store, name, replace=replace)
    stored = None if network is None else get_dataset(store, network, "network")
    with progress("Reading the MATSim network"):
        links = read_links(existing_file(run.network), crs, anywhere=stored is None)

    own = None
    if stored is None:
        made = provenance(_COMMAND, files=[run.network], options={"for": name, "crs": links.crs})
        own_name, stored = _own_network(store, name, made)
    if stored is None:
        streets, roads_ledger = road_network(links)
        own = Entry(own_name, roads_ledger, made)
    else:
        streets = network_io.read_network(store, stored)
        check_overlap(links, streets, stored.name)

    paths, ledger = read_run(run, links, streets)
    if not len(paths):
        raise InputError(f"No leg of {run.legs} can be stored: {ledger.why_empty()}. Check the input.")
    made = provenance(
        _COMMAND, files=run.all(), options={"network": network, "crs": links.crs}, synthetic=True
    )
    old = find_dataset(store, name)
    with _on_network(store, stored, own, streets) as ground:
        shown = save(store, Entry(name, ledger, made, replace, network=ground), paths, streets)
    if old and old.network and (unused := find_dataset(store, old.network)) and _made_for(unused, name):
        with suppress(DatasetError):  # it stays while any paths lie on it
            drop_dataset(store, unused)
    return shown


def _made_for(dataset: Dataset, name: str) -> bool:
    return (dataset.provenance["command"], dataset.provenance["options"].get("for")) == (_COMMAND, name)


def _own_network(store: Store, name: str, made: dict[str, Any]) -> tuple[str, Dataset | None]:
    """The name for a run's own network, and that network if an earlier load has stored it from the same file.

    No other data set is ever replaced, so old paths keep their network until the new ones are whole.
    """
    for number in count(1):
        candidate = f"{name}-network" + f"-{number}" * (number > 1)
        found = find_dataset(store, candidate)
        if found is None or all(found.provenance[part] == made[part] for part in ("sources", "options")):
            break
    return candidate, found


@contextmanager
def _on_network(
    store: Store, stored: Dataset | None, own: Entry | None, streets: Network
) -> Iterator[Dataset | None]:
    """Yield the network for the paths. A new one is stored first, and dropped again if they are not."""
    if own is None:
        yield stored
        return
    save(store, own, streets)
    new = get_dataset(store, own.name)
    try:
        yield new
    except BaseException:
        with suppress(WaygraphError):
            drop_dataset(store, new)
        raise
