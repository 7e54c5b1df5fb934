"""Cut a data set of trips or paths into parts that are read one at a time."""

from collections.abc import Iterator

import numpy as np

from waygraph.graph.catalog import Dataset
from waygraph.graph.store import Store
from waygraph.model.arrays import Ints

PART_TRIPS = 500_000
PART_VISITS = 2_000_000


def row_parts(store: Store, dataset: Dataset, rows: Ints | None = None) -> Iterator[Ints | None]:
    """The `rows` of each part of a data set, or of some rows of it. There is at least one; None is all rows."""
    label, size = "Trip", PART_TRIPS
    if dataset.kind == "paths":
        visits = max(dataset.details["sizes"]["detailed_visits"], 1)
        label, size = "Path", max(PART_VISITS * dataset.count // visits, 1)
    if dataset.count <= size:
        yield rows
    elif rows is not None:
        yield from np.split(rows, range(size, len(rows), size))
    else:
        # An edit may have left gaps among the rows, or added some beyond the count.
        query = f"""MATCH (x:{label} {{waygraph_key: $key}}) WHERE x.row >= $end
            RETURN x.row AS row ORDER BY x.waygraph_key, x.row LIMIT 1"""
        following = [{"row": 0}]
        while following:
            first = int(following[0]["row"])
            end = min(first + size, dataset.count) if first < dataset.count else first + size
            yield np.arange(first, end)
            following = store.read(query, key=dataset.key, end=end)
