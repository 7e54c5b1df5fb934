"""The commands and shipped queries on a region's streets and on 12M trips, and on a tenth of each.

Usage: python benchmarks/region.py [streets] [trips] [--scale 0.1 1] [--data FOLDER]

Each part has a new server, set up as on a laptop with 16 GB. `--data` keeps the made-up input for the next run.
"""

import argparse
import re
import tempfile
from pathlib import Path

import row_batches
import stand_in
from harness import ONCE, check, command, measure, peak_memory, scratch_server, show

LAPTOP = 16 << 30
ON_STREETS = [
    "analyze lengths observed simulated",
    "analyze orders observed",
    "analyze subpaths observed",
    "analyze coverage observed simulated",
    "analyze predict observed",
    "analyze anomalies observed",
    "study routes observed simulated",
    "generate random-walk observed --as walks",
    "generate multi-order observed --as chains",
    "generate shortest observed --as shortest",
    "generate route-choice observed --as chosen",
    "analyze subpaths observed --write-layer layer",
    "export observed {out}/paths.parquet",
    "export streets {out}/streets.parquet",
    "drop walks",
]
ON_TRIPS = [
    "analyze mobility year:young year:elderly",
    "analyze orders year --max-order 2",
    "analyze subpaths year",
    "study cohorts year --seeds 1 --train-on elderly",
    "export year:elderly {out}/elderly.parquet",
    "drop riders",
]


def run(line, **places):
    """The seconds that one command takes."""
    return show(
        re.sub(r"{\w+}/?", "", line),
        measure(command, *(word.format(**places) for word in line.split()), **ONCE),
    ).seconds


def small_jobs():
    """Work on the demo's data, in Python, where no start-up hides a difference."""
    import waygraph

    store = waygraph.connect()

    def job():
        waygraph.list_datasets(store)
        waygraph.analyze_subpaths(store, "demo-routes", "demo-bikes")
        waygraph.analyze_coverage(store, "demo-routes", "demo-walks")
        waygraph.analyze_lengths(store, "demo-routes:bicycle")
        waygraph.query(store, "flows", {"dataset": "demo-routes"})
        waygraph.generate(store, "markov", "demo-bikes:elderly", "small", replace=True)
        waygraph.generate(store, "random-walk", "demo-routes", "small", replace=True)

    return job


def time_queries(**datasets):
    """Each shipped query on the data set of each kind, as Browser would run it: with no command to start."""
    import waygraph

    for kind, name in datasets.items():
        with waygraph.connect() as store:
            busy = "observed" if kind == "layer" else name
            top = waygraph.query(store, "flows", {"dataset": busy, "top": 1})
            streets = waygraph.query(store, "streets", {"dataset": name}) if kind == "paths" else None
        known = {"node": str(top["source"][0]), "other": "simulated" if kind == "paths" else "riders"}
        known["street"] = "Place 1" if streets is None else streets["street"][0]
        for query in waygraph.list_queries().itertuples():
            if kind in query.kinds:
                given = {need: known.get(need) for need in query.needs} | {"dataset": name}
                show(f"query {query.name}, on {kind}", measure(shipped_query, query.name, given, **ONCE))


def shipped_query(name, parameters):
    from waygraph import connect, query

    store = connect()
    store.read("RETURN 1")
    return lambda: len(query(store, name, parameters))


def streets(data, scale, out):
    data = stand_in.streets(data, scale)
    load = run("load network streets {data}/streets.osm.pbf", data=data)
    for name in ("observed", "simulated"):
        load += run(f"load paths {name} {{data}}/{name}.parquet --network streets", data=data)
    after = run("compare observed simulated --report {out}/report.html", out=out)
    check("from the load to the report, share of the load's time", after / load, at_most=1)
    print(f"The report has {(out / 'report.html').stat().st_size / 1e6:.1f} MB.")
    for line in ON_STREETS:
        run(line, out=out)
    time_queries(paths="observed", layer="layer")
    return load


def streets_by_rows(data, load):
    inputs = data / "streets.osm.pbf", [data / f"{name}.parquet" for name in ("observed", "simulated")]
    ours = show("write the network and both sets", measure(write_streets, *inputs, **ONCE))
    rows = show("write them in row batches", measure(row_batches.write_streets, *inputs, **ONCE))
    check("writing, times as fast as row batches", rows.seconds / ours.seconds, at_least=3)
    print(f"The three load commands, which also read and check, take {load / rows.seconds:.2f} of that time.")


def write_streets(extract, path_files):
    """What the row batches do: from values in memory into the graph."""
    import waygraph
    from waygraph.graph.catalog import get_dataset
    from waygraph.graph.lifecycle import Entry
    from waygraph.saving import provenance, save

    store, (network, ledger) = waygraph.connect(), waygraph.make_network(extract)
    sets = [waygraph.make_paths(file, network=network, detailed=True) for file in path_files]
    made = provenance("benchmark", options={})

    def job():
        save(store, Entry("again", ledger, made), network)
        for number, (paths, account) in enumerate(sets):
            entry = Entry(f"again-{number}", account, made, network=get_dataset(store, "again"))
            save(store, entry, paths, network)

    return job


def trips(data, scale, out):
    load = run(f"load trips year {{data}} --tz {stand_in.ZONE}", data=stand_in.trips(data, scale))
    after = run("generate cohort year:elderly --as riders")
    after += run("compare year:elderly riders --report {out}/report.html", out=out)
    check("from the load to the report, share of the load's time", after / load, at_most=1)
    time_queries(trips="year")
    for line in ON_TRIPS:
        run(line, out=out)
    return load


def trips_by_rows(data, load):
    """The row batches get one of the twelve months, which are of one size, so their table fits in memory."""
    month = measure(row_batches.load_trips, [data / "trips/201901.csv"], stand_in.ZONE, **ONCE)
    show("load one month with pandas and row batches", month)
    check("load, times the trips a second of row batches", 12 * month.seconds / load, at_least=3)


def main():
    parts = {"streets": (streets, streets_by_rows), "trips": (trips, trips_by_rows)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="streets or trips; by default both")
    parser.add_argument("--scale", nargs="+", type=float, default=[0.1, 1])
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts or parts:
            for scale in options.scale:
                print(f"\n{part}, at {scale:g} of the full size", flush=True)
                (ours, peer), data = parts[part], (options.data or Path(scratch)) / f"{scale:g}"
                with scratch_server(LAPTOP) as out:
                    command("demo")()
                    measure(small_jobs, repeats=15)  # the server compiles its own code meanwhile
                    before = show("small jobs, alone", measure(small_jobs, repeats=5))
                    with peak_memory() as peak:
                        load = ours(data, scale, out)
                    check("GB of the server and a command together", peak.gigabytes, at_most=14)
                    after = show("small jobs, beside the region", measure(small_jobs, repeats=5))
                    check("small jobs, times as slow", after.seconds / before.seconds, at_most=1.1)
                    size = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
                    print(f"The graph takes {size / 1e9:.2f} GB on disk.")
                    peer(data, load)


if __name__ == "__main__":
    main()
