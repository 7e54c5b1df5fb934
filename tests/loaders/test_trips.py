import io
import json
import zipfile
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import made_up_trips, write

from waygraph import InputError
from waygraph.exporting import trip_table
from waygraph.loaders import trip_batches
from waygraph.loaders.trip_appending import append_trips
from waygraph.loaders.trips import read_trips

ZONE = "America/New_York"
CLEAN = made_up_trips(40)
SHORT = "start time,end time,start station id,end station id"


def read(folder, text, name="trips.csv", **options):
    return read_trips([write(folder, name, text)], **{"tz": ZONE} | options)


def flat(trips):
    return trip_table(trips).sort_index(axis=1).to_csv(index=False)


def with_dates(spelling):
    return CLEAN.to_csv(index=False, date_format=spelling)


def utc(times):
    return times.dt.tz_convert("UTC").dt.strftime("%H:%M").tolist()


def test_a_clean_file_keeps_its_values(tmp_path):
    table = trip_table(read(tmp_path, CLEAN.to_csv(index=False)).trips)
    assert table["started_at"].tolist() == CLEAN["starttime"].dt.tz_localize(ZONE).tolist()
    assert table["end_station_id"].tolist() == CLEAN["end station id"].astype(str).tolist()
    assert table["start_lat"].tolist() == CLEAN["start station latitude"].tolist()
    assert table["age"].tolist() == (2019 - CLEAN["birth year"]).tolist()
    assert table["gender"].tolist() == CLEAN["gender"].map({1: "male", 2: "female"}).tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
        "\ufeff" + CLEAN.to_csv(index=False, sep="\t", lineterminator="\r"),
        "Trips of June\nExported: today\n\n"
        + CLEAN.rename(columns=str.upper).to_csv(index=False)
        + ",,,\n\n  \n",
        CLEAN.iloc[:, ::-1].assign(remark="x").to_csv(quoting=1),
        CLEAN.to_csv(index=False).replace(",", ", ").replace("\n", ",\n"),
        CLEAN.astype(
            {"start station id": float, "bikeid": float, "gender": float, "birth year": float}
        ).to_csv(index=False),
        CLEAN.assign(usertype=CLEAN["usertype"].str.upper()).to_csv(index=False),
        with_dates("%d/%m/%Y %H:%M:%S"),
        with_dates("%m/%d/%y %I:%M:%S %p"),
        with_dates("%d.%m.%Y %H:%M:%S"),
        with_dates("%d %b %Y %H:%M:%S"),
        with_dates("%Y/%m/%d %H:%M:%S.000"),
        with_dates("%Y-%m-%dT%H:%M:%S-04:00"),
        CLEAN.assign(
            **{
                name: (CLEAN[name] - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
                for name in ("starttime", "stoptime")
            }
        ).to_csv(index=False),
        CLEAN.assign(**{name: CLEAN[name].map("{:,}".format) for name in ("bikeid", "tripduration")}).to_csv(
            index=False
        ),
        CLEAN.drop(columns="stoptime").to_csv(index=False),
        CLEAN.assign(tripduration=CLEAN["tripduration"] // 60).to_csv(index=False),
    ],
    ids=lambda text: text[-60:],
)
def test_a_file_saved_another_way_gives_the_same_trips(tmp_path, text):
    load = read(tmp_path, text)
    assert flat(load.trips) == flat(read(tmp_path, CLEAN.to_csv(index=False)).trips)
    assert (load.ledger.read, load.ledger.dropped) == (40, {})


def test_mixed_layouts_in_folders_and_zips(tmp_path):
    inner = io.BytesIO()
    with zipfile.ZipFile(inner, "w") as archive:
        archive.writestr("june.csv", CLEAN.to_csv(index=False))
    with zipfile.ZipFile(tmp_path / "year.zip", "w") as archive:
        archive.writestr("2019/june.zip", inner.getvalue())
        archive.writestr("README.txt", "not trips")
    write(tmp_path, "empty.csv", "started_at,ended_at,start_station_id,end_station_id\n")
    write(
        tmp_path, "new.csv",
        "ride_id,started_at,ended_at,start_station_name,start_station_id,end_station_id,start_lat,start_lng,end_lat,end_lng\n"
        "A,2021-03-01 08:00:00,2021-03-01 08:10:00,Pier,5379.10,5379.1,50.1,10.1,50.2,10.2\n"
        "B,2021-03-01 09:00:00,2021-03-01 09:10:00,Dock 1,,,50.5,10.5,50.6,10.6\n",
    )  # fmt: skip
    trips = read_trips([tmp_path], tz="america/new_york").trips
    new = trip_table(trips).dropna(subset="id")
    assert (len(trips), trips.zone) == (42, ZONE)
    assert new[["start_station_id", "end_station_id", "start_lat", "end_lat"]].to_csv(
        index=False, header=False
    ).split() == [
        "5379.10,5379.1,50.1,50.2",
        "101,,50.5,50.6",
    ]
    assert trips.stations.loc["101", "lat"] == 50


