"""Map matching: accuracy on tracks with known routes, and speed on Porto's taxis, beside Valhalla and fastmm.

python benchmarks/matching.py [--peer-python PYTHON] [accuracy] [speed] [peer-accuracy]

The first two run by default. peer-accuracy adds Valhalla to the first, and takes minutes to build its tiles.

The peers (pyvalhalla, fastmm) may live in another environment: pyvalhalla needs Python 3.12.
"""

import argparse
import io
import json
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import osmium
import pandas as pd
import shapely
from harness import DATA, Measure, check, measure, show

from waygraph.loaders.gps import read_gps
from waygraph.loaders.gps_traces import Reading
from waygraph.loaders.map_matching import match_traces
from waygraph.loaders.matching_roads import to_plane
from waygraph.loaders.networks import read_network
from waygraph.model.arrays import offsets_of, split_runs
from waygraph.model.modes import ANY_MODE, CAR
from waygraph.model.network import Network

MAP, TAXIS = DATA / "porto/porto_2022.osm.pbf", DATA / "porto/porto_taxi_trips.csv.gz"
INTERVALS = (1, 15, 30, 60)


def peer(python, name, job):
    with tempfile.TemporaryDirectory() as folder:
        job_file, result_file = Path(folder, "job.json"), Path(folder, "result.json")
        job_file.write_text(json.dumps(job))
        script = Path(__file__).with_name("matching_peers.py")
        subprocess.run([python, script, name, job_file, result_file], check=True, stdout=subprocess.DEVNULL)
        return json.loads(result_file.read_text())


def has_peer(python, name):
    found = subprocess.run([python, "-c", f"import {name}"], capture_output=True, check=False).returncode == 0
    if not found:
        print(f"{name} is not installed for {python}, so it is not compared with.")
    return found


def known_routes():
    """The network, the fixes and the true edges of each track whose true route is contiguous."""
    with tarfile.open(DATA / "kubicka/kubicka_even.tar.xz") as archive:
        files = {Path(item.name).name: archive.extractfile(item).read() for item in archive if item.isfile()}
    for track in sorted({name.partition(".")[0] for name in files}):
        places, arcs, fixes, route = (
            pd.read_csv(io.BytesIO(files[f"{track}.{part}"]), sep="\t", header=None).to_numpy()
            for part in ("nodes", "arcs", "track", "route")
        )
        steps = arcs[route[:, 0]]
        if (steps[1:, 0] == steps[:-1, 1]).all():
            network = Network.from_edges(
                pd.DataFrame({"id": range(len(places)), "lon": places[:, 0], "lat": places[:, 1]}),
                pd.DataFrame({"source": arcs[:, 0], "target": arcs[:, 1], "modes": ANY_MODE, "street": 0}),
                pd.DataFrame({"name": [None], "highway": ["tertiary"]}),
            )
            yield network, fixes, network.find_edges(*np.searchsorted(network.ids, steps).T)


