"""Modes of travel, and sets of them as bit masks."""

from collections.abc import Iterable

from waygraph.model.errors import InputError

MODES = ("car", "bicycle", "walk", "bus")
CAR, BICYCLE, WALK, BUS = (1 << bit for bit in range(len(MODES)))
ANY_MODE = CAR | BICYCLE | WALK | BUS


def mode_mask(names: Iterable[str]) -> int:
    """The mask of the named modes."""
    mask = 0
    for name in names:
        if name.lower() not in MODES:
            raise InputError(f"There is no mode {name!r}. Choose from {', '.join(MODES)}.")
        mask |= 1 << MODES.index(name.lower())
    return mask


def mode_names(mask: int) -> list[str]:
    """The modes in a mask."""
    return [name for bit, name in enumerate(MODES) if mask >> bit & 1]