def test_every_row_is_stored_or_counted_and_can_be_listed(tmp_path):
    good = "2020-01-01 08:00:00,2020-01-01 08:10:00,1,2"
    rows = [
        good,
        "soon,2020-01-01 08:10:00,1,2",
        "",
        "2020-01-01 08:00:00,2020-01-01 07:00:00,1,2",
        good,
        good[:-3] + ",",
        good[:25],
    ]
    load = read(tmp_path, "\n".join([SHORT, *rows]))
    assert (load.ledger.read, load.ledger.stored, len(load.trips)) == (6, 1, 1)
    assert load.rejects()[["row", "reason", "cells"]].to_numpy().tolist() == [
        [3, "the start or end time is blank or cannot be read", rows[1]],
        [5, "the trip ends before it starts", rows[3]],
        [6, "repeats an earlier row", good],
        [7, "no station or coordinates at either end", rows[5]],
        [8, "the row has more or fewer cells than the header", rows[6]],
    ]


def test_two_who_ride_together_are_no_repeat(tmp_path):
    ride = "2020-01-01 08:00,2020-01-01 08:10,1,2"
    assert len(read(tmp_path, f"{SHORT},metres\n{ride},900\n{ride},910\n{ride},900\n").trips) == 2


def test_implausible_ages_are_unknown(tmp_path):
    riders = ["1969,0", "1969,2", "1919,1", "1920,1", "\\N,0", "2030,1"]
    text = "\n".join(
        f"2020-01-0{day + 1} 08:00,2020-01-0{day + 1} 08:10,1,2,{rider}" for day, rider in enumerate(riders)
    )
    ages = read(tmp_path, f"{SHORT},birth year,gender\n{text}").trips.table["age"]
    assert ages.fillna(-1).tolist() == [-1, 51, -1, 100, -1, -1]


def test_clock_changes(tmp_path):
    text = f"""{SHORT},bike id
2020-03-08 01:55,2020-03-08 03:05,1,2,spring
2020-11-01 01:50,2020-11-01 01:10,1,2,autumn
2020-11-01 01:20,2020-11-01 01:30,2,3,autumn
2020-11-01 01:20,2020-11-01 01:30,3,1,early
2020-11-01 01:50,2020-11-01 01:10,1,2,early
"""
    table = read(tmp_path, text).trips.table
    assert table["duration"].tolist() == [600, 1200, 600, 600, 1200]
    assert utc(table["started_at"]) == ["06:55", "05:50", "06:20", "05:20", "05:50"]


@given(
    st.lists(st.tuples(st.integers(0, 86_400), st.integers(1, 20_000)), min_size=1, max_size=5, unique=True),
    st.sampled_from(["2021-03-27 18:00", "2021-10-30 18:00"]),
)
def test_durations_survive_any_clock_change(tmp_path_factory, rides, eve):
    offsets, seconds = np.array(rides).T
    start = pd.Timestamp(eve, tz="Europe/Oslo") + pd.to_timedelta(offsets // 2, unit="s")
    times = {"start": start, "end": start + pd.to_timedelta(seconds, unit="s")}
    file = pd.DataFrame({name: time.tz_localize(None) for name, time in times.items()}).assign(
        duration=seconds, origin="a", destination=offsets
    )
    table = read(tmp_path_factory.mktemp("clock"), file.to_csv(index=False), tz="Europe/Oslo").trips.table
    assert (table["ended_at"] - table["started_at"]).dt.total_seconds().tolist() == seconds.tolist()


@pytest.mark.parametrize(
    ("name", "second", "options", "month"),
    [
        ("a.csv", "13/02/2020 08:00,13/02/2020 08:10", {"date_order": "mdy"}, 2),
        ("a.csv", "01/02/2020 23:55,01/03/2020 00:05", {}, 1),
        ("202002-trips.csv", "03/02/2020 08:00,03/02/2020 08:10", {}, 2),
        ("a.csv", "03/02/2020 08:00,03/02/2020 08:10", {"date_order": "dmy"}, 2),
    ],
)
def test_day_and_month_order_is_settled(tmp_path, name, second, options, month):
    text = f"{SHORT}\n01/02/2020 08:00,01/02/2020 08:10,1,2\n{second},1,2\n"
    assert read(tmp_path, text, name, **options).trips.table["started_at"][0].month == month


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            f"{SHORT}\n01/02/2020 08:00,01/02/2020 08:10,1,2\n",
            "whether 01/02/2020 has the day or the month first.*--date-order",
        ),
        (f"{SHORT}\n13/02/2020 08:00,02/13/2020 08:10,1,2\n", "both day-first"),
        (f"{SHORT}\n06:17.5,21:50.0,1,2\n", "row 2, column 'start time'.*Excel destroyed"),
        (f"{SHORT}\n2020-01-01,2020-01-01,1,2\n", "not a date with a time of day"),
        (
            f"{SHORT},start lat,start lng\n2020-01-01 08:00,2020-01-01 08:10,1,2,40.7,(74.0)\n",
            "row 2, column 'start lng'",
        ),
        ("begin,finish,from,to\n1,2,3,4\n", "--column started_at=HEADER"),
        (f"{SHORT},Start Time\n", "two columns"),
    ],
)
def test_bad_files_are_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"trips.csv.*{cause}"):
        read(tmp_path, text)


