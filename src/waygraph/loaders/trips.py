"""Trips from operators' files: many files, folders and zips, of mixed layouts.

Batches of files are read wherever the mapper runs them, and wait in a spool. Only what has to be decided
across files stays in memory: the stations, the types of attributes, and the hour that occurs twice.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.loaders.cells import attribute_values
from waygraph.loaders.sources import find_sources
from waygraph.loaders.stations import (
    STATION_SUFFIXES,
    StationPool,
    at_stations,
    complete_stations,
    read_station_list,
)
from waygraph.loaders.tables import header_key
from waygraph.loaders.times import DateOrder, time_zone
from waygraph.loaders.trip_batches import Batch, batch_sources, read_batch
from waygraph.loaders.trip_clock import RepeatedHours
from waygraph.loaders.trip_layouts import with_columns
from waygraph.loaders.trip_ledger import list_rejects
from waygraph.loaders.trip_repeats import Tally
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.progress import progress
from waygraph.model.spool import Spool
from waygraph.model.threads import Mapper, on_threads
from waygraph.model.trip_parts import Census, TripParts
from waygraph.model.trips import Trips

REPEATED = "repeats an earlier row"


@dataclass(frozen=True)
class TripLoad:
    """The trips that were read, and their ledger."""

    parts: TripParts
    ledger: Ledger
    rejects: Callable[[], pd.DataFrame]
    """Makes the table of the rows left out: `file`, `row`, `reason`, and their `cells` as the file has them."""

    @cached_property
    def trips(self) -> Trips:
        """All the trips in memory."""
        return self.parts.joined()


def read_trips(
    files: Iterable[Path],
    *,
    tz: str,
    stations: Path | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: DateOrder | None = None,
    mapper: Mapper = on_threads,
) -> TripLoad:
    """Read trips whose local times are in the zone `tz`.

    `stations` is a table or GBFS feed with the places that the trips lack. `columns` maps a field to a header
    that has no alias; a field that is not known is kept as an attribute. `date_order` settles the files in
    which nothing shows whether the day or the month comes first.
    """
    zone, named = time_zone(tz), dict(columns or {})
    given = [] if stations is None else find_sources([stations], STATION_SUFFIXES)
    given_lists = {source.name: read_station_list(source) for source in given}
    batches, kept = batch_sources(files), _Kept()
    lists: dict[str, pd.DataFrame] = {}
    with progress("Reading trips", sum(map(len, batches))) as advance:
        read = mapper(read_batch, batches, zone, named, date_order)
        for sources, (batch, listed) in zip(batches, read, strict=True):
            lists |= listed
            if batch is not None:
                kept.add(batch)
            advance(len(sources))
    if not len(kept.spool):
        raise InputError(
            f"{batches[0][0].name} lists stations, not trips. Give it with --stations, beside the trips."
        )
    for field, header in named.items():
        if header_key(header) not in kept.headers:
            raise InputError(
                f"No file has the column {header!r} that was named for {field}. Check its spelling."
            )

    (found, by_name), ledger = kept.pool.stations(), kept.ledger
    if lists := lists | given_lists:
        found = complete_stations(found, pd.concat(lists.values(), ignore_index=True), ", ".join(lists))
        ledger.note("files read as lists of stations", len(lists), lists)
    ledger.note("stations with no coordinates", found["lon"].isna().sum(), found.index[found["lon"].isna()])
    rejects = kept.rejects
    return TripLoad(
        kept.parts(found, by_name, zone),
        ledger,
        lambda: list_rejects(rejects, chain(*batches), with_columns(named)),
    )


class _Kept:
    """The trips of the batches so far, without repeats."""

    def __init__(self) -> None:
        self.spool: Spool[tuple[pd.DataFrame, pd.DataFrame]] = Spool()
        self.rejects: Spool[list[pd.DataFrame]] = Spool()
        self.headers: set[str] = set()
        self.ledger, self.pool = Ledger("trips"), StationPool()
        self._tally, self._census, self._hours = Tally(), Census(), RepeatedHours()
        self._texts: dict[str, list[pd.Index[str]]] = {}

    def add(self, batch: Batch) -> None:
        table, book = batch.table, batch.book
        repeated, starts = (
            np.zeros(len(table), np.bool_),
            Trips(table, batch.stops).milliseconds("started_at"),
        )
        repeated[book.kept] = self._tally.meet(starts[book.kept], batch.marks[book.kept]) > 0
        book.drop(REPEATED, repeated)
        for remark, rows in batch.remarks.items():
            book.note(remark, rows)
        table = table if book.kept.all() else table[book.kept]
        table.index = pd.RangeIndex(self._census.count, self._census.count + len(table))

        self.spool.append((table, batch.stops))
        self.rejects.append(book.rejects)
        self.headers.update(map(header_key, batch.headers))
        self.ledger = self.ledger.plus(book.ledger)
        self.pool.add(table, batch.stops)
        self._census.add(table)
        self._hours.add(table)
        for name in batch.attributes:
            self._texts.setdefault(name, []).append(table[name].cat.categories)

    def parts(self, stations: pd.DataFrame, by_name: "pd.Series[str]", zone: str) -> TripParts:
        """The trips as they are to be stored."""
        spool, census = self.spool, self._census
        values = {name: _values_by_text(texts) for name, texts in self._texts.items()}
        unused = ["leeway", *(name for name, filled in census.filled.items() if census.count and not filled)]
        for name in unused:
            del census.filled[name]
        nearby = (at_stations(self._hours.nearby(table), stops, stations, by_name) for table, stops in spool)
        settle = self._hours.settle(nearby, stations)

        def tables() -> Iterator[pd.DataFrame]:
            for read, stops in spool:
                table = settle(read).drop(columns=unused, errors="ignore").reset_index(drop=True)
                for name in table.columns.intersection(list(values)):
                    table[name] = values[name].reindex(table[name].astype("str")).array
                yield at_stations(table, stops, stations, by_name)

        return TripParts(tables, stations, zone, census)


def _values_by_text(texts: list["pd.Index[str]"]) -> "pd.Series[Any]":
    """What each cell of an attribute means, given its cells in all files."""
    cells = texts[0].append(texts[1:]).unique()
    return attribute_values(pa.chunked_array([cells.to_numpy(object)], pa.string())).set_axis(cells)
