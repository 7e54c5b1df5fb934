"""The plain sentences that a report opens with."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from waygraph.report.measures import COPIES, TRIP_MEASURES
from waygraph.report.page import Finding, listed
from waygraph.report.verdicts import BEYOND, BORDERLINE, UNKNOWN, WITHIN, amount

_GROUPS_TOLD = 4
_WIDE_NOISE = 0.25
_FEW_RIDERS = 0.5


def comparison_findings(
    judged: pd.DataFrame, observed: str, *, preposition: str = "for"
) -> Iterator[Finding]:
    """For each candidate, where it is within the noise, where not, and `for` which group."""
    for candidate, rows in judged[judged["metric"] != COPIES].groupby("candidate", sort=False):
        known = rows[rows["verdict"] != UNKNOWN]
        if known.empty:
            yield Finding(
                BORDERLINE, f"“{observed}” is too small to judge “{candidate}”.", "Its noise is unknown."
            )
        elif (known["group"] == "").all():
            yield _whole(str(candidate), observed, known)
        else:
            yield _by_group(str(candidate), observed, known, preposition)
    copying = judged[(judged["metric"] == COPIES) & (judged["verdict"] == BEYOND)]
    for row in copying.sort_values("error", ascending=False).drop_duplicates("candidate").itertuples():
        where = f" {preposition} {row.group}" * bool(row.group)
        yield Finding(
            BEYOND,
            f"“{row.candidate}” repeats real journeys{where}.",
            f"{amount(row)} of its journeys equal an observed one, where {amount(row, 'floor')} of the observed "
            "equal someone else's. Copies flatter its scores, and may expose people.",
        )
    passed = judged[judged["verdict"].isin([WITHIN, BORDERLINE]) & ~judged["distance"].astype(bool)]
    if len(vague := passed[passed["floor_high"] > _WIDE_NOISE]):
        yield Finding(
            "note",
            f"The data says little about {listed(list(vague['theme'].unique()))}.",
            f"Its own noise there reaches {vague['floor_high'].max():.0%}, so a large error could pass.",
        )


def _whole(candidate: str, observed: str, rows: pd.DataFrame) -> Finding:
    failed, near = ((rows["verdict"] == verdict).sum() for verdict in (BEYOND, BORDERLINE))
    if failed:
        lead = f"“{candidate}” differs clearly from “{observed}” in {failed} of {len(rows)} measures."
        return Finding(BEYOND, lead, f"It is off in {_failures(rows)}. {_passes(rows)}")
    if near:
        names = listed(list(rows.loc[rows["verdict"] == BORDERLINE, "name"]), 4)
        return Finding(
            WITHIN if near <= len(rows) / 4 else BORDERLINE,
            f"“{candidate}” shows no clear difference from “{observed}”.",
            f"It is within the noise in {len(rows) - near} of {len(rows)} measures, and just past it in {names}. "
            "Among so many measures, chance alone can put one that far.",
        )
    lead = f"“{candidate}” is within the noise of “{observed}” in all {len(rows)} measures."
    return Finding(WITHIN, lead, f"They cover {listed(list(rows['theme'].unique()))}.")


def _by_group(candidate: str, observed: str, rows: pd.DataFrame, preposition: str) -> Finding:
    groups = {str(group): part for group, part in rows.groupby("group", sort=False)}
    failed = {group: (part["verdict"] == BEYOND).sum() for group, part in groups.items()}
    worst = sorted(filter(failed.get, groups), key=failed.__getitem__, reverse=True)
    fine = [group for group in groups if not failed[group]]
    if not worst:
        return Finding(
            WITHIN,
            f"“{candidate}” shows no clear difference from “{observed}” {preposition} {listed(fine)}.",
            f"It is within the noise in {(rows['verdict'] == WITHIN).sum()} of {len(rows)} measures.",
        )
    points = [
        f"{preposition.capitalize()} {group}, it is off in {failed[group]} of {len(groups[group])} measures: "
        f"{_failures(groups[group], evidence=2)}. {_passes(groups[group]) if failed[group] <= 2 else ''}"
        for group in worst[:_GROUPS_TOLD]
    ]
    lead = f"“{candidate}” differs clearly from “{observed}” {preposition} {listed(worst, _GROUPS_TOLD)}."
    if fine:
        return Finding(
            BEYOND, f"{lead} It shows no clear difference {preposition} {listed(fine)}.", "", points
        )
    best = worst[-1]
    closest = f" It comes closest {preposition} {best}." * (
        list(failed.values()).count(failed[best]) == 1 < len(worst)
    )
    return Finding(BEYOND, lead + closest, "", points)


def _failures(rows: pd.DataFrame, evidence: int = 4) -> str:
    """Each theme that fails, the clearest first. The first few come with their worst measure."""
    failing = rows[rows["verdict"] == BEYOND].sort_values("excess", ascending=False, kind="stable")
    told: list[str] = []
    row: Any
    for row in failing.drop_duplicates("theme").itertuples():
        if row.distance and row.floor_high:
            fact = f"{row.excess:.{int(row.excess < 10)}f} times the noise"
        else:
            fact = f"{row.name} {amount(row)}".removeprefix(f"{row.theme} ")
        told.append(f"{row.theme} ({fact})" if len(told) < evidence else str(row.theme))
    return listed(told)


def _passes(rows: pd.DataFrame) -> str:
    themes = rows.groupby("theme", sort=False)["verdict"].agg(frozenset)
    within = [str(theme) for theme, found in themes.items() if found == {WITHIN}]
    near = [str(theme) for theme, found in themes.items() if BORDERLINE in found and BEYOND not in found]
    sentences = [f"It is within the noise in {listed(within)}."] * bool(within)
    return " ".join(sentences + [f"It is too close to call in {listed(near)}."] * bool(near))


def cohort_findings(mobility: pd.DataFrame) -> Iterator[Finding]:
    """How the real groups differ from the smallest at equal size, and which gaps come of size alone."""
    figures = mobility.set_index(["dataset", "metric"])["value"].to_dict()
    for (label, against), rows in mobility.dropna(subset="p").groupby(["dataset", "against"], sort=False):
        real, artefacts = [], []
        for row in rows.to_dict("records"):
            name, theirs = TRIP_MEASURES[row["metric"]].name, figures[against, row["metric"]]
            gap, raw = (theirs / base - 1 if base else 0 for base in (row["size_matched"], row["value"]))
            if row["different"]:
                real.append(f"{name} ({gap:+.0%})".replace("(-", "(−"))
            if abs(raw) > 0.1 and (not row["different"] or 0 <= row["gap_left"] < 0.5):
                artefacts.append(name)
        sentences = [f"Its figures differ in {listed(real)}." if real else "No gap is more than chance."]
        sentences += [f"Most of the raw gap in {listed(artefacts)} is gone at equal size."] * bool(artefacts)
        yield Finding("note", f"Real “{against}” against real “{label}”, at equal size.", " ".join(sentences))


def few_riders(mobility: pd.DataFrame, label: str) -> Iterator[Finding]:
    """A warning if a handful of people may have made most of a selection's trips."""
    rows = mobility[(mobility["dataset"] == label) & (mobility["metric"] == "top_5_share")]
    for share in rows.loc[rows["value"] > _FEW_RIDERS, "value"]:
        text = f"Five persons, or five pairs of birth year and gender, make {share:.0%} of its trips."
        yield Finding("note", f"“{label}” may be a few people.", text)
