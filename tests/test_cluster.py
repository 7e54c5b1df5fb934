"""A real Dask scheduler and two worker processes on loopback. What they give is held to the local result."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from support import made_up_trips, write

import waygraph
from waygraph import cluster as dask_cluster
from waygraph.cluster import ClusterError, workers
from waygraph.exporting import trip_table
from waygraph.graph import row_parts
from waygraph.loaders import gps, map_matching, trip_batches

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Dask:
    """Processes that run in a folder of their own, as on another machine."""

    def __init__(self, folder, stack):
        self._folder, self._stack, self.processes = folder, stack, []
        self.scheduler = self._start("scheduler", "--port", "0")
        self.client = stack.enter_context(
            Client(scheduler_file=str(folder / "scheduler.json"), set_as_default=False, timeout=60)
        )
        self.address = self.client.scheduler.address

    def have_workers(self, count):
        self.processes = [process for process in self.processes if process.poll() is None]
        while len(self.processes) < count:
            self.processes.append(
                self._start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", ".")
            )
        self.client.wait_for_workers(count, timeout=60)

    def _start(self, role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--scheduler-file", "scheduler.json"]
        process = self._stack.enter_context(
            subprocess.Popen([*command, *LOOPBACK, *options], cwd=self._folder)
        )
        self._stack.callback(process.kill)
        return process


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with ExitStack() as stack:
        yield Dask(tmp_path_factory.mktemp("dask"), stack)


@pytest.fixture
def dask(processes):
    processes.have_workers(2)
    return processes


@pytest.fixture
def months(tmp_path, monkeypatch):
    """Eight files that overlap, two of them in a zip, named from the working folder. Each is a batch."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(trip_batches, "BATCH_BYTES", 0)
    rides = made_up_trips(400, bikes=6, stations=4)
    rides.loc[::7, "start station latitude"] += 0.001
    texts = [rides[50 * month :][:60].to_csv(index=False) + "cut,off\n" for month in range(8)]
    Path("months").mkdir()
    for month, text in enumerate(texts[:6]):
        write("months", f"{month}.csv", text)
    with zipfile.ZipFile("months/rest.zip", "w") as archive:
        archive.writestr("6.csv", texts[6])
        archive.writestr("7.csv", texts[7])
    return rides


@contextmanager
def working(dask):
    """The block must give work to both workers."""

    def done():
        return dask.client.run(lambda dask_worker: dask_worker.state.executed_count)

    before = done()
    yield
    assert all(count > before[worker] for worker, count in done().items())


def assert_same_trips(cli, store, one, other):
    first, second = (cli.json("show", name) for name in (one, other))
    assert (first["ledger"], first["groups"]) == (second["ledger"], second["groups"])
    first, second = (waygraph.read_trips(store, name) for name in (one, other))
    pd.testing.assert_frame_equal(first.table, second.table)
    pd.testing.assert_frame_equal(first.stations, second.stations)


