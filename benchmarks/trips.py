"""Trips: parsing, the five metrics, the whole `load trips` command, and reading back.

Usage: python benchmarks/trips.py [memory | graph]
"""

import sys
import zipfile
from dataclasses import replace

import pandas as pd
from harness import DATA, check, command, has_peer, measure, scratch_server, show

FILES = sorted(DATA.glob("citibike-jc/*.zip"))
TENTH = FILES[3::10]
ZONE = "America/New_York"
ROW_BATCH = 10_000
READ_BY_ROWS = 200_000


def plain_pandas(files):
    """What a user would write: read each zip, unify the headers, parse the times. Nothing is checked."""
    frames = []
    for file in files:
        with zipfile.ZipFile(file) as archive:
            frame = pd.read_csv(archive.open(archive.namelist()[0]))
        frame.columns = frame.columns.str.lower().str.replace(" ", "")
        for name in ("starttime", "stoptime"):
            frame[name] = pd.to_datetime(frame[name], format="mixed" if "/" in frame[name][0] else "ISO8601")
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)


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


def _driver():
    import neo4j

    from waygraph.graph.server import LocalServer

    server = LocalServer()
    return neo4j.GraphDatabase.driver(server.start().uri, auth=("neo4j", server.password()))


def load_by_rows(files):
    """The driver manual's way: UNWIND over 10,000 maps from one writer, with end nodes matched by key."""

    def job():
        table = plain_pandas(files).drop_duplicates()
        for name in ("starttime", "stoptime"):
            table[name] = table[name].dt.tz_localize(ZONE, ambiguous=True).dt.tz_convert("UTC")
        table["age"] = table["starttime"].dt.year - table["birthyear"]
        table = table.drop(columns=table.filter(regex="name|itude").columns)
        stations = pd.unique(table[["startstationid", "endstationid"]].to_numpy().ravel()).tolist()
        with _driver() as driver:
            driver.execute_query("CREATE CONSTRAINT IF NOT EXISTS FOR (s:Dock) REQUIRE s.id IS UNIQUE")
            driver.execute_query("UNWIND $ids AS id MERGE (:Dock {id: id})", ids=stations)
            for start in range(0, len(table), ROW_BATCH):
                driver.execute_query(
                    """UNWIND $rows AS row MATCH (a:Dock {id: row.startstationid}), (b:Dock {id: row.endstationid})
                    CREATE (a)<-[:FROM]-(:Ride {
                        started_at: row.starttime, ended_at: row.stoptime, duration: row.tripduration,
                        vehicle: row.bikeid, user_type: row.usertype, birth_year: row.birthyear,
                        age: row.age, gender: row.gender})-[:TO]->(b)""",
                    rows=table[start : start + ROW_BATCH].to_dict("records"),
                    database_="neo4j",
                )
        return len(table)

    return job


def read_by_rows():
    """`Result.to_df` over the trips that the row batches wrote. Their times are UTC, the quickest zone to decode."""
    import neo4j

    query = """MATCH (a)<-[:FROM]-(t:Ride)-[:TO]->(b)
        RETURN t.started_at, t.ended_at, t.duration, t.vehicle, t.user_type, t.birth_year, t.age, t.gender,
               a.id, b.id LIMIT $limit"""
    driver = _driver()
    return lambda: len(
        driver.execute_query(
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
    once = {"repeats": 1, "warm_up": False}
    with scratch_server():
        cold, load, _ = (
            show(text, measure(command, "load", "trips", name, *files, "--tz", ZONE, **once))
            for text, name, files in (
                ("load trips, on a new server", "cold", FILES),
                ("load trips", "jc", FILES),
                ("load trips, 5 zips", "few", TENTH),
            )
        )
        ours = show("read the trips back", measure(read, "jc"))
        show("read the 5 zips back", measure(read, "few"))
        measure(load_by_rows, TENTH[:2], **once)
        rows = show("pandas and row batches", measure(load_by_rows, FILES, **once))
        peer = show(f"Result.to_df, of {READ_BY_ROWS:,} trips", measure(read_by_rows, **once))
    assert (ours.result, peer.result) == (rows.result, READ_BY_ROWS)
    check("load, times as fast as row batches", rows.seconds / load.seconds, at_least=3)
    check("load on a new server, times as fast as warm row batches", rows.seconds / cold.seconds, at_least=3)
    rates = ours.result / ours.seconds, peer.result / peer.seconds
    check("read, times the trips a second of Result.to_df", rates[0] / rates[1], at_least=40)


if __name__ == "__main__":
    for part, run in {"memory": in_memory, "graph": through_the_graph}.items():
        if part in sys.argv or len(sys.argv) == 1:
            run()
