"""Whatever a parser is given, it answers or raises a `WaygraphError`.

Each input is a sound one with a few pieces cut out, repeated or replaced by awkward ones.
"""

import io
import re
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import made_up_trips, trips_of, write

from waygraph import WaygraphError
from waygraph.loaders import cells
from waygraph.loaders.gps_gpx import read_gpx
from waygraph.loaders.gps_traces import Reading
from waygraph.loaders.matsim_events import event_legs
from waygraph.loaders.matsim_scanner import scan_events
from waygraph.loaders.paths import read_paths
from waygraph.loaders.sources import Source
from waygraph.loaders.tables import Table, read_table
from waygraph.loaders.times import read_times, to_utc
from waygraph.model.conditions import parse_condition
from waygraph.model.ledger import Ledger

fuzz = settings(max_examples=150)
AWKWARD = [
    *"\"'<>&/=[](),;|\t\n\r\0 -+.:#\\eTZ", "", "0", "00", "13", "24", "60", "99", "0000", "9999", "99999", "1e999",
    "9" * 19, "9" * 5000, "nan", "inf", "NULL", "²", "٣", "１２", "İ", "\u2212", "\ufeff", "\u2028", "\U0001f6b2",
    "[" * 2000, "&#0;", "&#xD800;", "&amp;", "<!--", "-->", "<![CDATA[", "->", "PM", "+99:99", "feb",
]  # fmt: skip


@st.composite
def damaged(draw, *sound):
    pieces = re.findall(r"<[^<>]{1,8}>|\w+|\W", draw(st.sampled_from(sound)))
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(pieces)))
        pieces[at : at + draw(st.sampled_from([0, 1, 1, 1, 3, 20]))] = [
            draw(st.sampled_from(AWKWARD + pieces))
        ]
    return "".join(pieces)


def damaged_bytes(*sound):
    """Mostly as UTF-8."""
    encodings = st.sampled_from(["utf-8"] * 10 + ["utf-16", "cp1252"])
    return st.builds(str.encode, damaged(*sound), encodings, st.just("replace"))


def source(name, data):
    return Source(name, lambda: io.BytesIO(data))


EVENTS = """<?xml version="1.0" encoding="utf-8"?><events><!-- run -->
<event time="1.0" type="departure" person="p" link="a" legMode="car"/>
<event time="2" type="PersonEntersVehicle" person="p" vehicle='v'/>
<event time="3" type="entered link" link="b&amp;c" vehicle="v"></event>
<event time="4" type="arrival" person="p" link="b&amp;c"/></events>"""


@fuzz
@given(damaged_bytes(EVENTS))
def test_matsim_events(data):
    """What an XML parser also accepts, it reads alike but for white space."""
    with suppress(WaygraphError, ElementTree.ParseError):
        list(event_legs(source("e.xml", data)))
        rows = scan_events(source("e.xml", data), ["departure", "entered link"], [["link"]])
        found = [link.split() for block in rows for _, link in block]
        events = ElementTree.fromstring(data).iter("event")
        assert found == [
            e.get("link", "").split() for e in events if e.get("type") in ("departure", "entered link")
        ]


@pytest.fixture(scope="module")
def trips():
    table = trips_of(made_up_trips(20)).table
    return table.assign(member=pd.array([True, None] * 10), note=pd.Series([None] * 20, dtype="str"))


@fuzz
@given(
    text=damaged(
        "age >= 65 and not (gender = 'female' or hour between 7 and 9)",
        "started_at < '2019-06-10 08:00+02:00' or ended_at in ['2019-11-03 01:30', '2019-03-10 02:30']",
        '18 <= age < 35.5 and vehicle not in (9001, "x") and member = true or note is not null or note > 3',
    )
)
def test_conditions(trips, text):
    with suppress(WaygraphError):
        assert parse_condition(text).matches(trips).shape == (20,)


STAMPS = damaged(
    "2019-11-03 01:30:00.1234", "2019-06-01T08:15:00+02:00", "6/13/2019 8:15 PM", "1 Feb 19, 24:00 UTC",
    "43617.5", "1559376900", "1559376900123", "9999-12-31 23:59:59", "0001-01-01 00:00:00",
)  # fmt: skip


@fuzz
@given(st.lists(st.tuples(STAMPS, STAMPS), max_size=3), st.sampled_from([None, "dmy"]))
def test_times(rows, order):
    data = pa.table({name: pa.array([row[at] for row in rows], pa.string()) for at, name in enumerate("ab")})
    with suppress(WaygraphError):
        for times in read_times(
            Table("201906.csv", data, range(len(rows)), {"a": "a", "b": "b"}, []), "ab", order
        ):
            earliest, latest = to_utc(times, "America/New_York")
            assert len(earliest) == len(rows)
            assert (earliest <= latest).all()


@fuzz
@given(
    st.lists(
        st.none() | damaged("-74.04", "1,234.5", "1.234,5", "12 345", "007", "'=1e3", '"12.0"'), max_size=4
    )
)
def test_cells(texts):
    column = pa.chunked_array([texts], pa.string())
    values, unreadable = cells.numbers(column)
    assert not (unreadable & np.isfinite(values)).any()
    assert len(cells.labels(column)) == len(cells.attribute_values(column)) == len(values) == len(texts)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzing")


@fuzz
@given(
    data=damaged_bytes(
        "# made up\na,b,c,2.5\nb,c,1\n",
        'id,nodes,weight,mode\n1,1 2 3,2,car\n2,"[4, 5]",1,walk\n',
        'id;nodes;size\n1;["New York", "Boston"];7\n2;a -> b;\n',
        "path_id,node,step,person\n1,a,1,p\n1,b,2,p\n2,c,1,q\n",
        "path_id,node,time\n1,a,2019-06-01 08:00\n1,b,2019-06-01 08:05\n",
    ),
    suffix=st.sampled_from([".csv", ".txt"]),
)
def test_path_layouts(folder, data, suffix):
    with suppress(WaygraphError):
        paths, ledger = read_paths([write(folder, "paths" + suffix, data)])
        assert len(paths) == ledger.stored


@fuzz
@given(at=st.integers(0, 2000), byte=st.integers(0, 255))
def test_parquet(at, byte):
    packed = io.BytesIO()
    pyarrow.parquet.write_table(
        pa.table({"id": ["a", "b"], "nodes": [[1, 2], [3]]}), packed, compression="none"
    )
    data = bytearray(packed.getvalue())
    data[at % len(data)] = byte
    with suppress(WaygraphError):
        table = read_table(source("paths.parquet", bytes(data)), {})
        assert len(table.data.to_pylist()) == len(table.rows)


GPX = """<?xml version="1.0" encoding="utf-8"?><gpx><wpt lat="1" lon="2"/><trk><name>A</name><type>cycling</type><trkseg>
<trkpt lat="50.1" lon="10.1"><time>2019-06-01T08:00:00Z</time></trkpt><trkpt lat="50.2" lon="10.2"/></trkseg>
<trkseg></trkseg></trk><rte><rtept lat="50" lon="10"/></rte></gpx>"""


@fuzz
@given(damaged_bytes(GPX))
def test_gpx(data):
    with suppress(WaygraphError):
        traces = read_gpx(source("a.gpx", data), Reading(), Ledger("trips"))
        assert len(traces.lon) == traces.offsets[-1]
