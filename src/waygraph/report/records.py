"""How a report was made, and from what. Ids, rows and file names stay out, as any may name a person."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from waygraph.report.page import Block, Section, Table

_TEXT_OPTIONS = {
    "network",
    "selection",
    "like",
    "mode",
    "modes",
    "tz",
    "crs",
    "place",
    "weights",
    "date_order",
}
_NOISE = (
    "Two samples of the same people never agree exactly. The noise of a measure is how far two random halves of the "
    "observed data differ in it, at the 95th percentile of repeated splits. Halves are split by person or vehicle "
    "where those are known. A difference up to the noise is within it. That does not prove two sets equal: the less "
    "data, the wider the noise."
)
_CHANCE = (
    "A perfect generator would still exceed the noise in about one measure of twenty. So a difference is called clear "
    "only past a wider limit, which grows with the number of measures and groups that a candidate is judged on "
    "(Bonferroni's correction). Related measures rise and fall together, so their count is not a score."
)
_PATHS = (
    "Paths are analysed as in “Higher-order Network Analysis of Human Mobility Data”. A model of order k predicts the "
    "next node from the last k, and a likelihood-ratio test picks the optimal order. Mismatch is the Jaccard "
    "distance between two sets of subpaths, and divergence is the Jensen-Shannon divergence of their frequencies."
)
_TRIPS = (
    "Trips are analysed as in “Towards Inclusive Mobility Modeling” (arXiv:2606.31207). A trajectory is one vehicle's "
    "trips in time order, or one person's for GPS data. Distance and speed are in a straight line. The radius of "
    "gyration is the spread of a trajectory's destinations, and dwell time the gap between its trips, if under a "
    "day. Trips that end where they began are left out of these measures."
)


def methods(rules: Mapping[str, str], least: int, settings: str, *, paths: bool, trips: bool) -> Section:
    """The methods in a few paragraphs. `rules` says what counts as a traveller in each selection."""
    privacy = (
        f"This page holds no single path, and no figure for a place or group with fewer than {least} travellers. "
        "Places have classes and not counts, and a gap that a few travellers could make is not shown. Generated "
        "data may copy real journeys, so it shows only where enough real travellers went too. "
        + " ".join(f"In {label}, a traveller is {rule}." for label, rule in rules.items())
    )
    if any(not rule.startswith("a person") for rule in rules.values()):
        privacy += " Where the data names no persons, that is a stand-in: one very active person may count as several."
    return Section("Methods", [_NOISE, _CHANCE, *[_PATHS] * paths, *[_TRIPS] * trips, privacy, settings])


def records(datasets: Sequence[Mapping[str, Any]]) -> Section:
    """The ledger and the provenance of data sets, each as `show` gives it."""
    ledger, origins = [], []
    for dataset in datasets:
        name, counts, made = dataset["name"], dataset["ledger"], dataset["provenance"]
        ledger += [(name, outcome, counts[outcome], counts["unit"]) for outcome in ("read", "stored")]
        for outcome, key in (("dropped", "dropped"), ("note", "notes")):
            ledger += [(name, outcome, count, reason) for reason, count in counts[key].items()]
        origins.append(
            {
                "dataset": name,
                "origin": "synthetic" if dataset["synthetic"] else "observed",
                "made_by": f"{made['command']} ({_options(made)})".removesuffix(" ()"),
                "made_from": ", ".join(dataset["derived_from"]) or _files(made["sources"]),
                "made_on": made["created_at"][:10],
                "version": made["waygraph"],
            }
        )
    blocks: list[Block] = [
        Table(
            "Ledger",
            pd.DataFrame(ledger, columns=["dataset", "outcome", "count", "what"]),
            "Every record that was read is stored, or dropped for a reason.",
        ),
        Table(
            "Provenance",
            pd.DataFrame(origins),
            "File names and examples of dropped records can name people. Whoever holds the data has them in "
            "“waygraph show”. The checksum of several files is that of their sorted checksums.",
        ),
    ]
    return Section("Ledger and provenance", blocks)


def _options(made: Mapping[str, Any]) -> str:
    options = made["options"] | {"seed": made["seed"]}
    return ", ".join(
        f"{name.replace('_', ' ')} {' '.join(value) if isinstance(value, list) else value}"
        for name, value in options.items()
        if (value and name in _TEXT_OPTIONS) or (isinstance(value, int | float) and value is not False)
    )


def _files(sources: Sequence[Mapping[str, Any]]) -> str:
    if not sources:
        return ""
    sums, size = sorted(source["sha256"] for source in sources), sum(source["bytes"] for source in sources)
    digest = sums[0] if len(sums) == 1 else hashlib.sha256("".join(sums).encode()).hexdigest()
    return f"{len(sums):,} file{'s' * (len(sums) > 1)}, {size:,} bytes, SHA-256 {digest[:16]}…"
