"""The peer for every write: the Neo4j driver manual's way, UNWIND over 10,000 maps from one writer.

End nodes are matched by key. It stores the same properties and relationships as waygraph, under other labels.
"""

import zipfile

import neo4j
import numpy as np
import pandas as pd

ROWS = 10_000


def driver():
    from waygraph.graph.server import LocalServer

    server = LocalServer()
    return neo4j.GraphDatabase.driver(server.start().uri, auth=("neo4j", server.password()))


def _write(query, table, key=None):
    with driver() as opened:
        if key:
            opened.execute_query(f"CREATE CONSTRAINT IF NOT EXISTS FOR (n:{key}) REQUIRE n.id IS UNIQUE")
        for start in range(0, len(table), ROWS):
            rows = table[start : start + ROWS].to_dict("records")
            opened.execute_query(f"UNWIND $rows AS row {query}", rows=rows, database_="neo4j")
    return len(table)


def plain_pandas(files):
    """What a user would write: read each file, unify the headers, parse the times. Nothing is checked."""
    frames = []
    for file in files:
        frame = pd.read_csv(next(zipfile.Path(file).iterdir()).open() if file.suffix == ".zip" else file)
        frame.columns = frame.columns.str.lower().str.replace(" ", "")
        for name in ("starttime", "stoptime"):
            frame[name] = pd.to_datetime(frame[name], format="mixed" if "/" in frame[name][0] else "ISO8601")
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def load_trips(files, zone):
    def job():
        table = plain_pandas(files).drop_duplicates()
        for name in ("starttime", "stoptime"):
            local = table[name].dt.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
            table[name] = local.dt.tz_convert("UTC")
        table["age"] = table["starttime"].dt.year - table["birthyear"]
        table = table.drop(columns=table.filter(regex="name|itude").columns)
        stations = pd.DataFrame({"id": np.unique(table[["startstationid", "endstationid"]])})
        _write("MERGE (:Dock {id: row.id})", stations, "Dock")
        return _write(
            """MATCH (a:Dock {id: row.startstationid}), (b:Dock {id: row.endstationid})
            CREATE (a)<-[:FROM]-(:Ride {
                started_at: row.starttime, ended_at: row.stoptime, duration: row.tripduration,
                vehicle: row.bikeid, user_type: row.usertype, birth_year: row.birthyear,
                age: row.age, gender: row.gender})-[:TO]->(b)""",
            table,
        )

    return job


def write_streets(extract, path_files):
    """Only the writing is timed: waygraph's readers have made the tables."""
    import waygraph
    from waygraph.model.arrays import split_runs
    from waygraph.model.levels import path_lengths
    from waygraph.model.modes import mode_names

    network, _ = waygraph.make_network(extract)
    ids, roads = network.ids, network.roads
    places = pd.DataFrame(
        {"id": ids, "name": network.junction_names(), "lon": network.lon, "lat": network.lat}
    )
    lists = {"via": ids, "lon": network.lon, "lat": network.lat}
    streets = network.streets.astype(object).where(network.streets.notna(), None).iloc[roads.street]
    streets = streets.assign(
        a=ids[roads.source], b=ids[roads.target], length=roads.length, modes=list(map(mode_names, roads.modes)),
        **{name: split_runs(values[roads.via], roads.via_offsets) for name, values in lists.items()},
    )  # fmt: skip
    sets = []
    for file in path_files:
        fine, _ = waygraph.make_paths(file, network=network, detailed=True)
        fine = fine.take(np.flatnonzero(np.bincount(fine.owner, network.junction[fine.nodes])))
        coarse = waygraph.to_junctions(fine, network)
        flows = coarse.flows()
        flows[["source", "target"]] = ids[flows[["source", "target"]]]
        table = fine.table.assign(
            nodes=coarse.sequences(), detail=fine.sequences(), metres=path_lengths(network, fine)
        )
        sets.append((table, flows.assign(dataset=file.stem)))

    def job():
        _write(
            "CREATE (:Corner {id: row.id, name: row.name, location: point({longitude: row.lon, latitude: row.lat})})",
            places[network.junction].astype(object).where(places.notna(), None),
            "Corner",
        )
        _write(
            """MATCH (a:Corner {id: row.a}), (b:Corner {id: row.b})
            CREATE (a)-[:STREET {length: row.length, name: row.name, highway: row.highway, modes: row.modes,
                via: row.via, geometry: [n IN range(0, size(row.via) - 1) |
                    point({longitude: row.lon[n], latitude: row.lat[n]})]}]->(b)""",
            streets,
        )
        for paths, flows in sets:
            _write(
                """MATCH (a:Corner {id: row.nodes[0]}), (b:Corner {id: row.nodes[-1]})
                CREATE (a)<-[:STARTS_AT]-(p:Route)-[:ENDS_AT]->(b) SET p = row""",
                paths,
            )
            _write(
                """MATCH (a:Corner {id: row.source}), (b:Corner {id: row.target})
                CREATE (a)-[:USE {dataset: row.dataset, count: row.count}]->(b)""",
                flows,
            )

    return job
