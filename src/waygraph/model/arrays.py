"""Array types, and helpers for ragged data held as one flat array with offsets."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Ids = NDArray[Any]
"""Node ids: all 64-bit integers, or all text in an object array."""


def offsets_of(sizes: ArrayLike) -> Ints:
    """Where each run starts in a flat array, followed by the array's length."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def owners(offsets: Ints) -> Ints:
    """The run that each position of the flat array belongs to."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def take_runs(offsets: Ints, runs: Ints) -> tuple[Ints, Ints]:
    """The flat positions of the chosen runs, and the offsets of the result."""
    sizes = offsets[runs + 1] - offsets[runs]
    taken = offsets_of(sizes)
    return np.repeat(offsets[runs] - taken[:-1], sizes) + np.arange(taken[-1]), taken


def filter_runs(offsets: Ints, keep: Bools) -> Ints:
    """The offsets of `flat[keep]`."""
    return offsets_of(keep)[offsets]


def split_runs(flat: NDArray[Any], offsets: Ints) -> list[list[Any]]:
    """One Python list a run."""
    values = flat[offsets[0] : offsets[-1]].tolist()
    bounds = (offsets - offsets[0]).tolist()
    return [values[bounds[run] : bounds[run + 1]] for run in range(len(bounds) - 1)]


def sorted_unique(values: NDArray[Any]) -> NDArray[Any]:
    """As `np.unique`, whose hashing takes twenty times as long when millions of integers are distinct."""
    ordered = np.sort(values)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def sum_by(group: Ints, values: Floats, groups: int = 0) -> Floats:
    """The sum of the values in each group, for at least `groups` groups."""
    return np.asarray(np.bincount(group, values, minlength=groups), np.float64)
