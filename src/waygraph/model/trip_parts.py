"""Trips that come a part at a time, as there may be more than fit in memory."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd
from pandas.api.types import union_categoricals

from waygraph.model.trips import Trips


@dataclass
class Census:
    """What has to be known of all trips before the first is stored."""

    count: int = 0
    filled: Counter[str] = field(default_factory=Counter)
    """How many trips have a value, for each column of any part."""
    whole_seconds: bool = True

    def add(self, table: pd.DataFrame) -> None:
        """Count one part in."""
        self.count += len(table)
        self.filled.update({name: int(table[name].count()) for name in table.columns})
        self.whole_seconds &= not (table["duration"].to_numpy() % 1).any()


@dataclass(frozen=True, eq=False)
class TripParts:
    """One or more tables of trips over the same `stations`. They can be gone through again and again.

    A table may lack a column that others have. Those that have it agree in its type.
    """

    tables: Callable[[], Iterator[pd.DataFrame]]
    stations: pd.DataFrame
    zone: str
    census: Census

    @classmethod
    def of(cls, trips: Trips) -> Self:
        """Trips in memory, as one part."""
        census = Census()
        census.add(trips.table)
        return cls(lambda: iter([trips.table]), trips.stations, trips.zone, census)

    def __len__(self) -> int:
        return self.census.count

    def __iter__(self) -> Iterator[Trips]:
        return (Trips(table, self.stations) for table in self.tables())

    def joined(self) -> Trips:
        """All the trips at once."""
        return Trips(join_tables(list(self.tables())), self.stations)


def join_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The rows of all tables. Text stays categorical, and a column that a table lacks is missing there."""
    columns: dict[str, Any] = {}
    for name, dtype in {name: table[name].dtype for table in tables for name in table.columns}.items():
        pieces = [
            table[name] if name in table else pd.Series(index=table.index, dtype=dtype) for table in tables
        ]
        if isinstance(dtype, pd.CategoricalDtype):
            columns[name] = union_categoricals(pieces, sort_categories=True)
        else:
            columns[name] = pd.concat(pieces, ignore_index=True)
    return pd.DataFrame(columns, copy=False)