def test_columns_can_be_named(tmp_path):
    text = "Beginn,Ende,Von,Nach,Tarif\n2020-01-01 08:00,2020-01-01 08:10,Markt,Dom,Abo\n"
    columns = {
        "started_at": "Beginn",
        "ended_at": "Ende",
        "start_station": "Von",
        "end_station": "Nach",
        "plan": "Tarif",
    }
    row = read(tmp_path, text, columns=columns).trips.table.iloc[0]
    assert (row["duration"], row["end_station"], row["plan"]) == (600, "Dom", "Abo")
    with pytest.raises(InputError, match="No file has the column 'Rad'"):
        read(tmp_path, text, columns=columns | {"vehicle": "Rad"})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("stations.csv", "Last updated:,today,,\nID,Name,x,y\n9,Quay,24.9,60.1\n"),
        (
            "station_information.json",
            json.dumps(
                {
                    "data": {
                        "stations": [
                            {
                                "station_id": "a-b",
                                "short_name": "009",
                                "name": [{"text": "Quay"}],
                                "lon": 24.9,
                                "lat": 60.1,
                            }
                        ]
                    }
                }
            ),
        ),
    ],
)
def test_stations_come_from_a_list(tmp_path, name, text):
    load = read(
        tmp_path,
        f"{SHORT}\n2020-01-01 08:00,2020-01-01 08:10,009,010\n",
        stations=write(tmp_path, name, text),
    )
    assert load.trips.stations.loc["009"].tolist() == ["Quay", 24.9, 60.1]
    assert load.ledger.examples == {
        "stations with no coordinates": ["010"],
        "files read as lists of stations": [str(tmp_path / name)],
    }


def test_a_station_list_among_the_trips_is_used(tmp_path):
    stations = write(tmp_path, "stations.csv", "id,name,latitude,longitude\n1,Quay,60.1,24.9\n")
    with pytest.raises(InputError, match="lists stations, not trips"):
        read_trips([stations], tz=ZONE)
    write(tmp_path, "trips.csv", f"{SHORT}\n2020-01-01 08:00,2020-01-01 08:10,1,2\n")
    assert read_trips([tmp_path], tz=ZONE).trips.stations.loc["1", "lat"] == 60.1


def test_appending_doubles_no_trip_and_moves_none(tmp_path):
    moved = CLEAN.copy()
    moved.loc[30:, "start station latitude"] += 0.001
    old = read(tmp_path, moved[:30].to_csv(index=False)).parts
    resaved = read(tmp_path, moved[20:30].to_csv(index=False, date_format="%Y-%m-%d %H:%M")).parts
    assert append_trips(old, resaved)[1] == 10
    both, known = append_trips(old, read(tmp_path, moved[25:].to_csv(index=False)).parts)
    assert known == 5
    assert flat(both.joined()) == flat(read(tmp_path, moved.to_csv(index=False)).trips)


