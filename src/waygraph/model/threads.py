"""Run kernels that release the interpreter's lock on several cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_MAX_THREADS = 4  # each holds its own working arrays


def map_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` for each item, in order."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        return list(pool.map(work, items))
