"""Coordinate systems that users name."""

import re

import pyproj

_DEFINED = re.compile(r"^(\d+|WGS ?84)$|[:=\[]", re.IGNORECASE)
"""A code or a definition. PROJ would take any other text for a part of some system's name."""


def degrees_from(crs: str) -> pyproj.Transformer | None:
    """From a coordinate system, with x or longitude first, to WGS 84; None if the system is unknown."""
    try:
        return pyproj.Transformer.from_crs(crs, 4326, always_xy=True) if _DEFINED.search(crs) else None
    except pyproj.exceptions.ProjError:
        return None
