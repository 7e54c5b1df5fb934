"""Load GPS traces into the graph, as paths on a stored network."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from waygraph.cluster import workers
from waygraph.graph import network_io
from waygraph.graph.catalog import get_dataset
from waygraph.graph.lifecycle import Entry, check_available
from waygraph.graph.store import Store
from waygraph.loaders.gps import STOP_MINUTES, gps_files, read_gps
from waygraph.loaders.gps_traces import Reading
from waygraph.loaders.times import DateOrder, time_zone
from waygraph.loading import Tables, as_paths
from waygraph.model.errors import InputError
from waygraph.model.modes import mode_mask, mode_names
from waygraph.saving import provenance, save


def load_gps(
    store: Store,
    name: str,
    files: Tables,
    *,
    network: str,
    mode: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
    tz: str | None = None,
    date_order: DateOrder | None = None,
    stop_minutes: float = STOP_MINUTES,
    synthetic: bool = False,
    replace: bool = False,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Match point tables, polylines, GPX, GeoLife or NetMob 2025 to a stored `network`. Returns what `show` would.

    `mode` is that of traces whose file states none (by default car), and leaves out those that state another.
    `columns` maps fields to headers that are not found. Recordings are cut into trips at stops and gaps of
    `stop_minutes`; 0 leaves them whole. With `scheduler`, the address of a Dask cluster, its workers match.
    """
    if not stop_minutes >= 0:
        raise InputError(f"--stop-minutes is {stop_minutes}. Give a number of minutes, or 0 for no cuts.")
    reading = Reading(
        mode=None if mode is None else mode_names(mode_mask([mode]))[0],
        crs=crs,
        tz=None if tz is None else time_zone(tz),
        date_order=date_order,
        columns=dict(columns or {}),
    )
    found = gps_files(as_paths(files))
    check_available(store, name, replace=replace)
    stored = get_dataset(store, network, "network")
    with workers(scheduler) as mapper:
        streets = network_io.read_network(store, stored)
        paths, ledger = read_gps(found, streets, reading, stop_minutes=stop_minutes, mapper=mapper)
    options = {"network": network, **asdict(reading), "stop_minutes": stop_minutes}
    made = provenance("load gps", files=found, options=options, synthetic=synthetic)
    return save(store, Entry(name, ledger, made, replace, network=stored), paths, streets)
