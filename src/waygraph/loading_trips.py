"""Load trips and their stations into the graph."""

from collections.abc import Mapping
from dataclasses import replace as changed
from pathlib import Path
from typing import Any

from waygraph.cluster import workers
from waygraph.exporting import check_target, write_table
from waygraph.graph.catalog import Dataset, find_dataset, get_dataset
from waygraph.graph.lifecycle import Entry, check_available
from waygraph.graph.server import cache_folder
from waygraph.graph.store import Store
from waygraph.graph.trip_io import read_trip_parts
from waygraph.loaders.sources import find_files
from waygraph.loaders.times import DateOrder, time_zone
from waygraph.loaders.trip_appending import append_trips
from waygraph.loaders.trip_batches import TRIP_SUFFIXES
from waygraph.loaders.trips import TripLoad, read_trips
from waygraph.loading import File, Tables, as_paths
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.saving import provenance, save


def load_trips(
    store: Store,
    name: str,
    files: Tables = (),
    *,
    tz: str | None = None,
    stations: File | None = None,
    citibike: tuple[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: DateOrder | None = None,
    rejects: File | None = None,
    append: bool = False,
    synthetic: bool = False,
    replace: bool = False,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Load operators' files, folders and zips, whose local times are in the zone `tz`. Returns what `show` would.

    `citibike`, such as `("JC", "2016-2020")`, downloads the files. `stations` is a table or GBFS feed.
    `columns` maps a field to a header that is not known. `rejects` is a CSV file to write the rows that
    were left out to. With `append`, trips that the data set already has are not added again.
    With `scheduler`, the address of a Dask cluster, its workers read the files.
    """
    if append and replace:
        raise InputError("Give --append or --replace, not both.")
    if rejects is not None:
        check_target(Path(rejects), (".csv",), replace=False)
    base = get_dataset(store, name, "trips") if append and find_dataset(store, name) else None
    check_available(store, name, replace=replace or append)
    named = as_paths(files)
    if citibike:
        from waygraph.loaders.citibike import ZONE, download_citibike

        named, tz = [*named, *download_citibike(*citibike, cache_folder() / "citibike")], tz or ZONE
    tz = tz or (base.details["zone"] if base else None)
    if tz is None:
        raise InputError("Say which clock the trips' times are on, as with --tz America/New_York.")
    if base and time_zone(tz) != (zone := base.details["zone"]):
        raise InputError(f"The stored trips are in the zone {zone}, not {time_zone(tz)}. Give --tz {zone}.")
    if base and synthetic != base.synthetic:
        raise InputError(
            f"Observed and synthetic trips cannot share the data set {name!r}. Use another name."
        )
    found, listed = find_files(named, TRIP_SUFFIXES), as_paths(stations or [])
    with workers(scheduler, found) as mapper:
        load = read_trips(
            found,
            tz=tz,
            stations=next(iter(listed), None),
            columns=columns,
            date_order=date_order,
            mapper=mapper,
        )
    options = {
        "tz": load.parts.zone,
        "columns": dict(columns or {}),
        "date_order": date_order,
        "citibike": citibike,
    }
    made = provenance(
        "load trips", files=[*found, *filter(Path.is_file, listed)], options=options, synthetic=synthetic
    )
    if rejects is not None:
        write_table(load.rejects(), Path(rejects))
    entry = Entry(name, load.ledger, made, replace)
    return save(store, entry, load.parts) if base is None else _append(store, base, entry, load)


def _append(store: Store, base: Dataset, entry: Entry, load: TripLoad) -> dict[str, Any]:
    """Write old and new together as a replacement, so that readers see all of the new trips or none."""
    parts, known = append_trips(read_trip_parts(store, base), load.parts)
    load.ledger.drop("already in the data set", known)
    made = dict(entry.provenance, sources=[*base.provenance["sources"], *entry.provenance["sources"]])
    ledger = Ledger.from_dict(base.ledger).plus(load.ledger)
    return save(
        store,
        changed(entry, ledger=ledger, provenance=made, replace=True, groups=base.groups, extends=base),
        parts,
    )
