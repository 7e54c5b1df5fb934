"""Trips from the NetMob 2025 folder: a travel diary, its persons, and one GPS file a person."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from waygraph.loaders.cells import number_column
from waygraph.loaders.gps_tables import open_table, require, sound_rows, texts
from waygraph.loaders.gps_times import written_seconds
from waygraph.loaders.gps_traces import OFF_STREET, Reading, Traces, file_stem, mode_class
from waygraph.loaders.sources import Source
from waygraph.loaders.tables import RAGGED, header_key
from waygraph.loaders.times import join_date
from waygraph.model.arrays import Floats, Ints
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger

ZONE = "Europe/Paris"

_TRIPS, _PERSONS, _FOLDER = "trips_dataset", "individuals_dataset", "gps_dataset"
_TRIP_COLUMNS = {
    "id": ("KEY",), "person": ("ID",), "number": ("ID_Trip_Days",), "mode": ("Main_Mode",),
    "date_o": (), "time_o": (), "date_d": (), "time_d": (),
    "purpose": ("Purpose_D",), "day_type": (), "day_weight": ("Weight_Day",),
}  # fmt: skip
_PERSON_COLUMNS = {"person": ("ID",), "gender": ("SEX",), "age": (), "weight": ("WEIGHT_INDIV",)}
_FIX_COLUMNS = {
    "lon": ("LONGITUDE",),
    "lat": ("LATITUDE",),
    "utc": ("UTC DATETIME",),
    "local": ("LOCAL DATETIME",),
}
_REMEDY = "Use the files as NetMob gives them out."


def is_netmob(sources: Sequence[Source]) -> bool:
    """Whether the files include the diary."""
    return any(file_stem(source.name).lower() == _TRIPS for source in sources)


def read_netmob(sources: Sequence[Source], reading: Reading, ledger: Ledger) -> Iterator[Traces]:
    """Each row of the diary is a trip, made of its person's fixes from its start to its end."""
    files = {file_stem(source.name): source for source in sources if _FOLDER in source.name.lower()}
    if not files:
        raise InputError(
            f"The NetMob diary comes without its {_FOLDER} folder. Name the folder that holds both."
        )
    trips, persons = (
        _read_diary(_only(sources, _TRIPS), reading, ledger),
        _read_persons(_only(sources, _PERSONS)),
    )
    ledger.note(f"trips whose person is not in {_PERSONS}", (~trips["person"].isin(persons["person"])).sum())
    trips = _without(trips, ~trips["person"].isin(files), "the person has no GPS file", ledger)
    ledger.note("GPS files with no trip to match", len(files) - trips["person"].nunique())
    for person, own in trips.merge(persons, how="left", on="person").groupby("person", sort=False):
        fixes, clock = _read_fixes(files[str(person)], reading, ledger)
        starts: Ints = np.searchsorted(clock, own.pop("start"))
        yield fixes.cut(starts, np.searchsorted(clock, own.pop("end"), "right"), own.assign(_dated=True))


def _only(sources: Sequence[Source], stem: str) -> Source:
    found = [source for source in sources if file_stem(source.name).lower() == stem]
    if len(found) != 1:
        raise InputError(f"A NetMob folder has one {stem}.csv, and these files have {len(found)}. {_REMEDY}")
    return found[0]


def _read_diary(source: Source, reading: Reading, ledger: Ledger) -> pd.DataFrame:
    """The trips to match. `start` and `end` are seconds on the local clock."""
    table = open_table(source, _TRIP_COLUMNS)[0]
    require(table, "person", "mode", "date_o", "time_o", "date_d", "time_d", remedy=_REMEDY)
    ledger.read += len(table.ragged)
    ledger.drop(RAGGED, len(table.ragged), (f"{table.name}, row {number}" for number, _ in table.ragged))
    kept = [
        field for field in _TRIP_COLUMNS if field in table.headers and field[:5] not in ("date_", "time_")
    ]
    trips = pd.DataFrame({field: texts(table.data[field]) for field in kept})
    trips["_place"] = [table.place(row) for row in range(len(trips))]
    trips["id"] = trips.get("id", trips["person"]).fillna(trips["person"])
    for end, side in (("start", "o"), ("end", "d")):
        stamps = join_date(table, f"date_{side}", f"time_{side}")
        trips[end] = (
            written_seconds(stamps, f"time_{side}", "UTC", reading.date_order)[0] if len(trips) else []
        )
    if "number" in trips:
        day = trips.pop("number").fillna("").map(header_key)
        trips = _without(trips, day == "notrip", "a day without trips", ledger)
        trips = _without(trips, day[trips.index] == "notraces", "a day without traces", ledger)
    trips = _without(trips, ~(trips["start"] <= trips["end"]), "no start time, or no end after it", ledger)
    trips["main_mode"] = trips["mode"]
    trips["mode"] = trips["mode"].fillna("").map(lambda name: mode_class(name) or OFF_STREET)
    return trips


def _read_persons(source: Source) -> pd.DataFrame:
    table = open_table(source, _PERSON_COLUMNS)[0]
    require(table, *_PERSON_COLUMNS, remedy=_REMEDY)
    persons = pd.DataFrame({field: texts(table.data[field]) for field in _PERSON_COLUMNS}).drop_duplicates()
    if len(twice := persons.index[persons["person"].duplicated()]):
        raise InputError(
            f"{table.place(twice[0])}: the person is listed twice, and differently. Remove one row."
        )
    return persons


def _read_fixes(source: Source, reading: Reading, ledger: Ledger) -> tuple[Traces, Floats]:
    """A person's fixes in order, and the local clock at each. Where it is put back, it waits."""
    table, open_end = open_table(source, _FIX_COLUMNS)
    require(table, *_FIX_COLUMNS, remedy=_REMEDY)
    lon, lat = number_column(table, "lon")[0], number_column(table, "lat")[0]
    utc, local = (
        written_seconds(table, field, "UTC", reading.date_order)[0] if len(lon) else lon
        for field in ("utc", "local")
    )
    faults = {"no coordinates": np.isnan(lon + lat), "no readable time": np.isnan(utc + local)}
    rows = np.flatnonzero(sound_rows(table, open_end, faults, ledger))
    rows = rows[np.argsort(utc[rows], kind="stable")]
    whole = np.array([0, len(rows)]), pd.DataFrame(index=[0])
    return Traces(source.name, lon[rows], lat[rows], utc[rows], *whole, whole=True), np.maximum.accumulate(
        local[rows]
    )


def _without(trips: pd.DataFrame, faulty: "pd.Series[bool]", reason: str, ledger: Ledger) -> pd.DataFrame:
    ledger.read += int(faulty.sum())
    ledger.drop(reason, int(faulty.sum()), trips["_place"][faulty])
    return trips[~faulty]