@pytest.mark.parametrize(
    ("name", "stations", "columns", "spelling"),
    [
        (
            "citibike_jc_202102_new_layout.csv.zip",
            None,
            ("started_at", "end_station_id", "end_lat"),
            "ISO8601",
        ),
        (
            "citibike_jc_202102_old_layout.csv.zip",
            None,
            ("starttime", "end station id", "end station latitude"),
            "ISO8601",
        ),
        ("citibike_jc_202408.csv", None, ("started_at", "end_station_id", "end_lat"), "ISO8601"),
        (
            "citibike_jc_201801_extra_column.csv",
            None,
            ("starttime", "end station id", "end station latitude"),
            "ISO8601",
        ),
        (
            "citibike_nyc_201509.csv",
            None,
            ("starttime", "end station id", "end station latitude"),
            "%m/%d/%Y %H:%M:%S",
        ),
        (
            "citibike_nyc_201510.csv",
            None,
            ("starttime", "end station id", "end station latitude"),
            "%m/%d/%Y %H:%M:%S",
        ),
        (
            "citibike_excel_2digit_year.csv",
            None,
            ("starttime", "end station id", "end station latitude"),
            "%m/%d/%y %H:%M",
        ),
        (
            "divvy_2016_trips.csv",
            "divvy_2016_stations.csv",
            ("starttime", "to_station_id", None),
            "%m/%d/%Y %H:%M:%S",
        ),
        ("divvy_202004.csv", None, ("started_at", "end_station_id", "end_lat"), "ISO8601"),
        (
            "hubway_201604.csv",
            "bluebikes_stations_2023.csv",
            ("starttime", "end station id", "end station latitude"),
            "ISO8601",
        ),
        ("london_201601.csv", None, ("Start Date", "EndStation Id", None), "%d/%m/%Y %H:%M"),
        (
            "helsinki_202105_trips.csv",
            "helsinki_stations.csv",
            ("Departure", "Return station id", None),
            "ISO8601",
        ),
        (
            "ecobici_201002.csv",
            "ecobici_stations.csv",
            ("Fecha_Retiro Hora_Retiro", "Ciclo_Estacion_Arribo", None),
            "ISO8601",
        ),
    ],
)
def test_real_layouts_agree_with_plain_pandas(data, name, stations, columns, spelling):
    file = data / "trip-layouts" / name
    load = read_trips([file], tz=ZONE, stations=stations and file.with_name(stations))
    if name.endswith(".zip"):
        with zipfile.ZipFile(file) as archive:
            file = io.BytesIO(archive.read(archive.namelist()[0]))
    raw = pd.read_csv(file, dtype=str)
    assert load.ledger.read == len(raw)
    assert set(load.ledger.dropped) <= {"the trip ends before it starts"}
    raw, table = raw.drop(load.rejects()["row"] - 2), trip_table(load.trips)
    start, station, latitude = columns
    written = raw[start] if start in raw else raw[start.split()].agg(" ".join, axis=1)
    assert (
        table["started_at"].dt.tz_localize(None).tolist()
        == pd.to_datetime(written, format=spelling).dt.floor("ms").tolist()
    )
    assert table["end_station_id"].astype("str").fillna("").tolist() == raw[station].fillna("").tolist()
    if latitude:
        np.testing.assert_allclose(table["end_lat"], raw[latitude].astype(float), atol=1e-7)


@pytest.mark.parametrize(
    ("trips", "stations", "key", "latitude"),
    [
        ("divvy_2016_trips.csv", "divvy_2016_stations.csv", "id", "latitude"),
        ("helsinki_202105_trips.csv", "helsinki_stations.csv", "ID", "y"),
        ("ecobici_201002.csv", "ecobici_stations.csv", "id", "lat"),
    ],
)
def test_real_station_tables_place_the_trips(data, trips, stations, key, latitude):
    folder = data / "trip-layouts"
    found = read_trips([folder / trips], tz="UTC", stations=folder / stations).trips.stations["lat"]
    expected = pd.read_csv(folder / stations).set_index(key)[latitude].reindex(found.index.astype(int))
    assert found.notna().any()
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_real_gbfs_is_matched_by_short_name(data, tmp_path):
    feed = data / "trip-layouts/gbfs_citibike_station_information.json"
    first, second = json.loads(feed.read_text())["data"]["stations"][:2]
    text = f"{SHORT}\n2021-01-01 08:00,2021-01-01 08:10,{first['short_name']},{second['short_name']}\n"
    assert (
        read(tmp_path, text, stations=feed).trips.stations.loc[second["short_name"], "name"] == second["name"]
    )


def test_real_files_with_no_trips_or_no_dates(data):
    assert len(read_trips([data / "trip-layouts/oslo_202001_header_only.csv"], tz="Europe/Oslo").trips) == 0
    with pytest.raises(InputError, match="Excel destroyed the dates"):
        read_trips([data / "trip-layouts/citibike_excel_dates_destroyed.csv"], tz=ZONE)


