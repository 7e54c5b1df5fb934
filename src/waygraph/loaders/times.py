"""Dates and times as operators and spreadsheets write them."""

import calendar
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from waygraph.loaders.cells import distinct, tidy
from waygraph.loaders.tables import Table
from waygraph.model.arrays import Ints
from waygraph.model.errors import InputError
from waygraph.model.trips import NO_TIME

DateOrder = Literal["dmy", "mdy"]

_DAY = 86_400_000
_FIRST, _LAST = np.array(["1700", "9999"], "datetime64[ms]").view(np.int64)
_STAMP = (
    r'(?i)^[\s"]*(?P<date>\S.*?)[T\s,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?'
    r'\s*(?P<half>[AP]M)?\s*(?P<offset>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?[\s"]*$'
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SPREADSHEET_EPOCH_DAYS = 25_569


@dataclass(frozen=True)
class Times:
    """Milliseconds since 1970: in UTC where `utc` is set, else as the local clock read."""

    milliseconds: Ints
    utc: np.ndarray


def time_zone(name: str) -> str:
    """The proper spelling of an IANA time zone."""
    zones = {zone.lower(): zone for zone in available_timezones() if zone not in ("localtime", "Factory")}
    if name.lower() not in zones:
        raise InputError(f"There is no time zone {name!r}. Give a name such as America/New_York or UTC.")
    return zones[name.lower()]


def read_times(table: Table, fields: Sequence[str], order: DateOrder | None = None) -> list[Times]:
    """Parse the time columns of one file. Whether the day or the month comes first is settled for all at once."""
    columns = [table.data[field] for field in fields]
    try:
        return [_from_iso(column) for column in columns]
    except pa.ArrowInvalid:
        pass
    texts = [column.cast(pa.string()).combine_chunks() for column in columns]
    stamps = [pc.extract_regex(text, _STAMP) for text in texts]
    dates = [distinct(pc.struct_field(stamp, "date")) for stamp in stamps]
    written = {date for _, column in dates for date in column.drop_null().to_pylist()}
    days = _settle_days(table.name, sorted(written), _overnight(dates), order)
    result = []
    for field, text, stamp, (codes, column) in zip(fields, texts, stamps, dates, strict=True):
        day = np.array([days.get(date, np.nan) for date in column.to_pylist()], np.float64)[codes]
        times = _from_parts(day, stamp) if stamp.null_count < len(stamp) else _from_numbers(tidy(text))
        _refuse_unreadable(table, field, text, times)
        result.append(times)
    return result


def join_date(table: Table, date: str, time: str) -> Table:
    """The table with each row's date put before its time of day, unless the times have their own dates."""
    days, clocks = (table.data[field].cast(pa.string()) for field in (date, time))
    if not pc.any(pc.match_substring_regex(clocks, r"^\s*\d\d?:\d\d")).as_py():
        return table
    days = pc.replace_substring_regex(days, r"[T ]\d\d?:\d\d.*$", "")
    stamps = pc.utf8_trim_whitespace(pc.binary_join_element_wise(days, clocks, " "))
    data = table.data.set_column(table.data.column_names.index(time), time, stamps)
    headers = table.headers | {time: f"{table.headers[date]} and {table.headers[time]}"}
    return replace(table, data=data, headers=headers)


def to_utc(times: Times, zone: str) -> tuple[Ints, Ints]:
    """The earliest and the latest instant that each time can mean. They differ when the clocks go back.

    A time in the hour that the clocks skip is read with the offset from before the change.
    """
    quarter, within = np.divmod(times.milliseconds, 900_000)
    codes, quarters = pd.factorize(np.where(times.milliseconds == NO_TIME, 0, quarter))
    clock = pd.DatetimeIndex((quarters * 900_000).astype("datetime64[ms]"))
    readings = []
    for summer in (True, False):
        ambiguous = np.full(len(clock), summer)
        instants = clock.tz_localize(ZoneInfo(zone), ambiguous, pd.Timedelta(hours=1)).as_unit("ms").asi8
        as_given = times.utc | (times.milliseconds == NO_TIME)
        readings.append(np.where(as_given, times.milliseconds, instants[codes] + within))
    return np.minimum(*readings), np.maximum(*readings)


def _from_iso(column: pa.ChunkedArray) -> Times:
    utc = pa.types.is_timestamp(column.type) and column.type.tz is not None
    if not pa.types.is_timestamp(column.type):
        column = column.cast(pa.string())
        if (pc.min(pc.binary_length(column)).as_py() or 0) < len("2020-01-31 08:15"):
            raise pa.ArrowInvalid("a time of day is missing")
        column = column.cast(pa.timestamp("us"))
    milliseconds = column.cast(pa.timestamp("ms", column.type.tz), safe=False).cast(pa.int64())
    return Times(_within_reach(milliseconds.fill_null(NO_TIME).to_numpy()), np.full(len(column), utc))


def _from_parts(day: np.ndarray, stamps: pa.StructArray) -> Times:
    def part(name: str, value: Callable[[str], float]) -> np.ndarray:
        encoded = pc.struct_field(stamps, name).fill_null("").dictionary_encode()
        values = [value(text) if text else np.nan for text in encoded.dictionary.to_pylist()]
        return np.asarray(np.take(values, encoded.indices), np.float64)

    hour, minute, second = part("hour", int), part("minute", int), np.nan_to_num(part("second", int))
    half, offset = part("half", lambda text: 12 * (text.upper() == "PM")), part("offset", _offset_minutes)
    valid = (hour <= np.where(np.isnan(half), 24, 12)) & (minute < 60) & (second <= 60)
    hour = np.where(np.isnan(half), hour, hour % 12 + half)
    seconds = (hour * 60 + minute - np.nan_to_num(offset)) * 60 + second
    fraction = np.nan_to_num(part("fraction", lambda text: int(text[:3].ljust(3, "0"))))
    return Times(_whole(np.where(valid, day * _DAY + seconds * 1000 + fraction, np.nan)), ~np.isnan(offset))


def _from_numbers(texts: pa.Array) -> Times:
    """Spreadsheet serial days (five digits) or Unix seconds (ten) or milliseconds (thirteen)."""
    shaped = pc.match_substring_regex(texts, r"^(\d{5}|\d{10}|\d{13})([.,]\d+)?$")
    numeric = pc.replace_substring(pc.if_else(shaped, texts, None), ",", ".")
    value = numeric.cast(pa.float64()).to_numpy(zero_copy_only=False)
    serial = value < 1e5
    if not (value[serial] % 1).any():  # whole days have lost their time of day
        value = np.where(serial, np.nan, value)
    unix = np.where(value < 1e10, value * 1000, value)
    return Times(
        _whole(np.where(serial, np.round((value - _SPREADSHEET_EPOCH_DAYS) * 86_400) * 1000, unix)), ~serial
    )


def _whole(milliseconds: np.ndarray) -> Ints:
    known = np.nan_to_num(milliseconds).round().astype(np.int64)
    return np.where(np.isnan(milliseconds), NO_TIME, _within_reach(known))


def _within_reach(milliseconds: Ints) -> Ints:
    """Databases write the years 1 and 9999 for no time, and time zones cannot be applied to them."""
    return np.where((milliseconds >= _FIRST) & (milliseconds < _LAST), milliseconds, NO_TIME)


def _offset_minutes(text: str) -> int:
    digits = text[1:].replace(":", "") if text[0] in "+-" else "00"
    return (int(digits[:2]) * 60 + int(digits[2:] or 0)) * (-1 if text[0] == "-" else 1)


def _day_number(date: str, order: DateOrder) -> int | None:
    """Days since 1970 of a written date, or None if it is no date in this order."""
    if re.fullmatch(r"\d{5}", date):
        return int(date) - _SPREADSHEET_EPOCH_DAYS
    words = re.findall(r"[^\W\d]+|\d+", date.lower())
    named = [_MONTHS.index(word[:3]) + 1 for word in words if word[:3] in _MONTHS]
    digits = [word for word in words if word.isdecimal() and len(word) <= 4]
    if len(named) > 1 or len(named) + len(digits) != 3:
        return None
    year, *rest = map(int, digits if len(digits[0]) == 4 else [digits[-1], *digits[:-1]])
    month, day = [*named, *rest] if named or len(digits[0]) == 4 or order == "mdy" else rest[::-1]
    year += 0 if year >= 100 else 2000 if year < 70 else 1900
    if not (year >= 1900 and 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]):
        return None
    return calendar.timegm((year, month, day, 0, 0, 0)) // 86_400


