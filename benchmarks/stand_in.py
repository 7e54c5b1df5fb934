"""Seeded, made-up data of a region's size: streets like Île-de-France's, routes on them, and a year of bike trips.

Usage: python benchmarks/stand_in.py FOLDER [SCALE]

The streets are a warped grid that is dense at the centre, with a hierarchy of roads, one-way streets, dead ends
and bends. Node ids are scattered in runs, as edits leave them in OpenStreetMap.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import osmium
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from scipy.spatial import KDTree

from waygraph import make_network
from waygraph.generators.route_search import TASTES, Costs, RoadGraph
from waygraph.model.arrays import offsets_of
from waygraph.model.modes import mode_mask

SIDE, PATHS, TRIPS, ZONE = 1003, 50_000, 12_000_000, "Europe/Paris"
ARTERIES = {"trunk": 96, "primary": 24, "tertiary": 6}
"""Every so many lines of the grid is an unbroken road of this class."""
LOCAL = {"residential": 0.6, "service": 0.14, "footway": 0.22, "cycleway": 0.04}
SLOWNESS = {"trunk": 1.0, "primary": 1.3, "tertiary": 1.6}
MODES = {"car": (0.5, 40), "bicycle": (0.15, 31), "walk": (0.35, 14)}
"""Each mode's share of the paths, and its median distance in blocks."""


def _degrees(x, y):
    return 2.35 + x / 73_200, 48.86 + y / 111_200


def _write_lines(stream, *columns):
    texts = [column if isinstance(column, str) else pa.array(column).cast(pa.string()) for column in columns]
    stream.write("\n".join(pc.binary_join_element_wise(*texts, "").to_pylist()) + "\n")


