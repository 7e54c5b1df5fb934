"""Distances on the Earth."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from waygraph.model.arrays import Floats, Ints

EARTH_RADIUS = 6_371_008.8
"""The mean radius in metres."""
_TILE_POINTS = 2000


def haversine(lon: ArrayLike, lat: ArrayLike, other_lon: ArrayLike, other_lat: ArrayLike) -> Floats:
    """Great-circle metres between points in degrees."""
    phi, other_phi = np.radians(lat), np.radians(other_lat)
    across = np.sin(np.radians(np.subtract(other_lon, lon)) / 2)
    chord = np.sin((other_phi - phi) / 2) ** 2 + np.cos(phi) * np.cos(other_phi) * across**2
    metres: Floats = 2 * EARTH_RADIUS * np.arcsin(np.sqrt(np.minimum(chord, 1)))
    return metres


def tiles(lon: Floats, lat: Floats) -> Ints:
    """A number for each point, so that a few thousand points with consecutive numbers lie close together."""
    number = np.empty(len(lon), np.int32)
    strips = np.array_split(np.argsort(lon), int((len(lon) / _TILE_POINTS) ** 0.5) + 1)
    number[np.concatenate([strip[np.argsort(lat[strip])] for strip in strips])] = np.arange(len(lon))
    return number


def unit_vectors(lon: Floats, lat: Floats) -> Floats:
    """Points in degrees as rows of x, y and z on the unit sphere. Distances between those need no sine."""
    across, up = np.radians(lon), np.radians(lat)
    return np.stack([np.cos(up) * np.cos(across), np.cos(up) * np.sin(across), np.sin(up)], axis=1)


@njit(cache=True, inline="always")
def arc_metres(dx: float, dy: float, dz: float) -> float:
    """Great-circle metres between two unit vectors, from their difference."""
    half_chord = np.sqrt(dx * dx + dy * dy + dz * dz) / 2
    return float(2 * EARTH_RADIUS * np.arcsin(1.0 if half_chord > 1 else half_chord))


@njit(cache=True, nogil=True)
def chord_metres(vectors: Floats, rows: Ints, other_vectors: Floats, other_rows: Ints) -> Floats:
    """Great-circle metres between pairs of rows of `unit_vectors`."""
    metres = np.empty(len(rows))
    for pair in range(len(rows)):
        a, b = rows[pair], other_rows[pair]
        dx, dy = vectors[a, 0] - other_vectors[b, 0], vectors[a, 1] - other_vectors[b, 1]
        metres[pair] = arc_metres(dx, dy, vectors[a, 2] - other_vectors[b, 2])
    return metres
