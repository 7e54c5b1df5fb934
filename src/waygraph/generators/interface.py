"""What every generator does: learn from one value, and sample another in the image of a third."""

from typing import Protocol, Self, TypeVar

import numpy as np

from waygraph.model.arrays import Ints
from waygraph.model.errors import InputError
from waygraph.model.paths import Paths
from waygraph.model.trips import Trips

Value = TypeVar("Value", Paths, Trips)
MAX_SAMPLED = 200_000_000
"""The most visits or trips in one sample."""


class Generator(Protocol[Value]):
    """A model of paths or of trips. Paths on a network come and go at the detailed level.

    `fit` is also given those of these keywords that it names: `network`, that the paths lie on, or None;
    `population`, the whole that a group of trips is part of, or None; `seed`; and `folder`, for checkpoints.
    Its other keywords are its settings. A dataclass of arrays, tables and plain values can be saved.
    """

    @classmethod
    def fit(cls, data: Value) -> Self:
        """Learn from `data`."""

    def sample(self, like: Value, rng: np.random.Generator, count: int | None = None) -> Value:
        """One new path or trajectory for each of `like`, or for `count` drawn from those at random.

        A path with no nodes stands for one that could not be made.
        """


def choose_templates(sizes: Ints, copies: Ints, count: int | None, rng: np.random.Generator) -> Ints:
    """The rows to imitate: each once a copy, or `count` at random. `sizes` are their visits or trips."""
    total = np.average(sizes, weights=copies) * (float(copies.sum()) if count is None else count)
    if total > MAX_SAMPLED or (count is not None and count < 1):
        raise InputError(
            f"A sample needs 1 to {MAX_SAMPLED:,} visits or trips, not {total:,.0f}. Change --count."
        )
    if count is None:
        return np.repeat(np.arange(len(copies)), copies)
    return rng.choice(len(copies), count, p=copies / copies.sum())
