"""GPS traces as every reader gives them, and the names under which files state a mode."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from waygraph.loaders.tables import header_key
from waygraph.loaders.times import DateOrder
from waygraph.model.arrays import Bools, Floats, Ints, filter_runs, offsets_of, take_runs

OFF_STREET = "off street"

_MODE_NAMES = {
    "car": "car auto drive driving taxi vehicle van truck motorcycle "
    "privcardriver privcarpassenger lightcommvehicle twowheeler",
    "bicycle": "bicycle bike biking cycle cycling ride ebike electbike electscooter",
    "walk": "walk walking foot onfoot pedestrian run running hike hiking",
    "bus": "bus coach",
    OFF_STREET: "offstreet train trainexpress rail subway metro tram tramway airplane plane boat ferry",
}
"""The car, bicycle, walk and bus classes include those of the higher-order paper's table 1."""
_MODES = {name: mode for mode, names in _MODE_NAMES.items() for name in names.split()}


@dataclass(frozen=True)
class Reading:
    """What the user said about the files. `columns` maps fields to headers that are not known."""

    mode: str | None = None
    crs: str | None = None
    tz: str | None = None
    date_order: DateOrder | None = None
    columns: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Traces:
    """Trace `t` has the fixes `offsets[t]` up to `offsets[t + 1]`, in order, and row `t` of `table`.

    `seconds` is NaN where a fix has no time. The table has `id`, `_place` for messages, `_dated` if the
    seconds count from 1970, and any attributes as text. `whole` traces are trips already, and are not cut.
    """

    file: str
    lon: Floats
    lat: Floats
    seconds: Floats
    offsets: Ints
    table: pd.DataFrame
    whole: bool = False

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: Ints) -> Self:
        """The traces in the given rows."""
        return self.cut(self.offsets[rows], self.offsets[rows + 1], self.table.iloc[rows])

    def cut(self, starts: Ints, ends: Ints, table: pd.DataFrame) -> Self:
        """New traces, made of the fixes from each start up to its end."""
        fixes, offsets = take_runs(np.stack([starts, ends], axis=1).ravel(), 2 * np.arange(len(starts)))
        return self._with(fixes, offsets, table.reset_index(drop=True))

    def keep_fixes(self, keep: Bools) -> Self:
        """The same traces with only the marked fixes."""
        return self if keep.all() else self._with(keep, filter_runs(self.offsets, keep), self.table)

    def _with(self, fixes: Ints | Bools, offsets: Ints, table: pd.DataFrame) -> Self:
        lon, lat, seconds = self.lon[fixes], self.lat[fixes], self.seconds[fixes]
        return replace(self, lon=lon, lat=lat, seconds=seconds, offsets=offsets, table=table)


def join_traces(parts: Sequence[Traces]) -> Traces:
    """The traces of several files, one after the other."""
    lon, lat, seconds = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("lon", "lat", "seconds")
    )
    offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
    table = pd.concat([part.table for part in parts], ignore_index=True)
    return Traces(parts[0].file, lon, lat, seconds, offsets, table)


def mode_class(name: str) -> str | None:
    """`car`, `bicycle`, `walk`, `bus` or `OFF_STREET` for a mode as a file names it; None if it is not known."""
    return _MODES.get(header_key(name))


def file_stem(name: str) -> str:
    """A file's name without its folder, its extension and any compression."""
    base = name.replace("\\", "/").rpartition("/")[2]
    for suffix in (".gz", ".bz2", ".xz", ".zst"):
        base = base.removesuffix(suffix)
    return base.rpartition(".")[0] or base
