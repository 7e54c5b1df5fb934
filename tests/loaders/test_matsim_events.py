import gzip
import tracemalloc
from collections import defaultdict
from unittest import mock
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import serve, write

from waygraph import InputError
from waygraph.loaders import matsim_scanner
from waygraph.loaders.matsim_events import DRIVER, STUCK, UNFINISHED, event_legs
from waygraph.loaders.matsim_scanner import scan_events
from waygraph.loaders.sources import existing_file


def xml(*events):
    """Each event is a time, a type and attributes."""
    lines = [
        f'<event time="{time}" type="{kind}" {" ".join(f"{name}={quoteattr(v)}" for name, v in more.items())} />'
        for time, kind, more in events
    ]
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<events version="1.0">\n' + "\n".join(lines) + "\n</events>"
    )


def departs(time, person, link, mode="car"):
    return time, "departure", {"person": person, "link": link, "legMode": mode}


def arrives(time, person, link, kind="arrival"):
    return time, kind, {"person": person, "link": link}


def boards(person, vehicle, kind="PersonEntersVehicle"):
    return 0, kind, {"person": person, "vehicle": vehicle}


def enters(vehicle, *links):
    return [(0, "entered link", {"vehicle": vehicle, "link": link}) for link in links]


DRIVE = [departs(10, "p", "a"), boards("p", "v"), *enters("v", "b", "c"), arrives(90_000.5, "p", "c")]


def legs_of(folder, text, name="events.xml"):
    return list(event_legs(existing_file(write(folder, name, text))))


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("e.xml", bytes),
        ("e.xml.gz", gzip.compress),
        ("e.xml.zst", lambda b: pa.compress(b, "zstd", asbytes=True)),
    ],
)
def test_a_drive_past_midnight_is_read_whole_and_refused_when_cut_off(tmp_path, name, pack):
    packed = pack(xml(*DRIVE).encode())
    [leg] = legs_of(tmp_path, packed, name)
    assert (leg.person, leg.mode, leg.departure, leg.arrival) == ("p", "car", 10, 90_000.5)
    assert (leg.links, leg.teleported, leg.fault) == (["a", "b", "c"], False, None)
    for size in range(len(packed)):
        with pytest.raises(InputError, match="cut off"):
            legs_of(tmp_path, packed[:size], name)


@pytest.mark.parametrize("word", ["Vehicle", "PtVehicle"])
def test_a_passenger_has_the_links_between_boarding_and_alighting(tmp_path, word):
    starts = {"driverId": "d", "vehicleId": "bus", "transitLineId": "7", "transitRouteId": "out"}
    events = [
        (0, "TransitDriverStarts", starts), departs(0, "d", "a"), boards("d", "bus"), departs(1, "p", "b", "pt"),
        *enters("bus", "b"), boards("p", "bus", f"PersonEnters{word}"), *enters("bus", "c"), *enters("other", "x"),
        *enters("bus", "d"), boards("p", "bus", f"PersonLeaves{word}"), *enters("bus", "e"), arrives(5, "p", "d"),
        arrives(6, "d", "e"),
    ]  # fmt: skip
    passenger, driver = legs_of(tmp_path, xml(*events))
    assert (passenger.links, passenger.service, passenger.fault) == (["b", "c", "d"], ("7", "out"), None)
    assert driver.fault == DRIVER


def test_every_departure_becomes_a_leg_however_it_ends(tmp_path):
    events = [
        departs(0, "stuck", "a"), boards("stuck", "v"), *enters("v", "b"), arrives(9, "stuck", "b", "stuckAndAbort"),
        arrives(9, "at home", "b", "stuckAndAbort"), departs(0, "walker", "a", "walk"), arrives(9, "walker", "z"),
        (0, "actend", {"person": "taxi", "actType": "BeforeVrpSchedule"}), departs(0, "taxi", "a"),
        arrives(9, "taxi", "a"), departs(0, "late", "a"), departs(1, "late", "b"),
    ]  # fmt: skip
    legs = legs_of(tmp_path, xml(*events))
    assert [leg.fault for leg in legs] == [STUCK, None, DRIVER, UNFINISHED, UNFINISHED]
    assert (legs[1].links, legs[1].teleported) == (["a", "z"], True)


VALUES = st.text("ab <>&\"'/=é-!;#東", max_size=6)
SPACE = st.sampled_from([" ", "\t", "\r\n  "])