def write_streets(file, scale, rng):
    side = round(SIDE * scale**0.5)
    u, v = (np.indices((side, side)).reshape(2, -1) + rng.normal(0, 0.17, (2, side**2))) / side * 2 - 1
    u, v = u + 0.02 * np.sin(9 * v), v + 0.02 * np.sin(7 * u)
    x, y = np.stack([u, v]) * side * (26 + 22 * (u**2 + v**2))
    grid = np.arange(side**2).reshape(side, side)
    lines = np.concatenate([grid, grid.T])
    start, end, line = lines[:, :-1].ravel(), lines[:, 1:].ravel(), np.repeat(np.arange(2 * side), side - 1)
    artery = np.select([line % side % every == 3 for every in ARTERIES.values()], list(ARTERIES), "")
    built = (artery != "") | (rng.random(len(line)) < 0.59)
    start, end, line, artery = start[built], end[built], line[built], artery[built]

    opens = (start != np.roll(end, 1)) | (rng.random(len(start)) < 0.12)
    metres = np.hypot(x[start] - x[end], y[start] - y[end])
    bends = rng.geometric(1 / (1 + 1.52 * metres / metres.mean())) - 1
    block, first = np.repeat(np.arange(len(start)), bends), offsets_of(bends)
    share = (np.arange(len(block)) - first[block] + 1) / (bends[block] + 1)
    x, y = (
        np.append(z, z[start][block] * (1 - share) + z[end][block] * share + rng.normal(0, 2, len(block)))
        for z in (x, y)
    )
    nodes = np.insert(side**2 + np.arange(len(block)), first[1:], end)
    way_starts = np.append(offsets_of(bends + 1)[:-1][opens], len(nodes))
    nodes = np.insert(nodes, way_starts[:-1], start[opens])
    ways = np.arange(opens.sum())
    ids = (
        10**6 + rng.permutation(len(x) // 50 + 1)[np.arange(len(x)) // 50] * 170_000 + np.arange(len(x)) % 50
    )

    local = artery[opens] == ""
    highway = np.where(local, rng.choice(list(LOCAL), len(ways), p=list(LOCAL.values())), artery[opens])
    street = pd.Series(line[opens] * side + np.where(local, ways // 3 % side, 0)).astype("str")
    name = (",name=Rue%20%" + street).where(~np.isin(highway, ["service", "footway"]), "")
    one_way = np.where(local & (rng.random(len(ways)) < 0.2), ",oneway=yes", "")
    listed = pa.ListArray.from_arrays(
        way_starts + np.arange(len(way_starts)), pa.array(ids[nodes]).cast("string")
    )
    used = np.unique(nodes)
    used = used[np.argsort(ids[used])]
    lon, lat = np.round(_degrees(x[used], y[used]), 7)
    with tempfile.TemporaryDirectory() as folder:
        with (text := Path(folder, "streets.opl")).open("w") as stream:
            _write_lines(stream, "n", ids[used], " v1 x", lon, " y", lat)
            tags = " v1 Thighway=", highway, name, one_way
            _write_lines(stream, "w", ways + 1, *tags, " Nn", pc.binary_join(listed, ",n"))
        with osmium.SimpleWriter(str(file), overwrite=True) as writer:
            osmium.apply(str(text), writer)


def write_routes(file, network, count, spread, rng):
    """Quickest routes between ends that crowd at the centre. `spread` is how much travellers' tastes differ."""
    graph, roads = RoadGraph.of(network), network.roads
    slowness = network.streets["highway"].map(SLOWNESS).fillna(2.2).to_numpy()[roads.street]
    places = np.column_stack([(network.lon - 2.35) * 73_200, (network.lat - 48.86) * 111_200])
    tables = []
    for mode, (share, blocks) in MODES.items():
        size, allowed = round(1.1 * count * share), roads.modes & mode_mask([mode]) > 0
        mainland = graph.mainland(allowed)
        ends = np.unique(roads.source[mainland])
        origin = rng.normal(0, places.std() / 2.4, (size, 2))
        away = 82 * rng.lognormal(np.log(blocks), 0.75, size) * np.exp(2j * np.pi * rng.random(size))
        first, last = ends[KDTree(places[ends]).query([origin, origin + np.c_[away.real, away.imag]])[1]]
        cost = np.where(allowed, roads.length * (slowness if mode == "car" else 1), np.inf)
        tastes = rng.lognormal(0, spread, TASTES)
        costs = Costs(cost, np.zeros(graph.layout.first_turn[-1]), 1.4, roads.street.astype(np.int64), tastes)
        nodes, offsets = graph.nodes(
            graph.search(costs, mainland, first, last, rng.integers(2**62, size=size))
        )
        lists = pa.LargeListArray.from_arrays(offsets, network.ids[nodes])
        table = pd.DataFrame(
            {"nodes": lists.to_pandas(), "mode": mode, "person": rng.integers(count // 4, size=size)}
        )
        tables.append(table[np.diff(offsets) > 1][: round(count * share)])
    pd.concat(tables).sample(frac=1, random_state=rng).to_parquet(file, index=False)


def write_trips(folder, scale, rng):
    """One CSV file a month, in Citi Bike's layout. A bike mostly goes on from where it was left."""
    stations, bikes = round(1400 * scale**0.5), round(20_000 * scale)
    x, y = rng.normal(0, 3200 * scale**0.25, (2, stations))
    lon, lat = np.round(_degrees(x, y), 6)
    metres = np.hypot(x - x[:, None], y - y[:, None])
    pull = np.cumsum(rng.lognormal(0, 0.6, stations) * np.exp(-metres / 800), axis=1)
    pull = (pull / pull[:, -1:] + np.arange(stations)[:, None]).ravel()
    hours = np.array([2, 1, 1, 1, 1, 2, 6, 14, 22, 15, 10, 11, 13, 13, 13, 15, 19, 26, 24, 17, 11, 8, 6, 4])
    here, rounds = rng.integers(stations, size=bikes), round(TRIPS * scale / 12 / bikes)
    for month in range(1, 13):
        route = np.empty((2, rounds, bikes), np.int64)
        for turn in range(rounds):
            route[0, turn] = np.where(rng.random(bikes) < 0.9, here, rng.integers(stations, size=bikes))
            route[1, turn] = here = np.searchsorted(pull, route[0, turn] + rng.random(bikes)) % stations
        (start, end), size = route.reshape(2, -1), rounds * bikes
        clock = rng.integers(24, size=size) * 24 + rng.choice(24, size, p=hours / hours.sum())
        clock = np.sort((clock * 3600 + rng.integers(3600, size=size)).reshape(rounds, bikes), axis=0).ravel()
        began = np.datetime64(f"2019-{month:02}-01", "s") + clock
        age = np.minimum(16 + rng.gamma(3.2, 7, size).astype(int), 90)
        seconds = (90 + metres[start, end] / rng.lognormal(np.log(3.2 - age / 90), 0.25)).astype(int)
        columns = {"tripduration": seconds, "starttime": began, "stoptime": began + seconds}
        for side, at in (("start", start), ("end", end)):
            columns |= {
                f"{side} station id": 3000 + at,
                f"{side} station name": pa.array([f"Place {number}" for number in range(stations)]).take(at),
                f"{side} station latitude": lat[at],
                f"{side} station longitude": lon[at],
            }
        columns |= {
            "bikeid": 10_000 + np.tile(np.arange(bikes), rounds),
            "usertype": pa.array(["Subscriber", "Customer"]).take((rng.random(size) < 0.14).astype(int)),
            "birth year": 2019 - age,
            "gender": rng.integers(1, 3, size),
        }
        pyarrow.csv.write_csv(pa.table(columns).take(np.argsort(clock)), folder / f"2019{month:02}.csv")


def streets(folder, scale=1.0, seed=0):
    """Make streets.osm.pbf, observed.parquet and simulated.parquet in the folder, unless they are there."""
    if not (folder / "simulated.parquet").exists():
        rng = np.random.default_rng(seed)
        folder.mkdir(parents=True, exist_ok=True)
        write_streets(folder / "streets.osm.pbf", scale, rng)
        network, _ = make_network(folder / "streets.osm.pbf")
        for name, spread in (("observed", 0.3), ("simulated", 0.0)):
            write_routes(folder / f"{name}.parquet", network, round(PATHS * scale), spread, rng)
    return folder


def trips(folder, scale=1.0, seed=0):
    """Make twelve files in the folder's `trips`, unless they are there."""
    if not (folder / "trips/201912.csv").exists():
        (folder / "trips").mkdir(parents=True, exist_ok=True)
        write_trips(folder / "trips", scale, np.random.default_rng(seed))
    return folder / "trips"


if __name__ == "__main__":
    for make in (streets, trips):
        make(Path(sys.argv[1]), *map(float, sys.argv[2:3]))
