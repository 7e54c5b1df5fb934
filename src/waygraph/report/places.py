"""Where two data sets disagree, in classes too coarse to give a count or a person away."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from waygraph.model.arrays import Floats, Ints
from waygraph.report.travellers import LEAST_TRAVELLERS, Usage

DIFFERENCES = (
    "under a quarter as much", "a quarter to half as much", "somewhat less", "no clear difference",
    "somewhat more", "2 to 4 times as much", "over 4 times as much",
)  # fmt: skip
_RATIOS = (0.25, 0.5, 1, 1, 2, 4)
_SAME = 4
_OURS, _BOTH, _THEIRS = 1, 2, 3
_TOP = 12


@dataclass(frozen=True, eq=False)
class Side:
    """A data set's use of places. Only one that `vouches` has travellers who cannot be copies of a few people."""

    label: str
    usage: Usage
    vouches: bool


@dataclass(frozen=True, eq=False)
class Contrast:
    """For each place, 0 if it is withheld, or else its class from 1 up.

    `difference` is a class of `DIFFERENCES`. `use` says who goes there: the observed, both, or the candidate.
    `gap` only ranks places, and is never shown.
    """

    observed: Side
    candidate: Side
    difference: Ints
    use: Ints
    gap: Floats
    least: int

    @classmethod
    def of(cls, observed: Side, candidate: Side, least: int) -> Self:
        """Compare each place's share of all visits.

        A gap is clear if it is at least √5 times the root of the travellers' squared shares. That is over two
        standard errors, and by the Cauchy-Schwarz inequality more than any four travellers could make. Where the
        observed travellers are too few, nothing depends on whether there are four or none.
        """
        ours, theirs = observed.usage, candidate.usage
        known, alone = ours.travellers >= least, (ours.travellers < least) & (theirs.travellers >= 2 * least)
        share, variance = ours.share * known, ours.variance * known
        gap = theirs.share - share
        clear = gap**2 >= max(least, LEAST_TRAVELLERS) * (variance + theirs.variance)
        clear &= known | (
            theirs.share * ours.visits.sum() >= 4 * least
        )  # or the observed data is just smaller
        few = theirs.travellers < least
        clear &= ~(few & (4 * theirs.share >= share))
        ratio = np.divide(theirs.share, share, out=np.full(len(gap), np.inf), where=share > 0)
        shown = known & observed.vouches | (alone | known & ~few) & candidate.vouches
        use = np.select([alone, few & (ours.travellers >= 2 * least)], [_THEIRS, _OURS], _BOTH)
        difference = np.where(clear, np.digitize(ratio, _RATIOS) + 1, _SAME)
        return cls(observed, candidate, difference * shown, use * shown, gap * (clear & shown), least)

    def amounts(self, field: str) -> Ints:
        """The observed `travellers` or `visits`. Where only the candidate has enough, its own, at no larger a size."""
        ours, theirs = self.observed.usage, self.candidate.usage
        scale = min(ours.visits.sum() / max(theirs.visits.sum(), 1), 1) if field == "visits" else 1
        alone = np.ceil(getattr(theirs, field) * scale).astype(np.int64)
        amounts: Ints = np.where(self.use == _THEIRS, alone, getattr(ours, field) * (self.use > 0))
        return amounts

    def largest(self, names: "pd.Series[str]", sizes: Floats) -> pd.DataFrame:
        """The names whose clear gaps add up to most, each with the `place` and `use` of its largest that way."""
        rows = np.flatnonzero(self.gap)
        table = pd.DataFrame({"name": names.array[rows], "place": rows, "gap": self.gap[rows] * sizes[rows]})
        net = table.groupby("name")["gap"].transform("sum")
        table = table.assign(more=net > 0, net=net.abs(), gap=table["gap"] * np.sign(net)).dropna()
        top = table.sort_values(["net", "gap"], ascending=False).drop_duplicates("name").head(_TOP)
        use = np.array(DIFFERENCES)[self.difference[top["place"].to_numpy(np.int64)] - 1]
        return top[["name", "place", "more"]].assign(candidate=self.candidate.label, use=use)
