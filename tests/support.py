"""Made-up files, and ways to run the command line."""

import io
import json
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, redirect_stdout
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock
from xml.sax.saxutils import quoteattr

import numpy as np
import pandas as pd

from waygraph.cli.main import main
from waygraph.loaders.trips import read_trips

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
COMMAND = [sys.executable, "-m", "waygraph"]


class Cli:
    """Runs the command line's own entry point in this process, which spares a second of imports a call."""

    def __call__(self, *arguments):
        status, out = self._run(arguments)
        assert not status, status
        return out

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def error(self, *arguments):
        """The message of a command that must fail and print no result."""
        status, out = self._run(arguments)
        assert isinstance(status, str), f"status {status}: {out}"
        assert out == ""
        return status

    def _run(self, arguments):
        out, status = io.StringIO(), 0
        with mock.patch.object(sys, "argv", ["waygraph", *map(str, arguments)]), redirect_stdout(out):
            try:
                main()
            except SystemExit as stop:
                status = stop.code
        return status, out.getvalue()


def run(*arguments, **options):
    """Run the command line as a process of its own."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )


@contextmanager
def serve(reply):
    """A loopback HTTP server. `reply(path)` gives the body, or None for 404. Yields its address and the paths asked."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            asked.append(self.path)
            body = reply(self.path)
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body or b"")

        do_GET = do_POST = answer  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def osm_xml(ways, places=None):
    """OSM XML for (node ids, tags) pairs. Unless `places` says where, node n lies on a grid ten wide, 100 m apart."""
    used = sorted({node for nodes, _ in ways for node in nodes})
    places = places or {node: (10 + abs(node) % 10 * 0.0014, 50 + abs(node) // 10 * 0.0009) for node in used}
    lines = [f'<node id="{node}" lon="{lon:.7f}" lat="{lat:.7f}"/>' for node, (lon, lat) in places.items()]
    for number, (nodes, tags) in enumerate(ways, 1):
        members = "".join(f'<nd ref="{node}"/>' for node in nodes)
        labels = "".join(
            f"<tag k={quoteattr(key)} v={quoteattr(value)}/>"
            for key, value in ({"highway": "residential"} | tags).items()
        )
        lines.append(f'<way id="{number}">{members}{labels}</way>')
    return '<osm version="0.6">\n' + "\n".join(lines) + "\n</osm>\n"


# The junctions are 3, 5 and 23, and the dead ends 1, 6 and 33. Two roads join 3 and 5.
VILLAGE = [
    ([1, 2, 3, 4, 5, 6], {"name": "Long Road"}),
    ([3, 13, 23, 33], {"name": "Hill Lane"}),
    ([23, 24, 25, 15, 5], {"name": "Mill Way", "oneway": "yes"}),
    ([3, 14, 5], {"name": "Back Alley"}),
]


def write(folder, name, text):
    file = Path(folder, name)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def made_up_trips(count=600, bikes=20, stations=8, seed=0):
    """A table of trips in the layout that Citi Bike used until 2021."""
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2019-06-01") + pd.to_timedelta(
        np.sort(rng.integers(0, 20 * 86_400, count)), unit="s"
    )
    seconds = rng.integers(300, 1500, count)
    table = pd.DataFrame(
        {"tripduration": seconds, "starttime": start, "stoptime": start + pd.to_timedelta(seconds, unit="s")}
    )
    for end in ("start", "end"):
        station = rng.integers(stations, size=count)
        table[f"{end} station id"] = 100 + station
        table[f"{end} station name"] = [f"Dock {number}" for number in station]
        table[f"{end} station latitude"] = (50 + 0.004 * (station // 3)).round(6)
        table[f"{end} station longitude"] = (10 + 0.006 * (station % 3)).round(6)
    table["bikeid"] = 9000 + rng.integers(bikes, size=count)
    table["usertype"] = rng.choice(["Subscriber", "Customer"], count)
    table["birth year"] = rng.integers(1940, 2002, count)
    table["gender"] = rng.integers(1, 3, count)
    return table


def trips_of(table):
    """The `Trips` that a file with this table gives."""
    with tempfile.TemporaryDirectory() as folder:
        return read_trips(
            [write(folder, "trips.csv", table.to_csv(index=False))], tz="America/New_York"
        ).trips
