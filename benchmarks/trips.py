"""Trips: parsing, the five metrics, the whole `load trips` command, and reading back.

Usage: python benchmarks/trips.py [memory | graph]
"""

import sys
from dataclasses import replace

from harness import DATA, ONCE, check, command, has_peer, measure, scratch_server, show
from row_batches import driver, load_trips, plain_pandas

FILES = sorted(DATA.glob("citibike-jc/*.zip"))
TENTH = FILES[3::10]
ZONE = "America/New_York"
READ_BY_ROWS = 200_000


def parse_with_pandas(files):
    return lambda: len(plain_pandas(files))


def parse(files):
    from waygraph.loaders.trips import read_trips

    return lambda: len(read_trips(files, tz=ZONE).trips)


def metrics(files):
    from waygraph.analysis.cohorts import Cohort
    from waygraph.analysis.mobility_metrics import metric_values
    from waygraph.loaders.trips import read_trips

    trips = read_trips(files, tz=ZONE).trips
    return lambda: metric_values(Cohort.of(replace(trips)).sums)  # a copy has nothing cached


def fastmob_metrics(files):
    import fastmob

    names = {
        "bikeid": "uid",
        "stoptime": "datetime",
        "endstationlatitude": "lat",
        "endstationlongitude": "lng",
    }
    points = plain_pandas(files)[list(names)].rename(columns=names)
    four = (
        fastmob.radius_of_gyration,
        fastmob.uncorrelated_entropy,
        fastmob.jump_lengths,
        fastmob.waiting_times,
    )
    return lambda: [len(metric(points)) for metric in four]


def read_by_rows():
    """`Result.to_df` over the trips that the row batches wrote. Their times are UTC, the quickest zone to decode."""
    import neo4j

    query = """MATCH (a)<-[:FROM]-(t:Ride)-[:TO]->(b)
        RETURN t.started_at, t.ended_at, t.duration, t.vehicle, t.user_type, t.birth_year, t.age, t.gender,
               a.id, b.id LIMIT $limit"""
    opened = driver()
    return lambda: len(
        opened.execute_query(
            query, limit=READ_BY_ROWS, database_="neo4j", result_transformer_=neo4j.Result.to_df
        )
    )


def read(name):
    import waygraph

    store = waygraph.connect()
    return lambda: len(waygraph.read_trips(store, name))


def in_memory():
    ours = show("parse 49 zips", measure(parse, FILES))
    show("parse 5 zips", measure(parse, TENTH))
    peer = show("parse 49 zips with plain pandas", measure(parse_with_pandas, FILES))
    check("parsing, share of pandas' time", ours.seconds / peer.seconds, at_most=0.5)
    ours = show("five metrics, 49 months", measure(metrics, FILES, repeats=7))
    show("five metrics, 5 months", measure(metrics, TENTH, repeats=7))
    if has_peer("fastmob"):
        peer = show("fastmob's four metrics, 49 months", measure(fastmob_metrics, FILES, repeats=7))
        check("metrics, share of fastmob's time", ours.seconds / peer.seconds, at_most=0.5)


def through_the_graph():
    """On a new server, whose JVM has yet to compile its hot code; then both sides on the warm one."""
    with scratch_server():
        cold, load, _ = (
            show(text, measure(command, "load", "trips", name, *files, "--tz", ZONE, **ONCE))
            for text, name, files in (
                ("load trips, on a new server", "cold", FILES),
                ("load trips", "jc", FILES),
                ("load trips, 5 zips", "few", TENTH),
            )
        )
        ours = show("read the trips back", measure(read, "jc"))
        show("read the 5 zips back", measure(read, "few"))
        measure(load_trips, TENTH[:2], ZONE, **ONCE)
        rows = show("pandas and row batches", measure(load_trips, FILES, ZONE, **ONCE))
        peer = show(f"Result.to_df, of {READ_BY_ROWS:,} trips", measure(read_by_rows, **ONCE))
    assert (ours.result, peer.result) == (rows.result, READ_BY_ROWS)
    check("load, times as fast as row batches", rows.seconds / load.seconds, at_least=3)
    check("load on a new server, times as fast as warm row batches", rows.seconds / cold.seconds, at_least=3)
    rates = ours.result / ours.seconds, peer.result / peer.seconds
    check("read, times the trips a second of Result.to_df", rates[0] / rates[1], at_least=40)


if __name__ == "__main__":
    for part, run in {"memory": in_memory, "graph": through_the_graph}.items():
        if part in sys.argv or len(sys.argv) == 1:
            run()
