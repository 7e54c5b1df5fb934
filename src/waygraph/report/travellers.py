"""Who used each place. A report shows a place only if enough different travellers did."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from waygraph.model.arrays import Floats, Ints, sum_by
from waygraph.model.paths import Paths
from waygraph.model.trips import ENDS, Trips

LEAST_TRAVELLERS = 5
IDENTITIES = ("person", "vehicle")
_BY_ENDS = "a pair of start and end"


@dataclass(frozen=True, eq=False)
class Usage:
    """For each place: its weighted `share` of all visits, that share's `variance`, `travellers` and `visits`."""

    share: Floats
    variance: Floats
    travellers: Ints
    visits: Ints


@dataclass(frozen=True, eq=False)
class Travellers:
    """Ways to tell the makers of paths or trips apart, each as a number for every record.

    A place has as many travellers as the least of `keys` finds there. Weights and copies add none, and records
    whose maker is unknown count as one. Records that share one of `units` are not independent of each other.
    """

    keys: list[Ints]
    units: list[Ints]
    weights: Floats
    rule: str

    @classmethod
    def of_paths(cls, paths: Paths, *, may_copy: bool) -> Self:
        """Persons or vehicles. Without them, and where paths `may_copy` real ones, pairs of start and end."""
        keys = {f"a {name}": _numbered(paths.table, name) for name in identity(paths.table)}
        if may_copy or not keys:
            keys[_BY_ENDS] = _pairs(paths.nodes[paths.offsets[:-1]], paths.nodes[paths.offsets[1:] - 1])
        return cls([*keys.values()], [*keys.values()], paths.weights, _rule(keys))

    @classmethod
    def of_trips(cls, trips: Trips, *, may_copy: bool) -> Self:
        """Persons. One rider takes many bikes, so without persons the riders must differ in something more."""
        table, named = trips.table, identity(trips.table)
        keys = {f"a {name}": _numbered(table, name) for name in named}
        units = [*keys.values()] or [np.arange(len(trips))]
        if named != ["person"] and "birth_year" in table and table["birth_year"].notna().any():
            traits = table.columns.intersection(["birth_year", "gender"])
            keys["a pair of birth year and gender"] = riders = _numbered(table, *traits)
            units.append(riders)
        elif may_copy or named != ["person"]:
            keys[_BY_ENDS] = _pairs(*map(trips.station, ENDS))
        weighted = "weight" in table and table["weight"].dtype.kind in "if"
        weights = table["weight"].to_numpy(np.float64, na_value=1) if weighted else np.ones(len(trips))
        return cls([*keys.values()], units, weights, _rule(keys))

    def usage(self, place: Ints, record: Ints, places: int) -> Usage:
        """How each of so many places is used, from visits: `record[i]` was at `place[i]`."""
        share = self.weights[record] / self.weights[record].sum()

        def by(key: Ints) -> "csr_array[np.float64]":
            return csr_array((share, (place, key[record])), (places, int(key.max()) + 1))

        return Usage(
            sum_by(place, share, places),
            np.max([by(unit).power(2).sum(axis=1) for unit in self.units], axis=0),
            np.min([np.diff(by(key).indptr) for key in self.keys], axis=0),
            np.bincount(place, minlength=places),
        )


def identity(table: pd.DataFrame) -> list[str]:
    """The best column that says who made a record, if there is one."""
    return [name for name in IDENTITIES if name in table and table[name].notna().any()][:1]


def _numbered(table: pd.DataFrame, *columns: str) -> Ints:
    return table.groupby(list(columns), dropna=False, sort=False).ngroup().to_numpy()


def _pairs(start: Ints, end: Ints) -> Ints:
    """The way home has the number of the way out."""
    pair: Ints = (np.minimum(start, end).astype(np.int64) << 32) + np.maximum(start, end)
    return np.asarray(pd.factorize(pair)[0], np.int64)


def _rule(keys: dict[str, Ints]) -> str:
    return " or ".join(keys) + ", whichever gives fewer" * (len(keys) > 1)
