"""Bring fixes into degrees, and refuse those that cannot be meant for the network."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyproj

from waygraph.loaders.coordinates import degrees_from
from waygraph.loaders.gps_traces import Traces
from waygraph.loaders.map_matching import TOP_SPEED
from waygraph.model.arrays import Bools, Floats, owners
from waygraph.model.errors import InputError
from waygraph.model.geometry import haversine
from waygraph.model.ledger import Ledger
from waygraph.model.network import Network

_MARGIN_DEGREES = 0.002
_JUMP_METRES = 300.0
_LEAST_JUMPS = 10


@dataclass(frozen=True)
class Area:
    """The box around a network."""

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def around(cls, network: Network) -> Self:
        """The box of all nodes."""
        return cls(network.lon.min(), network.lat.min(), network.lon.max(), network.lat.max())

    def holds(self, lon: Floats, lat: Floats) -> Bools:
        """Which points are in the box or just beside it."""
        beyond = np.maximum.reduce([self.west - lon, lon - self.east, self.south - lat, lat - self.north])
        return np.asarray(beyond <= _MARGIN_DEGREES)

    def __str__(self) -> str:
        return f"longitude {self.west:.3f} to {self.east:.3f}, latitude {self.south:.3f} to {self.north:.3f}"


def to_degrees(crs: str | None) -> pyproj.Transformer | None:
    """From a coordinate system, with x or longitude first, to WGS 84."""
    transformer = None if crs is None else degrees_from(crs)
    if crs is not None and transformer is None:
        raise InputError(f"The coordinate system {crs!r} is unknown. Give its code, as in --crs EPSG:3857.")
    return transformer


def place_traces(
    traces: Traces, area: Area, transformer: pyproj.Transformer | None, ledger: Ledger
) -> Traces:
    """The traces in degrees, without the fixes that are nowhere. Receivers write 0, 0 when they have none."""
    x, y = traces.lon, traces.lat
    lon, lat = transformer.transform(x, y) if transformer else (x, y)
    inside = area.holds(lon, lat).sum()
    if (
        2 * inside < len(x)
        and area.holds(*(transformer.transform(y, x) if transformer else (y, x))).sum() > 2 * inside
    ):
        raise InputError(
            f"{traces.file}: latitude and longitude are swapped. The fixes lie on the network ({area}) only the "
            "other way round. Swap them, in a table of points with --column lon=HEADER --column lat=HEADER."
        )
    on_earth = (np.abs(lon) <= 180) & (np.abs(lat) <= 90)
    if 2 * on_earth.sum() < len(x):
        fix = on_earth.argmin()
        what = "off the Earth in this coordinate system" if transformer else "not in degrees"
        raise InputError(
            f"{traces.file}: coordinates such as x={x[fix]:.10g} y={y[fix]:.10g} are {what}. "
            "Name their coordinate system, as in --crs EPSG:3857."
        )
    keep = on_earth & ((x != 0) | (y != 0) | area.holds(lon, lat))
    ledger.note("fixes skipped: at 0, 0 or off the Earth", (~keep).sum(), [traces.file])
    traces = replace(traces, lon=lon, lat=lat).keep_fixes(keep)
    if not traces.whole:
        _refuse_mixed(traces)
    return traces


def _refuse_mixed(traces: Traces) -> None:
    """Fixes of several travellers, taken for one, jump to and fro."""
    metres = haversine(traces.lon[:-1], traces.lat[:-1], traces.lon[1:], traces.lat[1:])
    steps, owner = np.diff(traces.seconds), owners(traces.offsets)
    # Times that have lost their seconds may be up to a minute further apart than they say.
    slack = 60 * (traces.seconds[1:] % 60 == 0).all()
    jumps = (metres > _JUMP_METRES + TOP_SPEED * (np.abs(steps) + slack)) & (owner[1:] == owner[:-1])
    if jumps.sum() >= max(len(jumps) / 3, _LEAST_JUMPS):
        raise InputError(
            f"{traces.file}: {jumps.mean():.0%} of the steps from fix to fix are faster than any vehicle. If the file "
            "holds several travellers, name the column that tells them apart with --column id=HEADER."
        )
