"""The attributes of matched paths, typed once for all files so that they agree."""

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.loaders.cells import attribute_values, numbers
from waygraph.loaders.trip_cleaning import OLDEST_AGE
from waygraph.loaders.trip_layouts import GENDERS
from waygraph.model.ledger import Ledger
from waygraph.model.paths import with_ids
from waygraph.model.trips import NO_TIME, zoned

_LAST_SECOND = 253_402_214_400
"""The eve of the year 10000."""
_TAKEN = ("row", "nodes", "detail", "metres")
"""Names that a stored path has a use for. A file's column is kept as `source_<name>`."""


def path_table(matched: pd.DataFrame, zone: str, ledger: Ledger) -> pd.DataFrame:
    """From times in seconds and attributes as text. Paths that would share an id get `#1`, `#2` and so on."""
    places = matched.pop("_place")
    table = matched.dropna(axis=1, how="all").rename(columns={name: f"source_{name}" for name in _TAKEN})
    for name in table.columns.drop(["id", "mode", "matched_share", "fix_distance"]):
        if name in ("started_at", "ended_at"):
            seconds = table[name].where(table[name].between(0, _LAST_SECOND))
            table[name] = zoned((seconds * 1000).round().fillna(NO_TIME).to_numpy(np.int64), zone)
            continue
        table[name] = text = table[name].astype("str")
        column = pa.chunked_array([pa.array(text.to_numpy(object), pa.string(), from_pandas=True)])
        if name == "weight":
            weight = numbers(column)[0]
            ledger.note(
                "paths with no weight above zero, which count once",
                (~(weight > 0)).sum(),
                places[~(weight > 0)],
            )
            table[name] = np.where(weight > 0, weight, 1.0)
        elif name == "age":
            age = pd.Series(np.floor(numbers(column)[0]))
            table[name] = age.where(age.between(0, OLDEST_AGE)).astype("Int64")
            doubted = table[name].isna() & text.notna()
            ledger.note(
                f"ages that are no number from 0 to {OLDEST_AGE}, left unknown",
                doubted.sum(),
                places[doubted],
            )
        elif name == "gender":
            table[name] = text.str.lower().map(lambda word: GENDERS.get(word, word)).astype("str")
        elif name != "person":
            table[name] = attribute_values(column)
    if {"started_at", "ended_at"}.difference(table):
        table = table.drop(columns=["started_at", "ended_at"], errors="ignore")
    table["id"] = table["id"].astype("str")
    while (shared := table["id"].duplicated(keep=False)).any():
        table.loc[shared, "id"] += "#" + (table[shared].groupby("id").cumcount() + 1).astype("str")
    return with_ids(table)