def thinned(fixes, interval):
    """The first fix of each interval, and the last of all."""
    first = np.unique((fixes[:, 2] - fixes[0, 2]) // interval, return_index=True)[1]
    return fixes[np.union1d(first, len(fixes) - 1)]


def our_edges(network, fixes):
    found = match_traces(network, fixes[:, 0], fixes[:, 1], np.array([0, len(fixes)]), seconds=fixes[:, 2])
    steps = np.setdiff1d(np.arange(len(found.nodes)), found.offsets[1:] - 1)
    return network.find_edges(found.nodes[steps], found.nodes[steps + 1])


def valhalla_edges(python, network, fixes):
    """Valhalla's edges at each interval, on a map with one way an edge. Only what is near the track is tiled."""
    x, y = to_plane(network, network.lon, network.lat)
    corridor = (
        shapely.LineString(np.column_stack(to_plane(network, *fixes[:, :2].T))).simplify(50).buffer(2000)
    )
    near = shapely.contains_xy(corridor, x, y)
    source, target = network.sources, network.targets
    back = network.find_edges(target, source)
    ways = np.flatnonzero((near[source] | near[target]) & (back < np.arange(len(back))))
    with tempfile.TemporaryDirectory() as folder:
        with osmium.SimpleWriter(file := f"{folder}/map.osm.pbf") as writer:
            for node in np.union1d(source[ways], target[ways]).tolist():
                writer.add_node(
                    osmium.osm.mutable.Node(id=node + 1, location=(network.lon[node], network.lat[node]))
                )
            for edge in ways.tolist():
                tags = {"highway": "tertiary", "oneway": "yes" if back[edge] < 0 else "no"}
                ends = [int(source[edge]) + 1, int(target[edge]) + 1]
                writer.add_way(osmium.osm.mutable.Way(id=edge + 1, nodes=ends, tags=tags))
        traces = [thinned(fixes, interval).tolist() for interval in INTERVALS]
        paths = peer(python, "valhalla", {"map": file, "traces": traces})["paths"]
    found = []
    for path in paths:
        way, heading = np.array(path, np.int64).reshape(-1, 2).T
        edge, angle = way - 1, np.radians(heading)
        ahead = np.sin(angle) * (x[target] - x[source])[edge] + np.cos(angle) * (y[target] - y[source])[edge]
        found.append(np.where((ahead < 0) & (back[edge] >= 0), back[edge], edge))
    return found


def mismatch(network, true, found):
    """Metres added or missed, and true metres: with an edge's direction, and without."""
    back = network.find_edges(network.targets, network.sources)
    either = np.maximum(np.arange(len(back)), back)
    pairs = (true, found), (either[true], either[found])
    return [(network.length[np.setxor1d(a, b)].sum(), network.length[np.unique(a)].sum()) for a, b in pairs]


def accuracy(python=None):
    tracks = list(known_routes())
    results = {
        "waygraph": [
            [our_edges(network, thinned(fixes, step)) for step in INTERVALS] for network, fixes, _ in tracks
        ]
    }
    if python and has_peer(python, "valhalla"):
        with ThreadPoolExecutor(2) as pool:
            results["Valhalla"] = list(pool.map(lambda track: valhalla_edges(python, *track[:2]), tracks))
    print(f"Route mismatch on {len(tracks)} tracks: (length added + length missed) / true length, in %")
    print(f"{'':<22}{'pooled':>8}{'median':>8}{'pooled, direction ignored':>28}")
    pooled = {}
    for number, interval in enumerate(INTERVALS):
        for name, found in results.items():
            pairs = zip(tracks, found, strict=True)
            wrong, true = np.array([mismatch(net, edges, own[number]) for (net, _, edges), own in pairs]).T
            pooled[name, interval], undirected = 100 * wrong.sum(axis=1) / true.sum(axis=1)
            median = 100 * np.median(wrong[0] / true[0])
            print(
                f"{f'{name}, {interval} s':<22}{pooled[name, interval]:8.2f}{median:8.2f}{undirected:28.2f}"
            )
    check("pooled mismatch, %", pooled["waygraph", 1], at_most=0.55)


def taxi_traces():
    lines = (np.reshape(json.loads(line), (-1, 2)) for line in pd.read_csv(TAXIS)["POLYLINE"])
    return [np.column_stack([line, 15.0 * np.arange(len(line))]) for line in lines]


def matching(every, threads):
    network, traces = read_network(MAP)[0], taxi_traces()[::every]
    (lon, lat, seconds), offsets = np.concatenate(traces).T, offsets_of(list(map(len, traces)))
    return lambda: match_traces(network, lon, lat, offsets, seconds=seconds, threads=threads).trace


def loading():
    network = read_network(MAP)[0]
    return lambda: read_gps([TAXIS], network, Reading())[0].table["id"].tolist()  # noqa: PLW0108


def inside_map(network, traces):
    """The traces whose every fix is within 50 m of a way of the map, and of one that is open to cars."""
    plane = np.column_stack(to_plane(network, network.lon, network.lat))
    points = shapely.points(np.column_stack(to_plane(network, *np.concatenate(traces)[:, :2].T)))
    owner = np.repeat(np.arange(len(traces)), list(map(len, traces)))
    for name, modes in (("any way", ANY_MODE), ("a car road", CAR)):
        edges = np.flatnonzero(network.modes & modes)
        ends = np.unique(np.sort([network.sources[edges], network.targets[edges]], axis=0), axis=1)
        near = np.zeros(len(points), np.bool_)
        near[shapely.STRtree(shapely.linestrings(plane[ends.T])).query(points, "dwithin", 50)[0]] = True
        yield (
            name,
            (np.bincount(owner, ~near, len(traces)) == 0) & (np.bincount(owner, minlength=len(traces)) > 1),
        )


def speed(python):
    network, traces = read_network(MAP)[0], taxi_traces()
    whole = show("waygraph, file to paths, every core", measure(loading, repeats=1))
    check("peak memory, MB", whole.peak_mb, at_most=1000)
    single = pd.read_csv(TAXIS)["TRIP_ID"].astype("str").isin(whole.result).to_numpy()
    for name, inside in inside_map(network, traces):
        claim = f"one continuous path, % of the {inside.sum():,} traces within 50 m of {name}"
        check(claim, 100 * single[inside].mean(), at_least=99)

    traces = traces[::4]
    fixes = sum(map(len, traces))
    ours = show(f"waygraph, {fixes:,} fixes, one thread, with its index", measure(matching, 4, 1))
    show("waygraph, the same on every core", measure(matching, 4, None))
    print(f"waygraph: {fixes / ours.seconds:,.0f} fixes a second on one thread")
    jobs = {
        "valhalla": {"map": str(MAP), "traces": [trace.tolist() for trace in traces]},
        "fastmm": fastmm_job(network, traces),
    }
    for name, job in jobs.items():
        if has_peer(python, name):
            theirs = peer(python, name, job)
            show(f"{name}, one thread, matching only", Measure(theirs["seconds"], theirs["peak_mb"]))
            setup, ratio = theirs["whole_seconds"] - theirs["seconds"], theirs["seconds"] / ours.seconds
            print(
                f"{name}: {fixes / theirs['seconds']:,.0f} fixes/s after {setup:.0f} s; ours: {ratio:.1f} times"
            )
            if name == "valhalla":
                check("times Valhalla's fixes a second", ratio, at_least=10)


def fastmm_job(network, traces):
    """The car roads and the traces in metres, for a table of routes up to 1,000 m."""
    plane, roads = np.column_stack(to_plane(network, network.lon, network.lat)), network.roads
    parts = zip(
        roads.source.tolist(),
        split_runs(roads.via, roads.via_offsets),
        roads.target.tolist(),
        roads.modes,
        strict=True,
    )
    return {
        "table": 1000.0,
        "roads": [(a, b, plane[[a, *via, b]].tolist()) for a, via, b, modes in parts if modes & CAR],
        "traces": [
            np.column_stack(to_plane(network, *trace[:, :2].T)).tolist() for trace in traces if len(trace)
        ],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("parts", nargs="*", default=["accuracy", "speed"])
    arguments = parser.parse_args()
    for part in arguments.parts:
        {"accuracy": lambda _: accuracy(), "peer-accuracy": accuracy, "speed": speed}[part](
            arguments.peer_python
        )
