"""Input past a limit is refused before it takes much memory."""

import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet
import pytest
from support import write

from waygraph import InputError
from waygraph.loaders.sources import MAX_UNPACKED_BYTES, existing_file

CAPPED = """
import json, resource, sys
from pathlib import Path
import psutil
from waygraph import InputError
from waygraph.loaders.gps_gpx import read_gpx
from waygraph.loaders.gps_traces import Reading
from waygraph.loaders.matsim_events import event_legs
from waygraph.loaders.matsim_plans import read_people
from waygraph.loaders.sources import find_sources
from waygraph.loaders.tables import read_table
from waygraph.model.ledger import Ledger

readers = {
    "table": lambda source: read_table(source, {}),
    "events": lambda source: list(event_legs(source)),
    "plans": read_people,
    "track": lambda source: read_gpx(source, Reading(), Ledger("trips")),
}
cap = psutil.Process().memory_info().data + (600 << 20)
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
refusals = {}
for file in Path(sys.argv[1]).iterdir():
    try:
        for source in find_sources([file], (".csv",)):
            readers[file.name.partition("-")[0]](source)
    except InputError as error:
        refusals[file.name] = str(error)
print(json.dumps(refusals))
"""


def bomb(head, filler, pack=gzip.compress):
    """A gigabyte, as a thousand packed megabytes."""
    return pack(head) + pack(filler * (10**6 // len(filler))) * 1000


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def laughs(root):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    return f'<!DOCTYPE {root} [<!ENTITY e0 "ha">{entities}]><{root}>&e10;</{root}>'


@pytest.mark.skipif(not psutil.LINUX, reason="needs Linux's limit on memory")
def test_bombs_are_refused_under_a_memory_cap(tmp_path):
    ratio, inner = "more than 100 times its size", zipped(**{"a.csv": b"1\n" * 10**6})
    files = {
        "table-a.csv.gz": (bomb(b"a\n", b"1\n"), ratio),
        "table-a.csv.xz": (bomb(b"a\n", b"1\n", lzma.compress), ratio),
        "table-packed.zip": (zipped(**{"a.csv.gz": bomb(b"a\n", b"1\n")}), ratio),
        "table-nested.zip": (zipped(**{f"{number}.zip": inner for number in range(500)}), ratio),
        "table-deep.zip": (zipped(**{"a.zip": zipped(**{"b.zip": inner})}), "inside 2 others"),
        "events-a.xml.gz": (bomb(b"<events>", b" "), ratio),
        "plans-a.xml.gz": (bomb(b"<population>", b"x"), ratio),
        "track-a.gpx.gz": (bomb(b"<gpx>", b"<wpt/>"), ratio),
        "events-tag.xml": (b'<events><event type="' + b"x" * (2 << 20), "longer than 1 MiB"),
        "events-laughs.xml": (laughs("events"), "entit"),
        "plans-laughs.xml": (laughs("population"), "entit"),
        "track-laughs.gpx": (laughs("gpx"), "entit"),
    }
    for name, (content, _) in files.items():
        write(tmp_path, name, content)
    zeros = pa.chunked_array([np.zeros(10**6, np.int8)] * 20)
    pyarrow.parquet.write_table(pa.table({"a": zeros}), tmp_path / "table-a.parquet")
    files["table-a.parquet"] = None, ratio
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    refusals = json.loads(result.stdout)
    assert [name for name, (_, cause) in files.items() if cause not in refusals.get(name, "")] == []


def test_a_file_past_the_largest_size_is_not_read(tmp_path):
    with (tmp_path / "a.csv").open("wb") as sparse:
        sparse.truncate(MAX_UNPACKED_BYTES + 1)
    with pytest.raises(InputError, match="more than 8 GiB"):
        existing_file(tmp_path / "a.csv").read()
