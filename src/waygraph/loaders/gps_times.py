"""The times of fixes, as seconds."""

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.loaders.cells import numbers
from waygraph.loaders.tables import Table
from waygraph.loaders.times import DateOrder, read_times, to_utc
from waygraph.model.arrays import Floats, Ints
from waygraph.model.trips import NO_TIME

_LEAST_UNIX_SECONDS = 1e8
_SAMPLE = 200


def counted_seconds(column: pa.ChunkedArray) -> tuple[Floats, bool] | None:
    """A column of Unix times in any unit, or of seconds from any start, and whether it is the former.

    None if the column holds written dates, or a spreadsheet's day numbers.
    """
    if pa.types.is_duration(column.type):
        return column.to_pandas().dt.total_seconds().to_numpy(), False
    if pa.types.is_temporal(column.type):
        return None
    sample, unreadable = numbers(column[:_SAMPLE])
    if unreadable.sum() > np.isfinite(sample).sum():
        return None
    values, unreadable = numbers(column)
    known = np.unique(values[np.isfinite(values)])
    if len(known) < 1 or unreadable.sum() > np.isfinite(values).sum():
        return None
    middle = known[len(known) // 2]
    if 1e4 <= middle < 1e5 and len(known) > 1 and np.median(np.diff(known)) < 0.01:
        return None
    if middle < _LEAST_UNIX_SECONDS:
        return values, False
    return values / 1000 ** max(np.ceil(np.log10(middle / 1e10) / 3), 0), True


def written_seconds(
    table: Table, field: str, zone: str, order: DateOrder | None = None, trace: Ints | None = None
) -> tuple[Floats, int]:
    """Unix seconds from dates with times, NaN where there is none, and how many had to be read in `zone`.

    In the hour that occurs twice, a trace is in the second from where its clock jumps back.
    """
    times = read_times(table, [field], order)[0]
    first, second = to_utc(times, zone)
    twice = np.flatnonzero(first != second)
    if len(twice):
        owner = np.zeros(len(twice)) if trace is None else trace[twice]
        back = pd.Series(first[twice]).groupby(owner).diff() < -1_800_000
        later = twice[back.groupby(owner).cummax().to_numpy(np.bool_)]
        first[later] = second[later]
    known = first != NO_TIME
    return np.where(known, first / 1000, np.nan), int((known & ~times.utc).sum())
