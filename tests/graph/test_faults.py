"""Faults of the local server, and backups. They share one small server, as each restart takes seconds."""

import json
import subprocess
import zipfile
from contextlib import contextmanager
from itertools import count
from unittest import mock

import psutil
import pytest
from support import COMMAND, made_up_trips, write

import waygraph
from waygraph.graph import dumps, records
from waygraph.graph.lifecycle import Entry, drafting
from waygraph.graph.processes import find_process
from waygraph.graph.server import LocalServer
from waygraph.model.ledger import Ledger

EVERYTHING = """MATCH (n) WHERE NOT n:WaygraphStore RETURN labels(n), properties(n),
    COLLECT { MATCH (n)-[r]->(m) RETURN [type(r), properties(r), id(m)] ORDER BY id(r) }
    ORDER BY id(n)"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A server that two loads start at once, in a home whose name needs quoting."""
    folder = tmp_path_factory.mktemp("faults")
    server = LocalServer(folder / 'my "data" é')
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("NEO4J_URI", raising=False)
        patch.setenv("WAYGRAPH_HOME", str(server.home))
        patch.setenv("WAYGRAPH_HEAP", "512m")
        assert (waygraph.server_status()["running"], server.home.exists()) == (False, False)
        file = write(folder, "a.ngram", "a,b,c\n")
        try:
            loads = [subprocess.Popen([*COMMAND, "load", "paths", name, file]) for name in "xy"]
            assert [load.wait() for load in loads] == [0, 0]
            yield server
        finally:
            server.stop(patience=0)


@pytest.fixture
def small(server):
    with waygraph.connect() as store:
        yield store


@contextmanager
def at_third_batch(fault):
    batches, write_once = count(1), records.write_once

    def faulty(*arguments, **parameters):
        if next(batches) == 3:
            fault()
        return write_once(*arguments, **parameters)

    with mock.patch.object(records, "write_once", faulty):
        yield


def test_two_commands_share_one_server(server, cli):
    commands = [" ".join(process.info["cmdline"] or []) for process in psutil.process_iter(["cmdline"])]
    assert sum(str(server.home) in command for command in commands) == 1
    assert [row["name"] for row in cli.json("list")] == ["x", "y"]


def fill_the_disk(process):
    process.rlimit(psutil.RLIMIT_FSIZE, (1, 1))


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        (psutil.Process.kill, "Run the command again"),
        pytest.param(
            fill_the_disk, "Free some space", marks=pytest.mark.skipif(not psutil.LINUX, reason="needs Linux")
        ),
    ],
)
def test_a_replacement_that_the_server_fails_leaves_the_old_data(server, small, tmp_path, fault, remedy):
    """In one process and on one connection, as in a notebook."""
    before, process = small.read(EVERYTHING), find_process(server.running().process)
    file = write(tmp_path, "trips.csv", made_up_trips(15_000).to_csv(index=False))
    with at_third_batch(lambda: fault(process)), pytest.raises(waygraph.ServerError, match=remedy):
        waygraph.load_trips(small, "x", file, tz="UTC", replace=True)
    assert not server.running()
    assert waygraph.read_paths(small, "x").sequences() == [["a", "b", "c"]]
    assert small.read(EVERYTHING) != before
    assert waygraph.load_trips(small, "again", file, tz="UTC")["count"] == 15_000
    waygraph.drop(small, "again")
    assert small.read(EVERYTHING) == before


def test_a_wrong_password_is_named(server, cli):
    password = server.password()
    server.password_file.write_text("guess")
    try:
        assert "delete that file" in cli.error("list")
    finally:
        server.password_file.write_text(password)


def test_a_backup_cuts_no_load_short(small, cli, tmp_path):
    with pytest.raises(KeyboardInterrupt), drafting(small, "paths", Entry("z", Ledger("paths"), {})):  # noqa: PT012
        assert "under way" in cli.error("db", "backup", tmp_path / "a.zip")
        raise KeyboardInterrupt


def repacked(file, name, *, manifest=None, dump=bytes):
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(file.with_name(name), "w") as new:
        new.writestr("waygraph.json", json.dumps(json.loads(old.read("waygraph.json")) | (manifest or {})))
        new.writestr("neo4j.dump", dump(old.read("neo4j.dump")))
    return file.with_name(name)


def test_a_backup_brings_everything_back_and_a_bad_one_changes_nothing(server, small, cli, tmp_path):
    small.write("CREATE INDEX mine FOR (n:Note) ON (n.day)")
    small.write(
        """MATCH (p:Path) WITH p LIMIT 1 CREATE (p)<-[:ABOUT {took: duration('P1MT2S')}]-(:Note:Mine {
            day: date('2020-02-29'), at: point({x: 1, y: 2, z: 3}), raw: $raw, words: ['é', '']})""",
        raw=b"\0\xff",
    )
    before, file = small.read(EVERYTHING), tmp_path / "graph.zip"
    server.stop(patience=0)  # what a kill leaves cannot be dumped as it is
    made = cli.json("db", "backup", file)
    assert (made["datasets"], made["nodes"], server.running()) == (["x", "y"], len(before), None)
    whole = file.read_bytes()
    assert "add --replace" in cli.error("db", "backup", file)
    with mock.patch.object(dumps, "_copy", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        dumps.write_backup(server, file, {})
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], whole)

    middle = len(whole) // 2
    for bad, cause in {
        write(tmp_path, "cut.zip", whole[:-9]): "cut off, damaged",
        write(
            tmp_path, "flip.zip", whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
        ): "damaged",
        repacked(file, "later.zip", manifest={"format": 2}): "Upgrade waygraph",
        repacked(file, "newer.zip", manifest={"neo4j": [2026, 8, 1]}): "Upgrade waygraph",
        repacked(file, "half.zip", dump=lambda dump: dump[: len(dump) // 2]): "could not do `database load`",
    }.items():
        assert cause in cli.error("db", "restore", bad, "--replace")
    assert "Add --replace" in cli.error("db", "restore", file)
    assert small.read(EVERYTHING) == before

    cli("drop", "x")
    small.write("DROP INDEX mine")
    small.write("MATCH (n:Note) DETACH DELETE n CREATE (:Later)")
    assert "data sets: x, y" in cli("db", "restore", file, "--replace")
    assert server.running()
    assert small.read(EVERYTHING) == before
    assert small.read("SHOW INDEXES YIELD name, state WHERE name = 'mine'") == [
        {"name": "mine", "state": "ONLINE"}
    ]
    assert "Stopped" in cli("db", "stop")
