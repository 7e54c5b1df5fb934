"""Download Citi Bike's published trips. The files' names are irregular, so the bucket's listing is read."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree

import requests

from waygraph.model.downloads import cause_of, download, is_whole, patient_session
from waygraph.model.errors import InputError
from waygraph.model.progress import progress

ZONE = "America/New_York"
_BUCKET = "https://s3.amazonaws.com/tripdata"
_NAME = re.compile(r"(?P<jc>JC-)?(?P<year>20\d\d)(?P<month>\d\d)?[- ][\w .-]*\.zip", re.IGNORECASE)
_MONTHS = re.compile(r"(20\d\d)(0[1-9]|1[0-2])?(?:-(20\d\d)(0[1-9]|1[0-2])?)?")


class _Listed(NamedTuple):
    name: str
    size: int
    months: range


def download_citibike(system: str, period: str, folder: Path) -> list[Path]:
    """Fetch the files of `JC` or `NYC` for a period such as `2019`, `2016-2020` or `201906-201908`.

    Files that `folder` already holds at the listed size are not fetched again.
    """
    span = _MONTHS.fullmatch(period)
    if system.upper() not in ("JC", "NYC") or not span:
        raise InputError(
            f"--citibike {system} {period} is not understood. Write JC or NYC, then 2019, 2016-2020 or 201906-201908."
        )
    last_year, last_month = (span[3], span[4]) if span[3] else (span[1], span[2])
    wanted = range(_months(span[1], span[2])[0], _months(last_year, last_month)[-1] + 1)
    base = (os.environ.get("WAYGRAPH_CITIBIKE_URL") or _BUCKET).rstrip("/")
    try:
        with patient_session(base) as session:
            files = _choose(list(_listing(session, base, jersey_city=system.upper() == "JC")), wanted)
            for name, size, _ in files:
                if not is_whole(folder / name, size):
                    with progress(f"Fetching {name}", size, log=True) as advance:
                        download(session, f"{base}/{quote(name)}", folder / name, advance, size=size)
    except (requests.RequestException, ElementTree.ParseError, ValueError) as error:
        raise InputError(
            f"Citi Bike's files cannot be fetched ({cause_of(error)}). Try again, or name files that you have."
        ) from error
    return [folder / file.name for file in files]


def _months(year: str, month: str | None) -> range:
    first = int(year) * 12 + int(month or 1) - 1
    return range(first, first + (1 if month else 12))


def _spelled(month: int) -> str:
    return f"{month // 12}{month % 12 + 1:02}"


def _listing(session: requests.Session, base: str, *, jersey_city: bool) -> Iterator[_Listed]:
    marker = ""
    while True:
        reply = session.get(f"{base}/", params={"marker": marker}, timeout=60)
        reply.raise_for_status()
        page, before = ElementTree.fromstring(reply.content), marker
        for entry in page.iterfind("{*}Contents"):
            marker = entry.findtext("{*}Key", "")
            if (name := _NAME.fullmatch(marker)) and bool(name["jc"]) == jersey_city:
                yield _Listed(
                    marker, int(entry.findtext("{*}Size", "0")), _months(name["year"], name["month"])
                )
        if page.findtext("{*}IsTruncated") != "true" or marker <= before:
            return


def _choose(listed: list[_Listed], wanted: range) -> list[_Listed]:
    """The files that cover the wanted months once each. Only months before or after all files may be missing."""
    inside = [file for file in listed if file.months[0] in wanted and file.months[-1] in wanted]
    covered: set[int] = set()
    chosen: list[_Listed] = []
    for file in sorted(inside, key=lambda file: (-len(file.months), file.name)):
        if not any(other.months != file.months and file.months[0] in other.months for other in chosen):
            chosen.append(file)
            covered.update(file.months)
    published = {month for file in listed for month in file.months}
    for month in wanted:
        if month in published - covered:
            raise InputError(f"Citi Bike publishes {month // 12} as one file. Ask for the whole year.")
        if month not in covered and published and min(published) < month < max(published):
            raise InputError(
                f"Citi Bike lists no file for {_spelled(month)}. Load the months before and after it with --append."
            )
    if not chosen:
        known = (
            f"It has {_spelled(min(published))} to {_spelled(max(published))}."
            if published
            else "Its listing is empty."
        )
        raise InputError(f"Citi Bike has no file for that period. {known}")
    return sorted(chosen, key=lambda file: file.months[0])
