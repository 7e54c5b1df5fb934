"""Time one side of a comparison in a process of its own, and print ratios beside their targets."""

import importlib.util
import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

import psutil

DATA = Path(__file__).parents[2] / "shared" / "data"
ONCE = {"repeats": 1, "warm_up": False}
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Measure(NamedTuple):
    seconds: float
    peak_mb: float
    """Of the whole process, imports and input included; never of the Neo4j server."""
    result: Any = None


def measure(prepare, *arguments, repeats=3, warm_up=True):
    """In a fresh process, call `prepare(*arguments)` untimed, then time the function that it returns.

    Gives the median of `repeats` calls and the last result. The warm-up call loads compiled kernels.
    """
    # A forkserver's children do not inherit this process's peak memory, as spawned ones do on Linux.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_timed, dict(os.environ), prepare, arguments, repeats, warm_up).result()


def _timed(environment, prepare, arguments, repeats, warm_up):
    os.environ.clear()
    os.environ.update(environment)
    job, seconds, result = prepare(*arguments), [], None
    for _ in range(repeats + warm_up):
        del result
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return Measure(statistics.median(seconds[warm_up:]), peak * _RSS_UNIT / 1e6, result)


def command(*arguments):
    """For `measure`: one whole `waygraph` command, which returns its standard output."""
    words = [sys.executable, "-m", "waygraph", *map(str, arguments)]
    return lambda: subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def scratch_server(memory=None):
    """A new local server for this process and its children, removed afterwards. Yields a scratch folder.

    It is sized as on a machine with `memory` bytes, by default this one.
    """
    from waygraph.graph import server

    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("NEO4J_URI", None)
        os.environ["WAYGRAPH_HOME"] = folder
        with mock.patch.object(server, "machine_memory", return_value=memory or server.machine_memory()):
            server.LocalServer().start()
        try:
            yield Path(folder)
        finally:
            command("db", "stop")()


@contextmanager
def peak_memory():
    """Watch the summed resident memory of this process's descendants, which a scratch server is among."""
    peak, done = SimpleNamespace(gigabytes=0.0), threading.Event()

    def watch():
        while not done.wait(0.5):
            with suppress(psutil.Error):
                held = sum(child.memory_info().rss for child in psutil.Process().children(recursive=True))
                peak.gigabytes = max(peak.gigabytes, held / 1e9)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


def has_peer(module):
    """Whether a peer can be imported; says so if not."""
    found = importlib.util.find_spec(module) is not None
    if not found:
        print(f"{module} is not installed, so it is not compared with.")
    return found


def show(name, measured):
    print(f"{name:<62} {measured.seconds:9.3f} s {measured.peak_mb:8,.0f} MB", flush=True)
    return measured


def check(claim, value, *, at_least=None, at_most=None):
    """Print a figure beside its target."""
    met = value >= at_least if at_most is None else value <= at_most
    target = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
    print(f"=> {claim}: {value:.3g} (target {target}: {'met' if met else 'MISSED'})", flush=True)