@st.composite
def files_of_rides(draw):
    """Few bikes and docks around the end of summer time, with repeats, faults, moved docks and two layouts."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    rides = made_up_trips(60, bikes=3, stations=3, seed=rng.integers(1000))
    minutes = np.where(rng.random(60) < 0.3, rng.integers(0, 50, 60), rng.integers(-9000, 9000, 60))
    rides["starttime"] = pd.Timestamp("2019-11-03 01:00") + pd.to_timedelta(minutes, unit="min")
    rides["stoptime"] = rides["starttime"] + pd.to_timedelta(rng.choice([-2, 4, 6, 9], 60), unit="min")
    rides["start station latitude"] += rng.choice([0, 0.001], 60)
    rides["end station id"] = rides["end station id"].astype(str).mask(rng.random(60) < 0.2)
    rides["birth year"] = rng.choice([1900, 1950, 1990], 60)
    rides["fare"] = rng.choice(
        ["1", "2", "3", draw(st.sampled_from(["4", "4.5", "free"]))], 60, p=[0.33, 0.32, 0.3, 0.05]
    )
    lacking = [[], [], draw(st.sampled_from([[], ["bikeid"], ["birth year", "gender", "fare"]]))]
    return [
        rides.sample(30, replace=True, random_state=rng).drop(columns=["tripduration", *names])
        for names in lacking
    ]


@settings(max_examples=10)
@given(files_of_rides())
def test_a_load_in_parts_equals_one_in_one_piece(tmp_path_factory, tables):
    folder = tmp_path_factory.mktemp("parts")
    for number, table in enumerate(tables):
        write(folder, f"{number}.csv", table.to_csv(index=False))
    whole = read_trips([folder], tz=ZONE, columns={"fare": "fare"})
    with mock.patch.object(trip_batches, "BATCH_BYTES", 0):
        cut = read_trips([folder], tz=ZONE, columns={"fare": "fare"})
    assert (len(list(whole.parts)), len(list(cut.parts))) == (1, 3)
    assert flat(cut.trips) == flat(whole.trips)
    assert cut.ledger == whole.ledger
    assert cut.rejects().equals(whole.rejects())
    # One that ends "before" its start in the hour that occurs twice has ended in the second such hour.
    rows = pd.concat(tables).query(
        "stoptime > starttime or '2019-11-03 01:00' <= stoptime < starttime < '2019-11-03 02:00'"
    )
    assert len(cut.trips) == len(rows.drop_duplicates())


def test_a_bike_is_followed_across_files_into_the_hour_that_occurs_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(trip_batches, "BATCH_BYTES", 0)
    rides = {
        "a": ["2020-10-01 08:00,2020-10-01 08:10,5,6", "2020-10-20 08:00,2020-10-20 08:10,6,1"],
        "b": ["2020-11-01 01:20,2020-11-01 01:30,2,3"],
        "c": ["2020-11-01 01:40,2020-11-01 01:50,1,2", "2020-11-20 08:00,2020-11-20 08:10,3,4"],
    }
    for name, rows in rides.items():
        write(tmp_path, f"{name}.csv", f"{SHORT},bike id\n" + "".join(f"{row},7\n" for row in rows))
    trips = read_trips([tmp_path], tz=ZONE).trips
    assert trips.station_paths().sequences() == [list("561234")]


def test_a_dock_keeps_its_usual_place_among_countless_others(tmp_path, monkeypatch):
    monkeypatch.setattr(trip_batches, "BATCH_BYTES", 0)
    monkeypatch.setattr("waygraph.loaders.stations._STOPS_WAITING", 0)
    rides = made_up_trips(900, stations=1)
    rides.loc[rides.index % 10 > 0, "start station latitude"] += np.arange(1, 811) / 1e6
    for number in range(3):
        write(tmp_path, f"{number}.csv", rides[300 * number :][:300].to_csv(index=False))
    trips = read_trips([tmp_path], tz=ZONE).trips
    assert trips.stations.loc["100"].tolist() == ["Dock 0", 10, 50]
    np.testing.assert_allclose(
        trip_table(trips)["start_lat"], rides["start station latitude"], rtol=0, atol=1e-7
    )


@pytest.mark.parametrize(("stored", "added", "both"), [("1", "2.5", [1, 2.5]), ("free", "2", ["free", "2"])])
def test_appending_widens_an_attribute(tmp_path, stored, added, both):
    old, new = (
        read(
            tmp_path, CLEAN[row : row + 1].assign(fare=fare).to_csv(index=False), columns={"fare": "fare"}
        ).parts
        for row, fare in enumerate([stored, added])
    )
    tables = list(append_trips(old, new)[0].tables())
    assert [table["fare"].item() for table in tables] == both
    assert len({table["fare"].dtype.kind for table in tables}) == 1