def _overnight(dates: list[tuple[Ints, pa.Array]]) -> list[tuple[str, str]]:
    """The distinct pairs of unequal dates that a row has in its first and its last column."""
    (first, first_texts), (last, last_texts) = dates[0], dates[-1]
    pairs = np.divmod(pd.unique(first.astype(np.int64) * len(last_texts) + last), len(last_texts))
    written = zip(first_texts.take(pairs[0]).to_pylist(), last_texts.take(pairs[1]).to_pylist(), strict=True)
    return [(start, end) for start, end in written if start and end and start != end]


def _settle_days(
    name: str, dates: list[str], overnight: list[tuple[str, str]], order: DateOrder | None
) -> dict[str, int]:
    """Read the dates day first or month first. The first of these that tells the two apart decides:

    1. some date exists in only one order;
    2. `order`;
    3. in only one order, some row runs past midnight into the next day;
    4. in only one order, all dates lie in the month that the file's name gives.
    """
    readings = {
        way: {date: day for date in dates if (day := _day_number(date, way)) is not None}
        for way in ("dmy", "mdy")
    }
    dmy, mdy = readings["dmy"], readings["mdy"]
    only_dmy, only_mdy = sorted(dmy.keys() - mdy.keys()), sorted(mdy.keys() - dmy.keys())
    if only_dmy and only_mdy:
        raise InputError(
            f"{name} has both day-first ({only_dmy[0]}) and month-first ({only_mdy[0]}) dates, as a spreadsheet "
            "leaves them when it misreads a file. Use the original download."
        )
    if dmy == mdy or only_dmy or only_mdy:
        return dmy if only_dmy else mdy
    if order:
        return readings[order]
    spans = [(start, end) for start, end in overnight if start in dmy and end in dmy]
    fitting = [days for days in (dmy, mdy) if any(days[end] - days[start] == 1 for start, end in spans)]
    if len(fitting) == 1:
        return fitting[0]
    if month := re.search(r"(?<!\d)(20\d\d)[-_]?(0[1-9]|1[0-2])(?!\d)", PurePath(name).name):
        first = calendar.timegm((int(month[1]), int(month[2]), 1, 0, 0, 0)) // 86_400
        fitting = [
            days for days in (dmy, mdy) if first - 1 <= min(days.values()) <= max(days.values()) <= first + 32
        ]
        if len(fitting) == 1:
            return fitting[0]
    example = next(date for date in dmy if dmy[date] != mdy[date])
    raise InputError(
        f"{name}: nothing shows whether {example} has the day or the month first. "
        "Say which with --date-order dmy or --date-order mdy."
    )


def _refuse_unreadable(table: Table, field: str, texts: pa.Array, times: Times) -> None:
    """Refuse a column in which most filled cells are no time: the fault is the file's, not a row's."""
    missing = np.flatnonzero(times.milliseconds == NO_TIME)
    cells = tidy(texts.take(missing))
    unreadable = missing[cells.is_valid().to_numpy(zero_copy_only=False)]
    if len(unreadable) <= len(texts) - len(missing):
        return
    cell = str(texts[unreadable[0]]).strip()
    where = f"{table.place(unreadable[0])}, column {table.headers[field]!r}"
    if re.fullmatch(r"\d\d?:\d\d[.,]\d+", cell):
        raise InputError(
            f"{where}: {cell!r} has only minutes and seconds. Excel destroyed the dates when it saved "
            "this file. Use the original download."
        )
    raise InputError(
        f"{where}: {cell!r} is not a date with a time of day. Write it like 2020-01-31 08:15:00."
    )