@st.composite
def tags(draw):
    if draw(st.integers(0, 5)) == 0:
        return '<!-- <event type="a" x="hidden"/> -->'
    attributes = draw(st.dictionaries(st.sampled_from(["x", "y", "xy", "other"]), VALUES))
    attributes["type"] = draw(st.sampled_from(["a", "a b", "ab"]))
    text = ""
    for name in draw(st.permutations(list(attributes))):
        mark, entity = draw(st.sampled_from([('"', "&quot;"), ("'", "&#39;")]))
        sign = draw(st.sampled_from(["=", " = "]))
        text += f"{draw(SPACE)}{name}{sign}{mark}{escape(attributes[name], {mark: entity})}{mark}"
    return f"<event{text}{draw(st.sampled_from(['/>', '  />', '></event>']))}{draw(SPACE)}"


@given(st.lists(tags(), max_size=8), st.integers(1, 200), st.sampled_from(["", "\ufeff<!-- note -->\n"]))
def test_the_scanner_agrees_with_an_xml_parser_at_any_block_size(tmp_path_factory, events, block, head):
    file = write(tmp_path_factory.getbasetemp(), "scanned.xml", f"{head}<events>{''.join(events)}</events>\n")
    expected = [
        (event.get("type"), event.get("x", ""), event.get("y", ""))
        for event in ElementTree.parse(file).getroot()
        if event.get("type") != "ab"
    ]
    with mock.patch.object(matsim_scanner, "BLOCK", block):
        blocks = scan_events(existing_file(file), ["a", "a b"], [["x"], ["y"]])
        assert [row for rows in blocks for row in rows] == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('link="b"', 'link="b'), "line 5: this is not a well-formed event"),
        (lambda text: text.replace('link="b"', "link=b"), "line 5: this is not a well-formed event"),
        (lambda text: text.replace('link="b"', 'link="\0"'), "line 5: this is not a well-formed event"),
        (lambda text: text + "\n" + text, "line 9: this is not a well-formed event"),
        (lambda text: text.replace('"b"', f'"{"b" * (3 << 20)}"'), "line 5: a tag is longer than 1 MiB"),
        (lambda text: text.replace('"10"', '"ten"'), "person 'p' has the time 'ten'"),
        (lambda text: text.replace("utf-8", "utf-16").encode("utf-16"), "not UTF-8"),
        (lambda text: text.replace('"p"', '"é"').encode("latin-1"), "not UTF-8"),
        (
            lambda text: text.replace("<events", '<!DOCTYPE events [<!ENTITY a "b">]><events'),
            "XML entity 'a'",
        ),
        (lambda _: "time,type\n", "line 1: this is not XML"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        legs_of(tmp_path, change(xml(*DRIVE)))


def test_no_dtd_is_fetched(tmp_path):
    with serve(lambda _: b"") as (address, asked):
        text = xml(*DRIVE).replace("<events", f'<!DOCTYPE events SYSTEM "{address}/events.dtd"><events')
        assert len(legs_of(tmp_path, text)) == 1
    assert asked == []


def test_memory_does_not_grow_with_the_file(tmp_path):
    head, body = xml(*DRIVE).removesuffix("</events>").split('<events version="1.0">')

    def peak(copies):
        drives = "".join(body.replace('"p"', f'"p{n}"').replace('"v"', f'"v{n}"') for n in range(copies))
        source = existing_file(write(tmp_path, "long.xml", f"{head}<events>{drives}</events>"))
        tracemalloc.start()
        try:
            assert sum(1 for _ in event_legs(source)) == copies
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    legs_of(tmp_path, xml(*DRIVE))
    assert peak(20_000) < 1.1 * peak(5_000)


@pytest.mark.parametrize("run", ["nantes/output", "tiny/equil.output"])
def test_real_car_legs_equal_the_links_that_an_xml_parser_sees_each_car_leave(data, run):
    file, passed, expected = data / f"matsim/{run}_events.xml.gz", defaultdict(list), []
    for event in ElementTree.fromstring(gzip.decompress(file.read_bytes())):
        if event.get("type") in ("left link", "vehicle leaves traffic"):
            passed[event.get("vehicle")].append(event.get("link"))
        if event.get("type") == "vehicle leaves traffic":
            expected.append((event.get("person"), float(event.get("time")), passed.pop(event.get("vehicle"))))
    legs = [
        (leg.person, leg.arrival, leg.links) for leg in event_legs(existing_file(file)) if leg.mode == "car"
    ]
    assert len(legs) > 200
    assert sorted(legs) == sorted(expected)
