"""Find equal trips among more than fit in memory, by a 64-bit fingerprint of each.

Only trips of about the same dates are compared. Among New York's 300 million, the chance that any two
different ones are taken for equal is below 1 in 10,000.
"""

from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array

from waygraph.model.arrays import Ints
from waygraph.model.spool import Spool

DAY = 86_400_000


def fingerprints(table: pd.DataFrame) -> Ints:
    """A number for each row of text and 64-bit values. A missing value counts as if its column were not there."""
    total = np.zeros(len(table), np.uint64)
    for name, salt in zip(table.columns, hash_array(table.columns.to_numpy(object)), strict=True):
        total += _hashes(table[name], salt)
    return total


def _hashes(column: "pd.Series[Any]", salt: np.uint64) -> Ints:
    if column.dtype.kind in "iuf":
        return np.where(column.isna(), np.uint64(0), hash_array(column.to_numpy().view(np.uint64) ^ salt))
    texts = column.astype("category").cat
    known = hash_array(hash_array(texts.categories.to_numpy(object), categorize=False) ^ salt)
    return np.append(known, np.uint64(0))[texts.codes]


class Tally:
    """The trips met so far, each given by its start in milliseconds and its fingerprint."""

    def __init__(self) -> None:
        self._parts: Spool[tuple[Ints, Ints]] = Spool()
        self._days: list[Ints] = []

    def add(self, starts: Ints, marks: Ints) -> None:
        """Remember trips."""
        days = starts // DAY
        self._parts.append((days, marks))
        self._days.append(pd.unique(days))

    def count(self, starts: Ints, marks: Ints) -> Ints:
        """How often each of these trips has been added."""
        days, (codes, distinct) = pd.unique(starts // DAY), pd.factorize(marks)
        index, counts = pd.Index(distinct), np.zeros(len(distinct), np.int64)
        for number, known in enumerate(self._days):
            if np.isin(known, days).any():
                their_days, theirs = self._parts[number]
                found = index.get_indexer(pd.Index(theirs[np.isin(their_days, days)]))
                counts += np.bincount(found[found >= 0], minlength=len(counts))
        return counts[codes]

    def meet(self, starts: Ints, marks: Ints) -> Ints:
        """Add trips, and return how many equal ones came before each."""
        before, series = self.count(starts, marks), pd.Series(marks)
        twins = series[series.duplicated(keep=False)]
        before[twins.index] += twins.groupby(twins).cumcount().to_numpy()
        self.add(starts, marks)
        return before
