"""GPS files of any known layout to paths on a network."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from waygraph.loaders.gps_attributes import path_table
from waygraph.loaders.gps_geolife import LABELS_FILE, labels_name, read_labels, read_plt
from waygraph.loaders.gps_gpx import read_gpx
from waygraph.loaders.gps_netmob import ZONE, is_netmob, read_netmob
from waygraph.loaders.gps_places import Area, place_traces, to_degrees
from waygraph.loaders.gps_tables import read_gps_table
from waygraph.loaders.gps_traces import OFF_STREET, Reading, Traces, join_traces, mode_class
from waygraph.loaders.gps_trips import cut_trips
from waygraph.loaders.map_matching import MAX_FIXES, Fixes, Matches, match_batches
from waygraph.loaders.matching_roads import to_plane
from waygraph.loaders.sources import Source, find_files, find_sources
from waygraph.model.arrays import Bools, offsets_of, owners
from waygraph.model.errors import InputError
from waygraph.model.geometry import haversine
from waygraph.model.ledger import Ledger
from waygraph.model.modes import MODES, mode_mask
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.threads import Mapper, on_threads

GPS_SUFFIXES = (".csv", ".tsv", ".parquet", ".gpx", ".plt")
STOP_MINUTES = 5.0

_FIXES_AT_ONCE = 2_000_000
_STANDING_METRES = 20.0
_WELL_MATCHED, _NEAR_METRES = 0.8, 25.0


def gps_files(named: Sequence[Path]) -> list[Path]:
    """The named files, and those in the named folders that can hold traces or GeoLife's labels."""
    found = find_files(named, GPS_SUFFIXES)
    labels = {file.parent.parent / LABELS_FILE for file in found if file.suffix.lower() == ".plt"}
    return list(dict.fromkeys(found + sorted(filter(Path.is_file, labels))))


def read_gps(
    files: Sequence[Path],
    network: Network,
    reading: Reading,
    *,
    stop_minutes: float = STOP_MINUTES,
    mapper: Mapper = on_threads,
) -> tuple[Paths, Ledger]:
    """Read, cut and match traces. The paths are at the detailed level, and the ledger counts trips.

    A trip is stored if it gives a path. One that leaves the map and comes back gives several.
    """
    named = set(map(str, files))
    sources = [
        source
        for source in find_sources(files, (*GPS_SUFFIXES, ".txt"))
        if source.suffix != ".txt" or source.name in named or PurePath(source.name).name == LABELS_FILE
    ]
    # Reading runs ahead of matching by as much as the workers take, so each keeps its own account.
    read, matched, netmob = Ledger("trips"), Ledger("trips"), is_netmob(sources)
    recorded = (read_netmob if netmob else _read_files)(sources, reading, read)
    batches = _by_mode(_trips(recorded, network, reading, stop_minutes, read))
    found = []
    for trips, matches in match_batches(network, batches, mapper):
        table = _account(trips, matches, matched)
        if len(matches):
            found.append((matches.nodes, np.diff(matches.offsets), table))
    ledger = read.plus(matched)
    if not found:
        return Paths(network.ids, np.empty(0, np.int32), offsets_of([]), pd.DataFrame({"id": []})), ledger
    nodes, sizes, tables = zip(*found, strict=True)
    table = path_table(
        pd.concat(tables, ignore_index=True), reading.tz or (ZONE if netmob else "UTC"), ledger
    )
    paths = Paths(
        network.ids, np.concatenate(nodes), offsets_of(np.concatenate(sizes)), table, "weight" in table
    )
    return paths, ledger


def _trips(
    recorded: Iterable[Traces], network: Network, reading: Reading, stop_minutes: float, ledger: Ledger
) -> Iterator[Traces]:
    """The trips to match, from several small files at once."""
    area, transformer = Area.around(network), to_degrees(reading.crs)
    waiting: list[Traces] = []
    fixes, inside, elsewhere = 0, False, ""
    for written in recorded:
        traces = place_traces(written, area, transformer, ledger)
        if len(traces.lon) and not inside:
            inside = bool(area.holds(traces.lon, traces.lat).any())
            elsewhere = f"{traces.file} starts at longitude {traces.lon[0]:.3f}, latitude {traces.lat[0]:.3f}"
        if stop_minutes and not traces.whole:
            x, y = to_plane(network, traces.lon, traces.lat)
            traces = cut_trips(traces, x, y, 60.0 * stop_minutes, ledger)
        waiting.append(traces)
        fixes += len(traces.lon)
        if fixes >= _FIXES_AT_ONCE:
            yield _matchable(join_traces(waiting), area, reading, ledger)
            waiting, fixes = [], 0
    if elsewhere and not inside:
        raise InputError(
            f"Every fix lies outside the network, which spans {area}: {elsewhere}. Check --network and --crs."
        )
    if waiting:
        yield _matchable(join_traces(waiting), area, reading, ledger)


