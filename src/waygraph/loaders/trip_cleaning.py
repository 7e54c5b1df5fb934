"""Riders' ages, without those that cannot be true."""

import numpy as np
import pandas as pd

from waygraph.model.arrays import Bools

OLDEST_AGE = 100
DEFAULT_BIRTH_YEAR = 1969
"""What Citi Bike's sign-up form holds until the rider changes it."""


def rider_ages(table: pd.DataFrame, gender_asked: Bools) -> dict[str, Bools]:
    """Set `age`: as stated, or the trip's year less the birth year. Returns the rows made unknown, by reason."""
    blank = pd.Series(np.nan, table.index)
    birth = np.floor(table.get("birth_year", blank).to_numpy(np.float64))
    stated = np.floor(table.get("age", blank).to_numpy(np.float64))
    age = np.where(np.isnan(stated), table["started_at"].dt.year.to_numpy(np.float64) - birth, stated)
    implausible = (age > OLDEST_AGE) | (age < 0)
    default = (birth == DEFAULT_BIRTH_YEAR) & gender_asked & table.get("gender", blank).isna().to_numpy()
    for name, values, doubted in (
        ("age", age, implausible | default),
        ("birth_year", birth, np.abs(birth) > 9999),
    ):
        unknown = doubted | np.isnan(values)
        table[name] = pd.arrays.IntegerArray(np.where(unknown, 0, values).astype(np.int64), unknown)
    return {
        f"age over {OLDEST_AGE} or under 0, so unknown": implausible,
        f"birth year {DEFAULT_BIRTH_YEAR} with no gender is the form's default, so the age is unknown": default,
    }
