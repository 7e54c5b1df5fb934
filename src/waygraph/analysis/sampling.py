"""Random samples of paths, each as a weight for every path: 0 for those left out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from waygraph.model.arrays import Floats, Ints
from waygraph.model.errors import InputError
from waygraph.model.paths import Paths

_MAX_COPIES = 10**9 - 1
_MIN_PERSONS = 4


@dataclass(frozen=True, eq=False)
class Sample:
    """So many `copies` of each path, each copy with a weight. Survey weights are scaled to a mean of 1."""

    copies: Ints
    weight: Floats
    person: Ints | None
    """Who made each path, if that is known and there are enough people to draw from."""

    @classmethod
    def whole(cls, paths: Paths) -> Self:
        """Every copy of every path."""
        copies = np.ones(len(paths)) if paths.survey else np.ceil(paths.weights)
        if copies.sum() > _MAX_COPIES:
            raise InputError(
                f"The weights stand for over {_MAX_COPIES:,} paths. Load them with --weights survey."
            )
        weight = paths.weights / (paths.weights.mean() if paths.survey else copies)
        return cls(copies.astype(np.int64), weight, _persons(paths))

    def __len__(self) -> int:
        return int(self.copies.sum())

    @property
    def weights(self) -> Floats:
        """What each path counts for."""
        return self.copies * self.weight

    def of(self, copies: Ints) -> Self:
        """Another sample of the same paths."""
        return type(self)(copies, self.weight, self.person)

    def within(self, first: int, total: int) -> Self:
        """The same sample, when its paths are those from `first` on among `total`."""
        padding = first, total - first - len(self.copies)
        person = None if self.person is None else np.pad(self.person, padding)
        return type(self)(np.pad(self.copies, padding), np.pad(self.weight, padding), person)

    def draw(self, size: int, rng: np.random.Generator) -> Self:
        """`size` copies without replacement. People are taken whole, but for the last."""
        if size >= len(self):
            return self
        if self.person is None:
            return self.of(draw_copies(self.copies, size, rng))
        order = np.argsort(rng.permutation(self.person.max() + 1)[self.person], kind="stable")
        copies = np.empty_like(self.copies)
        copies[order] = np.diff(np.minimum(np.cumsum(self.copies[order]), size), prepend=0)
        return self.of(copies)

    def halves(self, rng: np.random.Generator) -> tuple[Self, Self]:
        """Two parts of about equal size that share no copy and no person."""
        first = self.draw(len(self) // 2, rng).copies
        if self.person is not None:
            share = np.bincount(self.person, first) / np.maximum(np.bincount(self.person, self.copies), 1)
            whole = share > 0 if share.min() == 0 else share == 1
            first = self.copies * whole[self.person]
        return self.of(first), self.of(self.copies - first)

    def split(self, share: float, strata: Ints, rng: np.random.Generator) -> tuple[Self, Self]:
        """About `share` of each stratum's copies, and the rest."""
        first = np.zeros_like(self.copies)
        for stratum in np.unique(strata):
            rows = np.flatnonzero(strata == stratum)
            size = int(self.copies[rows].sum() * share + rng.random())
            first[rows] = draw_copies(self.copies[rows], size, rng)
        return self.of(first), self.of(self.copies - first)


def draw_copies(copies: Ints, size: int, rng: np.random.Generator) -> Ints:
    """How many of each path's copies a draw of `size` without replacement takes."""
    quick = copies.sum() <= 4 * len(copies)
    return rng.multivariate_hypergeometric(copies, size, method="count" if quick else "marginals")


def length_strata(paths: Paths) -> Ints:
    """The order of magnitude of each path's number of nodes."""
    return np.log10(np.maximum(paths.sizes, 1)).astype(np.int64)


def _persons(paths: Paths) -> Ints | None:
    for column in ("person", "vehicle"):
        if column in paths.table:
            person, names = pd.factorize(paths.table[column])
            unknown = person < 0
            person[unknown] = len(names) + np.arange(unknown.sum())
            return person if len(names) >= _MIN_PERSONS else None
    return None
