import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from waygraph import InputError
from waygraph.model.conditions import parse_condition, quoted

TABLE = pd.DataFrame(
    {
        "age": pd.array([20, 40, 70, None], "Int64"),
        "gender": pd.Categorical(["female", "male", None, "female"]),
        "started_at": pd.to_datetime(
            ["2020-01-06 08:30", "2020-06-07 23:10", "2019-01-01 08:00", "2019-05-05 12:00"]
        ).tz_localize("Asia/Tokyo"),
    }
)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("age >= 40", [1, 2]),
        ("AGE BETWEEN 20 AND 40", [0, 1]),
        ("20 < age <= 70", [1, 2]),
        ("not age > 30", [0]),
        ("age is null or gender is null", [2, 3]),
        ("gender = 'Female' and age is not null", [0]),
        ("gender != female", [1]),
        ("age in (20, 70)", [0, 2]),
        ("age not in [20]", [1, 2]),
        ("age = 70 or age = 20 and gender = 'male'", [2]),
        ("(age = 70 or age = 40) and gender = 'male'", [1]),
        ("hour = 8 and year = 2020", [0]),
        ("weekday >= 6", [1, 3]),
        ("started_at < '2019-05-05 12:00'", [2]),
        ('gender = "x\'}) DETACH DELETE n //"', []),
    ],
)
def test_worked_conditions(condition, rows):
    assert np.flatnonzero(parse_condition(condition).matches(TABLE)).tolist() == rows


@pytest.mark.parametrize(
    "condition",
    [
        "",
        "age >",
        "age >= 50) DETACH DELETE n //",
        "age > 1 OR 1=1",
        "__import__('os')",
        "age = 'old'",
        "shoe = 4",
        "(" * 500,
        "a" * 20_000,
    ],
)
def test_other_text_is_refused(condition):
    with pytest.raises(InputError):
        parse_condition(condition).matches(TABLE)


@given(st.text(st.characters(codec="ascii", exclude_characters="\0")))
def test_any_text_can_be_quoted(text):
    table = pd.DataFrame({"label": pd.Series([text, text + "x"], dtype="str")})
    assert parse_condition(f"label = {quoted(text)}").matches(table).tolist() == [True, False]