def _read_files(sources: Sequence[Source], reading: Reading, ledger: Ledger) -> Iterator[Traces]:
    labels = {
        str(PurePath(source.name)): source for source in sources if PurePath(source.name).name == LABELS_FILE
    }
    labels_of = cache(lambda name: read_labels(labels[name]) if name in labels else None)
    for source in sources:
        if source in labels.values():
            continue
        if source.suffix == ".plt":
            traces = read_plt(source, labels_of(labels_name(source)), reading, ledger)
        else:
            traces = (read_gpx if source.suffix in (".gpx", ".xml") else read_gps_table)(
                source, reading, ledger
            )
        ledger.note("files with no fix", not len(traces.lon), [source.name])
        yield traces


def _matchable(trips: Traces, area: Area, reading: Reading, ledger: Ledger) -> Traces:
    """The trips that are worth matching, each with its `mode`. The others are counted."""
    table, sizes, owner = trips.table, np.diff(trips.offsets), owners(trips.offsets)
    stated = table.get("mode", pd.Series(None, table.index, "str")).astype("str")
    known = stated.map({name: mode_class(name) or name for name in stated.dropna().unique()}).astype("str")
    off_street = known == OFF_STREET
    table["mode"] = known.where(known.isin(MODES), reading.mode) if reading.mode else known.fillna("car")
    first = trips.offsets[owner]
    moved = haversine(trips.lon, trips.lat, trips.lon[first], trips.lat[first]) > _STANDING_METRES

    def nowhere(fixes: Bools) -> Bools:
        return np.asarray(np.bincount(owner[fixes], minlength=len(table)) == 0)

    keep = np.ones(len(table), np.bool_)
    ledger.read += len(table)
    for reason, faulty in {
        "the mode is not car, bicycle, walk or bus": off_street,
        "the mode is not known (set it with --mode)": ~table["mode"].isin(MODES),
        "the file states another mode than --mode": table["mode"] != (reading.mode or table["mode"]),
        "fewer than two fixes": sizes < 2,
        "outside the network": nowhere(area.holds(trips.lon, trips.lat)),
        "it never moves": nowhere(moved),
    }.items():
        rows = np.flatnonzero(keep & np.asarray(faulty))
        modes = (": " + stated.iloc[rows]).fillna("") if "mode" in reason else ""
        ledger.drop(reason, len(rows), table["_place"].iloc[rows] + modes if len(rows) else ())
        keep[rows] = False
    if sizes[keep].max(initial=0) > MAX_FIXES:
        raise InputError(
            f"{table['_place'].iloc[(sizes * keep).argmax()]}: a trip has more than {MAX_FIXES:,} fixes. "
            "Give the fixes times, or trip ids, so that it can be cut."
        )
    return trips.take(np.flatnonzero(keep))


def _by_mode(batches: Iterable[Traces]) -> Iterator[tuple[Traces, Fixes]]:
    for trips in batches:
        for mode in trips.table["mode"].unique():
            own = trips.take(np.flatnonzero(trips.table["mode"] == mode))
            yield own, Fixes(own.lon, own.lat, own.offsets, own.seconds, mode_mask([mode]))


def _account(own: Traces, matches: Matches, ledger: Ledger) -> pd.DataFrame:
    """The table of the paths of one mode's trips. What went amiss in matching them is counted."""
    mode = own.table["mode"].iloc[0]
    places, paths = own.table["_place"], np.bincount(matches.trace, minlength=len(own))
    shares = np.bincount(matches.trace, matches.matched_share, len(own))
    ledger.drop(f"it does not follow the roads open to {mode}", (paths == 0).sum(), places[paths == 0])
    ledger.note("splits where a trip leaves the roads", len(matches) - (paths > 0).sum(), places[paths > 1])
    poor, far = (paths > 0) & (shares < _WELL_MATCHED), matches.trace[matches.distance > _NEAR_METRES]
    ledger.note(f"trips with under {_WELL_MATCHED:.0%} of their fixes matched", poor.sum(), places[poor])
    ledger.note(f"paths more than {_NEAR_METRES:.0f} m from their fixes", len(far), places.iloc[far])
    ledger.note(
        "fixes skipped: outliers, or off the roads",
        np.diff(own.offsets)[paths > 0].sum() - matches.matched.sum(),
    )
    table = own.table.iloc[matches.trace].reset_index(drop=True)
    dated = np.where(table.pop("_dated").to_numpy(np.bool_), 1, np.nan)
    table["started_at"], table["ended_at"] = (
        own.seconds[fix] * dated for fix in (matches.first_fix, matches.last_fix)
    )
    table["matched_share"], table["fix_distance"] = matches.matched_share, matches.distance
    return table
