import numpy as np
import pandas as pd
import pytest

from waygraph.report.findings import comparison_findings
from waygraph.report.verdicts import judge


def scores(errors, group="", floor=0.01, high=0.02):
    rows = {"metric": list(errors), "error": list(errors.values()), "floor": floor, "floor_high": high}
    return pd.DataFrame(rows).assign(candidate="sim", group=group, observed=2.0)


def told(*tables):
    findings = comparison_findings(judge(pd.concat(tables), trips=True), "real")
    return [(finding.tone, " ".join([finding.lead, finding.text, *finding.points])) for finding in findings]


@pytest.mark.parametrize(("metric", "centre"), [("speed", 0), ("hourly_jsd", 10)])
def test_chance_seldom_makes_a_clear_difference(metric, centre):
    """A thousand perfect generators, each with twenty independent metrics whose floors come from ten splits."""
    rng = np.random.default_rng(0)
    splits = np.abs(rng.normal(centre, size=(20_000, 10)))
    table = pd.DataFrame({"candidate": np.repeat(range(1000), 20).astype(str), "group": "", "metric": metric})
    table = table.assign(
        observed=1.0,
        error=rng.normal(centre, size=20_000),
        floor=splits.mean(1),
        floor_high=np.quantile(splits, 0.95, 1),
    )

    def share_with(verdicts, table):
        return judge(table, trips=True)["verdict"].isin(verdicts).groupby(table["candidate"]).any().mean()

    assert share_with(["borderline", "beyond"], table) > 0.7
    assert share_with(["beyond"], table) < 0.1
    assert share_with(["beyond"], table.assign(error=table["error"] + 8 * (table.index % 20 == 0))) > 0.9


def test_sentences_say_where_it_fails_and_where_not():
    [(tone, words)] = told(
        scores({"trips": 5, "speed": -0.3, "entropy": 0.01, "dwell_time": 0.021, "hourly_jsd": 0.1})
    )
    assert tone == "beyond"
    assert words == (
        "“sim” differs clearly from “real” in 2 of 4 measures. It is off in speed (−30%) and time of day (5.0 times the noise). "
        "It is within the noise in variety of destinations. It is too close to call in time between trips."
    )


@pytest.mark.parametrize(
    ("error", "expected"),
    [(-0.02, "is within the noise of “real” in all 2 measures"), (0.021, "shows no clear difference")],
)
def test_a_pass_is_told_from_a_near_miss(error, expected):
    [(tone, words)] = told(scores({"speed": error, "entropy": 0}))
    assert tone != "beyond"
    assert expected in words


def test_sentences_name_the_group():
    [(_, words)] = told(scores({"speed": 0.0}, "gender=male"), scores({"speed": 0.5}, "gender=female"))
    assert words.startswith(
        "“sim” differs clearly from “real” for gender=female. It shows no clear difference for gender=male."
    )


def test_copies_and_thin_data_are_not_passed_off_as_success():
    _, (tone, copies) = told(scores({"speed": 0.0, "copied_share": 0.9}))
    assert tone == "beyond"
    assert "90% of its journeys equal an observed one" in copies
    assert "says little about speed" in told(scores({"speed": 0.4}, floor=0.3, high=0.6))[1][1]
    assert "too small to judge" in told(scores({"speed": 0.4}, floor=np.nan, high=np.nan))[0][1]
