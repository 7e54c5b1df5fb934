"""Sort and search the edges of a large graph in linear time."""

import numpy as np
from numba import njit

from waygraph.model.arrays import Ints, offsets_of


def order_by(keys: Ints, count: int) -> Ints:
    """The stable order of keys from 0 to `count`."""
    return _placed(keys.astype(np.int32, copy=False), offsets_of(np.bincount(keys, minlength=count)))


def find_pairs(offsets: Ints, targets: Ints, source: Ints, target: Ints) -> Ints:
    """The first position of each target among its source's rising `targets`, or -1. A source may be -1 too."""
    return _found(offsets, *(part.astype(np.int32, copy=False) for part in (targets, source, target)))


@njit(cache=True, nogil=True)
def _placed(keys: Ints, cursor: Ints) -> Ints:
    order = np.empty(len(keys), np.int64)
    for item, key in enumerate(keys):
        order[cursor[key]] = item
        cursor[key] += 1
    return order


@njit(cache=True, nogil=True)
def _found(offsets: Ints, targets: Ints, source: Ints, target: Ints) -> Ints:
    found = np.full(len(source), -1)
    for item, node in enumerate(source):
        if node >= 0:
            low, high = offsets[node], offsets[node + 1]
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if targets[middle] < target[item] else (low, middle)
            if low < offsets[node + 1] and targets[low] == target[item]:
                found[item] = low
    return found