def test_an_address_with_no_scheduler(monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{deaf.getsockname()[1]}", "carrier-pigeon://127.0.0.1", " "):
            with pytest.raises(ClusterError, match="No Dask scheduler answers"), workers(address):
                pass


def test_the_missing_extra(cli, demo, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert ".[cluster]" in cli.error("analyze", "subpaths", "demo-routes", "--scheduler", " ")


def test_a_scheduler_with_no_workers_and_then_none_at_all(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_cluster, "WORKER_SECONDS", 0.2)
    monkeypatch.setattr(dask_cluster, "CONNECT_SECONDS", 1)
    with ExitStack() as stack:
        dask = Dask(tmp_path, stack)
        with (
            pytest.raises(ClusterError, match=f"no workers.*dask worker {dask.address}"),
            workers(dask.address),
        ):
            pass
        dask.have_workers(1)
        dask.client.close()
        with workers(dask.address) as mapper:
            results = mapper(time.sleep, [0, 60, 60])
            next(results)
            dask.scheduler.kill()
            with pytest.raises(ClusterError, match="stopped answering"):
                list(results)


def test_items_go_out_as_results_are_taken_and_what_they_share_goes_once(dask):
    asked = []

    def items():
        for item in range(20):
            asked.append(item)
            yield item

    def work(seen, item):
        seen.append(item)
        time.sleep(0.02)
        return item, os.getpid(), len(seen)

    with workers(dask.address) as mapper:
        found = [(*result, len(asked)) for result in mapper(work, items(), [])]
    table = pd.DataFrame(found, columns=["item", "process", "seen", "asked"])
    assert table["item"].tolist() == list(range(20))
    assert (table["asked"] - table["item"]).max() == 4
    assert set(table["process"]) == {process.pid for process in dask.processes}
    assert table.groupby("process")["seen"].max().sum() >= 20


@pytest.mark.parametrize(("installed", "cause"), [("0.0.1", "has waygraph 0.0.1"), (None, "has no waygraph")])
def test_a_worker_with_another_waygraph(dask, tmp_path, installed, cause):
    def look_in(folders):
        before, sys.path[:] = sys.path[:], folders
        return before

    if installed:
        (tmp_path / "waygraph-0.dist-info").mkdir()
        write(tmp_path, "waygraph-0.dist-info/METADATA", f"Name: waygraph\nVersion: {installed}\n")
    odd = min(dask.client.nthreads())
    usual = dask.client.run(look_in, [str(tmp_path), os.path.dirname(os.__file__)], workers=[odd])[odd]  # noqa: PTH120
    try:
        with pytest.raises(ClusterError, match=f"{odd} {cause}"), workers(dask.address):
            pass
    finally:
        dask.client.run(look_in, usual, workers=[odd])


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that differs from process to process")
def test_a_file_that_workers_do_not_see(cli, dask, months, name):
    file = "/proc/self/cwd/months/0.csv"
    assert f"does not see {file}" in cli.error(
        "load", "trips", name, file, "--tz", "UTC", "--scheduler", dask.address
    )


def test_trips_load_as_they_do_locally(cli, store, dask, months, name):
    cli("load", "trips", name, "months", "--tz", "UTC", "--rejects", "local.csv")
    with working(dask):
        shown = cli.json(
            "load",
            "trips",
            f"{name}d",
            "months",
            "--tz",
            "UTC",
            "--rejects",
            "dask.csv",
            "--scheduler",
            dask.address,
        )
    assert shown["ledger"]["dropped"] == {
        "repeats an earlier row": 70,
        "the row has more or fewer cells than the header": 8,
    }
    assert_same_trips(cli, store, name, f"{name}d")
    assert Path("dask.csv").read_text() == Path("local.csv").read_text()
    table = trip_table(waygraph.read_trips(store, f"{name}d"))
    assert table["started_at"].dt.tz_localize(None).tolist() == months["starttime"].tolist()
    np.testing.assert_allclose(table["start_lat"], months["start station latitude"], rtol=1e-9)
    flows = store.read(
        "MATCH (a)-[f:FLOW {dataset: $name}]->(b) RETURN [toInteger(a.id), toInteger(b.id), f.count] AS flow",
        name=f"{name}d",
    )
    expected = months.value_counts(["start station id", "end station id"]).reset_index()
    assert sorted(row["flow"] for row in flows) == sorted(expected.to_numpy().tolist())


def test_appending_goes_part_by_part(cli, store, dask, months, name, monkeypatch):
    monkeypatch.setattr(row_parts, "PART_TRIPS", 70)
    cli("load", "trips", name, *(f"months/{month}.csv" for month in range(4)), "--tz", "UTC")
    shown = cli.json("load", "trips", name, "months", "--append", "--scheduler", dask.address)
    assert (shown["count"], shown["ledger"]["dropped"]["already in the data set"]) == (400, 210)
    table = trip_table(waygraph.read_trips(store, name))
    assert table["vehicle"].astype(int).tolist() == months["bikeid"].tolist()
    np.testing.assert_allclose(table["start_lat"], months["start station latitude"], rtol=1e-9)


def test_a_bad_file_fails_as_it_does_locally_and_leaves_nothing(cli, dask, months, name):
    write("months", "5.csv", "begin,finish,from,to\n1,2,3,4\n")
    command = "load", "trips", name, "months", "--tz", "UTC"
    message = cli.error(*command, "--scheduler", dask.address)
    assert "months/5.csv has no column" in message
    assert message == cli.error(*command)
    assert "There is no data set" in cli.error("show", name)


def test_gps_traces_match_as_they_do_locally(cli, store, dask, demo, name, tmp_path, monkeypatch):
    monkeypatch.setattr(map_matching, "_FIXES_A_REMOTE_TASK", 100)
    monkeypatch.setattr(gps, "_FIXES_AT_ONCE", 1)
    network = waygraph.read_network(store, "demo-town")
    routes = waygraph.read_paths(store, "demo-routes", detailed=True).take(np.arange(60)).over(network.ids)
    fixes = pd.DataFrame(
        {"trip": routes.owner, "lon": network.lon[routes.nodes], "lat": network.lat[routes.nodes]}
    )
    fixes["mode"] = routes.table["mode"].to_numpy()[routes.owner]
    for number, part in fixes.groupby(fixes["trip"] // 20):
        part.to_csv(tmp_path / f"{number}.csv", index=False)
    local = cli.json("load", "gps", name, tmp_path, "--network", "demo-town")
    with working(dask):
        shown = cli.json(
            "load", "gps", f"{name}d", tmp_path, "--network", "demo-town", "--scheduler", dask.address
        )
    assert shown["ledger"] == local["ledger"]
    assert shown["count"] >= 55
    one, other = (waygraph.read_paths(store, label, detailed=True) for label in (name, f"{name}d"))
    assert one.sequences() == other.sequences()
    pd.testing.assert_frame_equal(one.table, other.table)
    for label in (name, f"{name}d"):
        cli("drop", label)


@pytest.mark.parametrize(
    "arguments",
    [
        ["demo-routes", "--order", "3", "--top", "100000"],
        ["demo-routes:car", "--street", "Ironwood Avenue", "--detailed"],
        ["demo-bikes", "demo-bikes:young", "--top", "100000"],
    ],
    ids=" ".join,
)
def test_subpaths_count_as_they_do_locally(cli, store, dask, demo, arguments, monkeypatch):
    local = cli("analyze", "subpaths", *arguments, "--json")
    dataset = waygraph.selection.select(store, arguments[0]).dataset
    monkeypatch.setattr(row_parts, "PART_TRIPS", dataset.count // 5)
    monkeypatch.setattr(row_parts, "PART_VISITS", dataset.details["sizes"].get("detailed_visits", 0) // 9)
    with working(dask):
        assert cli.json("analyze", "subpaths", *arguments, "--scheduler", dask.address) == json.loads(local)


def test_the_route_study_repeats_as_it_does_locally(store, dask, demo):
    arguments = store, "demo-routes:car", "demo-routes:bicycle"
    local = waygraph.study_routes(*arguments, max_order=2)
    with working(dask):
        tables = waygraph.study_routes(*arguments, max_order=2, scheduler=dask.address)
    for title, table in local.items():
        pd.testing.assert_frame_equal(tables[title], table, check_exact=True)


def test_the_cohort_study_repeats_as_it_does_locally(cli, dask, demo):
    arguments = "study", "cohorts", "demo-bikes", "--train-on", "elderly", "--seeds", "2"
    local = cli.json(*arguments)
    with working(dask):
        assert cli.json(*arguments, "--scheduler", dask.address) == local


def test_a_worker_is_killed_in_the_middle_of_a_load(cli, store, dask, months, name, monkeypatch, tmp_path):
    def fatal(zone, columns, order, sources, read=trip_batches.read_batch, mark=tmp_path / "killed"):
        if sources[0].name.endswith("4.csv") and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return read(zone, columns, order, sources)

    cli("load", "trips", name, "months", "--tz", "UTC")
    monkeypatch.setattr("waygraph.loaders.trips.read_batch", fatal)
    cli("load", "trips", f"{name}d", "months", "--tz", "UTC", "--scheduler", dask.address)
    assert {process.poll() for process in dask.processes} == {None, -signal.SIGKILL}
    assert_same_trips(cli, store, name, f"{name}d")


def test_a_load_that_loses_every_worker_leaves_nothing(cli, processes, months, name, monkeypatch):
    processes.have_workers(1)
    monkeypatch.setattr(dask_cluster, "WORKER_SECONDS", 0.2)
    monkeypatch.setattr("waygraph.loaders.trips.read_batch", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    assert "no workers" in cli.error(
        "load", "trips", name, "months", "--tz", "UTC", "--scheduler", processes.address
    )
    assert "There is no data set" in cli.error("show", name)
