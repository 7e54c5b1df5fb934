"""Every layout of GPS file, on a village whose paths can be read off the map."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pyproj
import pytest
from support import VILLAGE, osm_xml, write

from waygraph.loaders import gps
from waygraph.loaders.gps import gps_files, read_gps
from waygraph.loaders.gps_gpx import read_gpx
from waygraph.loaders.gps_traces import Reading
from waygraph.loaders.networks import read_network
from waygraph.loaders.sources import existing_file
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger

START = pd.Timestamp("2023-03-13 08:00:00")
EAST, NORTH, BACK = [1, 2, 3, 4, 5, 6], [1, 2, 3, 13, 23, 33], [6, 5, 4, 3, 2, 1]


@pytest.fixture(scope="module")
def village(tmp_path_factory):
    return read_network(write(tmp_path_factory.mktemp("village"), "village.osm", osm_xml(VILLAGE)))[0]


@pytest.fixture
def load(village):
    def loaded(*files, stop_minutes=5, **reading):
        return read_gps(gps_files(files), village, Reading(**reading), stop_minutes=stop_minutes)

    return loaded


def drive(nodes, start=START, **columns):
    """Four fixes an edge, five seconds apart."""
    nodes, steps = np.array(nodes), np.arange(4 * len(nodes) - 3)
    lon, lat = (
        np.interp(steps / 4, range(len(nodes)), values).round(7)
        for values in (10 + nodes % 10 * 0.0014, 50 + nodes // 10 * 0.0009)
    )
    return pd.DataFrame(
        {**columns, "time": start + pd.to_timedelta(5 * steps, unit="s"), "lon": lon, "lat": lat}
    )


def later(minutes):
    return START + pd.Timedelta(minutes=minutes)


def two_trips():
    return pd.concat([drive(EAST, trip_id="a"), drive(NORTH, trip_id="b")], ignore_index=True)


def csv(folder, table, name="fixes.csv", **options):
    return write(folder, name, table.to_csv(index=False, **options))


def gpx(*tracks):
    def segment(fixes):
        points = (
            f'<trkpt lat="{fix.lat}" lon="{fix.lon}">'
            + (f"<time>{fix.time.isoformat()}Z</time>" if "time" in fixes else "")
            + "</trkpt>"
            for fix in fixes.itertuples()
        )
        return f"<trkseg>{''.join(points)}</trkseg>"

    body = "".join(f"<trk>{head}{''.join(map(segment, segments))}</trk>" for head, *segments in tracks)
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><wpt lat="50" lon="10"/>{body}</gpx>'


def plt(fixes):
    preamble = (
        "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track,0,0,2,8421376\n0\n"
    )
    rows = (f"{fix.lat},{fix.lon},0,300,44998.3,{fix.time:%Y-%m-%d,%H:%M:%S}\n" for fix in fixes.itertuples())
    return (preamble + "".join(rows)).replace("\n", "\r\n")


def polylines(*routes):
    lines = [drive(route)[["lon", "lat"]].to_numpy().tolist() if route else [] for route in routes]
    return pd.DataFrame(
        {"TRIP_ID": range(len(lines)), "TAXI_ID": 7, "TIMESTAMP": 1_400_000_000, "POLYLINE": lines}
    )


def test_a_point_table_in_any_row_order(load, tmp_path):
    table = two_trips().assign(user_id="007", sex="F", age=70, weight=2.5, purpose="work")
    table["speed"] = range(len(table))
    paths, ledger = load(csv(tmp_path, table.sample(frac=1, random_state=0)), tz="Europe/Berlin")
    assert dict(zip(paths.table["id"], paths.sequences(), strict=True)) == {"a": EAST, "b": NORTH}
    assert paths.table.drop(columns="id").iloc[0].to_dict() == {
        "person": "007", "gender": "female", "age": 70, "weight": 2.5, "purpose": "work", "mode": "car",
        "started_at": pd.Timestamp("2023-03-13 07:00:00Z"), "ended_at": pd.Timestamp("2023-03-13 07:01:40Z"),
        "matched_share": 1, "fix_distance": pytest.approx(0, abs=0.05),
    }  # fmt: skip
    assert str(paths.table["started_at"].dtype) == "datetime64[ms, Europe/Berlin]"
    assert (paths.survey, ledger.read, ledger.stored) == (True, 2, 2)


@pytest.mark.parametrize(
    "spell",
    [
        lambda time: time.dt.strftime("%d.%m.%Y %H:%M:%S"),
        lambda time: time.dt.strftime("%Y-%m-%dT%H:%M:%S+00:00"),
        *(lambda time, unit=unit: time.dt.as_unit(unit).astype("int64") for unit in ("s", "ms", "us", "ns")),
        lambda time: (time - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1),
    ],
)
def test_spellings_of_time(load, tmp_path, spell):
    table = two_trips()
    paths, _ = load(csv(tmp_path, table.assign(time=spell(table["time"]))[::-1], sep=";", decimal=","))
    assert paths.sequences() == [NORTH, EAST]
    assert (paths.table["started_at"] == START.tz_localize("UTC")).all()


def test_seconds_from_any_start_order_the_fixes_but_are_no_dates(load, tmp_path):
    table = drive(EAST).assign(time=lambda table: 43_200 + 5 * table.index)
    paths, _ = load(csv(tmp_path, table[::-1]))
    assert paths.sequences() == [EAST]
    assert "started_at" not in paths.table


def test_date_and_time_in_two_columns_and_an_id_that_numbers_the_rows(load, tmp_path):
    table = drive(EAST)
    table = table.assign(id=table.index, date=table["time"].dt.date, time=table["time"].dt.time)
    paths, _ = load(csv(tmp_path, table))
    assert (paths.sequences(), paths.table["id"][0]) == ([EAST], "fixes")
    assert paths.table["started_at"][0] == START.tz_localize("UTC")


def test_a_trip_through_the_hour_that_occurs_twice(load, tmp_path):
    table = drive(EAST, pd.Timestamp("2023-10-29 00:59:00Z"))
    table["time"] = table["time"].dt.tz_convert("Europe/Berlin").dt.tz_localize(None)
    paths, _ = load(csv(tmp_path, table), tz="Europe/Berlin")
    assert paths.sequences() == [EAST]
    assert paths.table["ended_at"][0] == pd.Timestamp("2023-10-29 01:00:40Z")


def test_parquet_in_another_coordinate_system_with_named_columns(load, tmp_path):
    table = two_trips()
    table["lon"], table["lat"] = pyproj.Transformer.from_crs(4326, 25832, always_xy=True).transform(
        table["lon"], table["lat"]
    )
    table.set_axis(["fahrt", "zeit", "ost", "nord"], axis=1).to_parquet(file := tmp_path / "fixes.parquet")
    columns = {"id": "fahrt", "time": "zeit", "lon": "ost", "lat": "nord"}
    assert load(file, crs="EPSG:25832", columns=columns)[0].sequences() == [EAST, NORTH]
    with pytest.raises(InputError, match=r"not in degrees.*--crs"):
        load(file, columns=columns)


def test_recordings_are_cut_at_stops_and_gaps(load, tmp_path):
    waiting = drive([6] * 40, later(1.75))
    waiting[["lon", "lat"]] += np.random.default_rng(0).normal(0, 4e-5, (len(waiting), 2))
    waiting.loc[70, "lat"] += 0.003
    file = csv(tmp_path, pd.concat([drive(EAST), waiting, drive(BACK, later(15)), drive(NORTH, later(60))]))
    paths, ledger = load(file)
    assert paths.sequences() == [EAST, BACK, NORTH]
    assert paths.table["id"].tolist() == ["fixes#1", "fixes#2", "fixes#3"]
    assert paths.table["started_at"].dt.minute.tolist() == [0, 15, 0]
    assert (ledger.read, ledger.notes["cuts at stops and gaps"]) == (3, 2)
    assert load(file, stop_minutes=0)[0].sequences() == [EAST + BACK[1:] + NORTH[1:]]


def test_a_red_light_is_no_stop(load, tmp_path):
    assert load(csv(tmp_path, drive([1, 2, *[3] * 8, 4, 5, 6])))[0].sequences() == [EAST]


def test_stated_modes_and_the_mode_option(load, tmp_path):
    names = ["Taxi", "bike", "subway", "hovercraft"]
    file = csv(tmp_path, pd.concat(drive(EAST, later(2 * n), mode=name) for n, name in enumerate(names)))
    paths, ledger = load(file)
    assert paths.table["mode"].tolist() == ["car", "bicycle"]
    assert ledger.examples["the mode is not known (set it with --mode)"] == [f"{file}, row 65: hovercraft"]
    paths, ledger = load(file, mode="bicycle")
    assert paths.table["started_at"].dt.minute.tolist() == [2, 6]
    assert ledger.dropped == {
        "the mode is not car, bicycle, walk or bus": 1,
        "the file states another mode than --mode": 1,
    }


def test_every_trip_and_bad_fix_is_counted(load, tmp_path):
    good = drive(EAST, id="good")
    good.loc[3, "lon"], good.loc[5, "time"], good.loc[9, ["lon", "lat"]] = np.nan, pd.NaT, 0
    others = (
        drive([1], id="single"),
        drive([2, 2], id="still"),
        drive([501, 503], id="far"),
        drive([31, 21], id="field"),
    )
    paths, ledger = load(csv(tmp_path, pd.concat([good, *others])), tz="UTC")
    assert (paths.sequences(), ledger.read, ledger.stored) == ([EAST], 5, 1)
    assert list(ledger.dropped) == [
        "fewer than two fixes", "outside the network", "it never moves", "it does not follow the roads open to car",
    ]  # fmt: skip
    assert ledger.notes == {
        f"fixes skipped: {why}": 1
        for why in ("no coordinates", "no readable time", "at 0, 0 or off the Earth")
    }


def test_polylines_as_text_and_as_lists(load, tmp_path):
    table = polylines(EAST, [], NORTH)
    table.to_parquet(tmp_path / "taxis.parquet")
    for file in (csv(tmp_path, table), tmp_path / "taxis.parquet"):
        paths, ledger = load(file)
        assert (paths.sequences(), ledger.dropped) == ([EAST, NORTH], {"fewer than two fixes": 1})
        assert paths.table[["id", "person"]].to_numpy().tolist() == [["0", "7"], ["2", "7"]]
        assert paths.table["ended_at"][0].timestamp() == 1_400_000_000 + 20 * 15
    table.loc[1, "POLYLINE"] = "[[10.0],[50.0]]"
    assert load(csv(tmp_path, table))[1].dropped == {"the polyline is not [[lon, lat], ...]": 1}


def test_gpx_tracks_and_segments(load, tmp_path):
    timed = "<name>Ride</name><type>cycling</type>", drive(EAST)[:9], drive(EAST)[9:]
    untimed = "", drive(NORTH).drop(columns="time"), drive(EAST).drop(columns="time")
    paths, ledger = load(write(tmp_path, "day.gpx.gz", gzip.compress(gpx(timed, ("",), untimed).encode())))
    assert paths.sequences() == [EAST, NORTH, EAST]
    assert paths.table["mode"].tolist() == ["bicycle", "car", "car"]
    assert paths.table["started_at"].isna().tolist() == [False, True, True]
    assert (paths.table["name"][0], ledger.notes) == ("Ride", {"waypoints, which belong to no track": 1})


@pytest.mark.parametrize("zipped", [False, True])
def test_geolife_with_labels(load, tmp_path, monkeypatch, zipped):
    monkeypatch.setattr(gps, "_FIXES_AT_ONCE", 1)
    for person, fixes in {
        "010": pd.concat([drive(EAST), drive(BACK, later(2))]),
        "011": drive(NORTH),
    }.items():
        (folder := tmp_path / "Data" / person / "Trajectory").mkdir(parents=True)
        write(folder, "20230313080000.plt", plt(fixes))
    labels = "Start Time\tEnd Time\tTransportation Mode\n2023/03/13 08:00:00\t2023/03/13 08:01:50\twalk\n"
    write(tmp_path / "Data/010", "labels.txt", labels + "2023/03/13 08:02:00\t2023/03/13 08:10:00\tbus\n")
    paths, _ = load(
        tmp_path / (shutil.make_archive(tmp_path / "all", "zip", tmp_path / "Data") if zipped else "Data")
    )
    assert paths.sequences() == [EAST, BACK, NORTH]
    assert paths.table[["person", "mode"]].to_numpy().tolist() == [
        ["010", "walk"],
        ["010", "bus"],
        ["011", "car"],
    ]


def test_netmob(load, tmp_path):
    diary = [
        "KEY,ID,ID_Trip_Days,Date_O,Time_O,Date_D,Time_D,Main_Mode,Weight_Day",
        "k1,10_1,1,2023-03-13,08:00:00,2023-03-13,08:01:40,PRIV_CAR_PASSENGER,9",
        "k2,10_1,2,2023-03-13,08:02:00,2023-03-13,08:04:00,ELECT_SCOOTER,9",
        "k3,10_1,3,2023-03-13,08:02:00,2023-03-13,08:04:00,SUBWAY,9",
        "k4,10_1,4,2023-03-13,18:00:00,2023-03-13,18:30:00,WALKING,9",
        "k5,10_1,NoTrip,,,,,,9", "k6,10_1,No_Trip,,,,,,9", "k7,10_1,NoTraces,,,,,,9",
        "k8,10_2,1,2023-03-13,08:00:00,2023-03-13,08:01:40,BUS,9",
    ]  # fmt: skip
    write(tmp_path, "trips_dataset.csv", "\n".join(diary))
    write(
        tmp_path, "individuals_dataset.csv", "ID,SEX,AGE,WEIGHT_INDIV\n10_1,Woman,67,1200\n10_2,Man,30,800\n"
    )
    fixes = pd.concat([drive(EAST), drive(BACK, later(2))]).set_axis(
        ["LOCAL DATETIME", "LONGITUDE", "LATITUDE"], axis=1
    )
    (tmp_path / "gps_dataset").mkdir()
    csv(
        tmp_path / "gps_dataset",
        fixes.assign(**{"UTC DATETIME": fixes.iloc[:, 0] - pd.Timedelta(hours=1)}),
        "10_1.csv",
    )
    paths, ledger = load(tmp_path)
    assert (paths.sequences(), paths.survey, ledger.read) == ([EAST, BACK], True, 8)
    assert paths.table[["id", "mode", "person", "gender", "age", "weight"]].to_numpy().tolist() == [
        ["k1", "car", "10_1", "female", 67, 1200], ["k2", "bicycle", "10_1", "female", 67, 1200],
    ]  # fmt: skip
    assert paths.table["started_at"][0].isoformat() == "2023-03-13T08:00:00+01:00"
    assert ledger.dropped == {
        "a day without trips": 2, "a day without traces": 1, "the person has no GPS file": 1,
        "the mode is not car, bicycle, walk or bus": 1, "fewer than two fixes": 1,
    }  # fmt: skip
    with pytest.raises(InputError, match="without its gps_dataset folder"):
        load(tmp_path / "trips_dataset.csv")


TEXT = two_trips().to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "content", "reading", "cause"),
    [
        ("a.csv", TEXT.replace("lon,lat", "lat,lon"), {}, "latitude and longitude are swapped"),
        ("a.csv", two_trips().assign(lon=120).to_csv(), {}, r"outside the network.*longitude 120\.000"),
        ("a.csv", TEXT.replace("lon,", "ost,"), {}, "--column lon=HEADER"),
        ("a.csv", TEXT, {"columns": {"id": "tour"}}, "no column 'tour'"),
        ("a.csv", TEXT[:-20], {}, "row 43: the file is cut off"),
        ("a.csv", TEXT[: TEXT.rindex(",") + 1], {}, "row 43: the file is cut off"),
        ("a.csv", polylines(EAST, NORTH).to_csv()[:-30], {}, "cut off"),
        ("a.csv", pd.concat([drive(EAST), drive([501, 506, 501, 506])]).to_csv(), {}, "--column id=HEADER"),
        ("a.csv.gz", gzip.compress(TEXT.encode(), mtime=0)[:-30], {}, "cut off"),
        ("a.csv", "", {}, "is empty"),
        ("a.gpx", gpx(("", drive(EAST)))[:-30], {}, "cut off"),
        ("a.gpx", '<!DOCTYPE gpx [<!ENTITY a "b">]><gpx/>', {}, "entities"),
        ("a.gpx", "<kml/>", {}, "not GPX"),
        ("a.gpx", "<gpx>" + "<a>" * 200, {}, "nests more than 100"),
        ("a.plt", plt(drive(EAST))[:-25], {}, "row 27: the file is cut off"),
        ("a.plt", TEXT, {}, "six opening lines"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_bad_input_names_the_file_and_the_cause(load, tmp_path, name, content, reading, cause):
    with pytest.raises(InputError, match=cause) as raised:
        load(write(tmp_path, name, content), **reading)
    assert name in str(raised.value)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "time,lon,lat,mode\n"),
        ("a.csv", "polyline\n"),
        ("a.gpx", "<gpx/>"),
        ("a.plt", plt(drive(EAST)[:0])),
    ],
)
def test_a_file_without_fixes_does_not_stop_the_others(load, tmp_path, name, content):
    paths, ledger = load(write(tmp_path, name, content), csv(tmp_path, two_trips()))
    assert (paths.sequences(), ledger.notes["files with no fix"]) == ([EAST, NORTH], 1)


def test_real_gpx_files_keep_all_their_points(data):
    files = sorted(data.glob("gpx/*.gpx.gz"))
    counts = [len(read_gpx(existing_file(file), Reading(), Ledger("trips")).lon) for file in files]
    assert counts == [gzip.decompress(file.read_bytes()).count(b"<trkpt") for file in files] != []
