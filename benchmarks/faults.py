"""Break real commands and a real server, and check what is left. Prints each fault and what the user is told.

Usage: python benchmarks/faults.py [NAME...] [--small-disk FOLDER]

Names choose among the faults. FOLDER is an empty file system of 200 to 500 MB, such as a tmpfs, which will be
filled; without it the full disk is left out.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import waygraph
from waygraph.graph.processes import find_process
from waygraph.graph.server import LocalServer

SMALL, LARGE = 50, 60_000
_STRAYS = """WITH COLLECT { MATCH (d:Dataset) RETURN d.waygraph_key } AS keys
    MATCH (n:!WaygraphStore) WHERE NOT n.waygraph_key IN keys OR n:WaygraphReceipt RETURN count(n) AS found"""
_DRAFTED = """MATCH (d:WaygraphDraft) MATCH (t:Trip {waygraph_key: d.waygraph_key}) WHERE t.row >= 0
    RETURN 1 LIMIT 1"""


def write_trips(count):
    rng = np.random.default_rng(count)
    start = pd.Timestamp("2024-05-01") + pd.to_timedelta(np.arange(count) * 10, "s")
    table = pd.DataFrame({"started_at": start, "ended_at": start + pd.Timedelta(minutes=9)})
    for end in ("start", "end"):
        station = rng.integers(50, size=count)
        table[f"{end}_station_id"], table[f"{end}_lat"], table[f"{end}_lng"] = (
            station,
            50 + station / 1e3,
            10.0,
        )
    table.to_csv(f"{count}.csv", index=False)


def begin(*arguments):
    words = [sys.executable, "-m", "waygraph", *map(str, arguments)]
    return subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def begin_load(name, *options):
    return begin("load", "trips", name, f"{LARGE}.csv", "--tz", "UTC", *options)


def load(store, name, count):
    assert waygraph.load_trips(store, name, f"{count}.csv", tz="UTC", replace=True)["count"] == count


def refusal(command, remedy):
    said = command.communicate()[1]
    assert command.returncode == 1, said
    assert "Traceback" not in said, said
    assert remedy in said, said
    return said.strip().splitlines()[-1]


def wait_for(sign, command):
    while not sign():
        assert command.poll() is None, "the command ended before the fault"
        time.sleep(0.02)


def holds(store, **expected):
    """Exactly these data sets are there, and each is whole."""
    found = {name: len(waygraph.read_trips(store, name)) for name in waygraph.list_datasets(store)["name"]}
    assert found == expected, found


def tidy(store):
    assert store.read(_STRAYS)[0]["found"] == 0
    for name in waygraph.list_datasets(store)["name"]:
        waygraph.drop(store, name)


def kill(victim, step, store):
    if step != "load":
        load(store, "a", LARGE if step == "drop" else SMALL)
    command = begin("drop", "a") if step == "drop" else begin_load("a", "--replace")
    wait_for(lambda: store.read(_DRAFTED), command)
    if victim == "client":
        command.kill()
        said = command.communicate()[1]
    else:
        find_process(LocalServer().running().process).kill()
        said = refusal(command, "Run the command again")
        store.close()
    holds(store, **({"a": SMALL} if step == "replace" else {}))
    assert store.read(_STRAYS)[0]["found"]
    if step == "drop":
        with suppress(waygraph.DatasetError):
            waygraph.drop(store, "a")
    load(store, "a", SMALL if step == "drop" else LARGE)
    return said


def loads_at_once(store):
    first, second, other = begin_load("a"), begin_load("a"), begin_load("b")
    assert (other.wait(), {first.wait(), second.wait()}) == (0, {0, 1})
    holds(store, a=LARGE, b=LARGE)
    return refusal(first if first.returncode else second, "is taken")


@contextmanager
def restarted(store, **settings):
    """The server as it starts under other settings."""
    before = {name: os.environ[name] for name in settings}
    store.close()
    LocalServer().stop()
    os.environ.update(settings)
    try:
        with waygraph.connect() as other:
            yield other
    finally:
        LocalServer().stop()
        os.environ.update(before)


def small_heap(store):
    load(store, "a", SMALL)
    with restarted(store, WAYGRAPH_HEAP="64m"):
        said = refusal(begin_load("a", "--replace"), "WAYGRAPH_HEAP")
    holds(store, a=SMALL)
    load(store, "a", LARGE)
    return said


def full_disk(folder, store):
    ballast = folder / "ballast"
    with restarted(store, WAYGRAPH_HOME=str(folder / "home")) as store:
        load(store, "a", SMALL)
        ballast.write_bytes(bytes(shutil.disk_usage(folder).free - 15_000_000))
        said = refusal(begin_load("a", "--replace"), "Free some space")
        said += "\n" + refusal(begin("list"), "Free some space")
        ballast.unlink()
        store.close()
        holds(store, a=SMALL)
        load(store, "a", LARGE)
        tidy(store)
    shutil.rmtree(folder / "home")
    return said


def lost_password(store):
    load(store, "a", SMALL)
    LocalServer().password_file.unlink()
    said = refusal(begin("list"), "waygraph db stop")
    with restarted(store) as again:
        holds(again, a=SMALL)
    return said


def killed_backup_and_restore(store):
    load(store, "a", LARGE)
    store.close()
    command = begin("db", "backup", "graph.zip")
    wait_for(lambda: any(part.stat().st_size for part in Path().glob(".*graph.zip")), command)
    command.kill()
    command.wait()
    assert not Path("graph.zip").exists()
    waygraph.backup("graph.zip")
    assert [file.name for file in Path().glob("*graph.zip")] == ["graph.zip"]
    load(store, "b", SMALL)
    store.close()
    command = begin("db", "restore", "graph.zip", "--replace")
    wait_for((LocalServer().folder / "tmp/restore/data/databases/neo4j").exists, command)
    command.kill()
    command.wait()
    holds(store, a=LARGE, b=SMALL)
    with restarted(store, WAYGRAPH_HOME=str(Path("new home").resolve())) as restored:
        waygraph.restore("graph.zip")
        holds(restored, a=LARGE)
    return ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--small-disk", type=lambda text: Path(text).resolve())
    chosen = parser.parse_args()
    faults = {
        f"kill-{victim}-{step}": partial(kill, victim, step)
        for victim in ("client", "server")
        for step in ("load", "replace", "drop")
    } | {
        "loads-at-once": loads_at_once,
        "small-heap": small_heap,
        "lost-password": lost_password,
        "kill-backup-and-restore": killed_backup_and_restore,
    }
    if chosen.small_disk:
        if shutil.disk_usage(chosen.small_disk).total > 600e6:
            parser.error("--small-disk is on a file system too large to fill")
        faults["full-disk"] = partial(full_disk, chosen.small_disk)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.pop("NEO4J_URI", None)
        os.environ.update(WAYGRAPH_HOME=folder, WAYGRAPH_HEAP="1g")
        for count in (SMALL, LARGE):
            write_trips(count)
        try:
            for name in chosen.names or faults:
                with waygraph.connect() as store:
                    store.read("RETURN 1")
                    said = faults[name](store)
                    tidy(store)
                print(f"{name}: survived. {said.strip()}", flush=True)
        finally:
            LocalServer().stop()


if __name__ == "__main__":
    main()
