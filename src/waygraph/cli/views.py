"""How each kind of result reads in a terminal."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import waygraph
from waygraph.cli.output import Row, cell, print_fields, print_json, print_rows, records, say

if TYPE_CHECKING:
    import pandas as pd

_BARS = " ▁▂▃▄▅▆▇█"
_UNITS = {"step_length": "m", "speed": "m/s", "radius_of_gyration": "m", "entropy": "bits", "dwell_time": "s"}
_EXAMPLES_SHOWN = 3


def present(table: "pd.DataFrame", command: str, *, as_json: bool = False) -> None:
    """Print the result of a command, by the view for it if there is one."""
    if as_json:
        print_json(records(table))
    elif table.empty:
        say("None found.")
    else:
        next((view for word, view in _VIEWS.items() if word in command.split()[:2]), _rows)(table)


def present_dataset(shown: dict[str, Any], *, as_json: bool, whole: bool = False) -> None:
    """Print a data set's size and ledger, and with `whole` all that is known of it."""
    if as_json:
        print_json(shown)
        return
    ledger, made = shown["ledger"], shown["provenance"]
    origin = "routed, not observed" if made.get("routed") else "synthetic" if shown["synthetic"] else None
    sizes = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in shown["sizes"].items())
    say(f"{shown['name']}: {sizes}", "bold")
    fields = {"origin": origin} | {name: shown[name] for name in ("network", "weights", "groups")}
    if whole:
        fields |= {name: shown[name] for name in ("derived_from", "zone", "attributes")}
        fields |= {name: made.get(name) for name in ("command", "options", "model", "created_at")}
        fields |= {
            "seed": None if made["seed"] is None else str(made["seed"]),
            "sources": [source["file"] for source in made["sources"]],
        }
    print_fields(fields)
    say(f"Read {ledger['read']:,} {ledger['unit']}, stored {ledger['stored']:,}.")
    for heading, counts in (("dropped", ledger["dropped"]), ("note", ledger["notes"])):
        for reason, count in counts.items():
            say(f"  {heading} {count:,}: {reason}", "yellow" if heading == "dropped" else "")
            for text in ledger["examples"].get(reason, [])[
                : None if whole else _EXAMPLES_SHOWN * (heading == "dropped")
            ]:
                say(f"    {text}", "dim")


def _rows(table: "pd.DataFrame") -> None:
    rows = records(table)
    for name in ("subpath", "places"):
        for row in rows:
            if row.get(name):
                row[name] = " > ".join("?" if node is None else str(node) for node in row[name])
    print_rows(rows)


def _prediction(table: "pd.DataFrame") -> None:
    _rows(table.drop(columns=["rule", "splits"]))
    say(f"Rule: {table['rule'].iloc[0]}. Splits: {table['splits'].max()}.", "dim")


def _percent(value: float | None, sign: str = "") -> str | None:
    return None if value is None else f"{value:{sign}.1%}"


def _comparison(table: "pd.DataFrame") -> None:
    def shown(row: Row) -> Row:
        distance = row["observed"] == 0 and row["error"] == row["value"]
        error, floor = (
            cell(row[name]) if distance else _percent(row[name], sign)
            for name, sign in (("error", "+"), ("floor", ""))
        )
        figures = {
            "observed": None if distance else row["observed"],
            "value": row["value"],
            "error": None if distance else error,
        }
        return {
            "dataset": row["dataset"],
            "metric": row["metric"],
            **figures,
            "floor": floor,
            "noise": _verdict(row["error"], row["floor_high"]),
        }

    print_rows([shown(row) for row in records(table)])
    say("The floor is the same difference between two samples of the observed data.", "dim")


def _scores(table: "pd.DataFrame") -> None:
    def shown(row: Row) -> Row:
        relative = row["metric"] in _UNITS
        error, low, high, size, floor = (
            _percent(row[name], "+" * name.startswith("error")) if relative else cell(row[name])
            for name in ("error", "error_low", "error_high", "abs_error", "floor")
        )
        return {
            "dataset": f"{row['model']}, trained on {row['trained_on']}",
            "metric": row["metric"],
            "observed": row["observed"] if relative else None,
            "value": row["value"],
            "error": error if relative else None,
            "95% of seeds": f"{low} to {high}" if row["seeds"] > 1 else None,
            "unsigned": size if relative and row["seeds"] > 1 else None,
            "floor": floor,
            "noise": _verdict(row["abs_error"], row["floor_high"]),
        }

    print_rows([shown(row) for row in records(table)])
    scored = "on held-out bikes" if table["held_out"].all() else "in sample"
    say(f"Scored {scored}. The floor is the unsigned error between two halves of the real group.", "dim")


def _verdict(error: float | None, floor_high: float | None) -> str | None:
    if error is None or floor_high is None:
        return None
    return "beyond" if abs(error) > floor_high + 1e-12 else "within"


def _mobility(table: "pd.DataFrame") -> None:
    rows = records(table)
    labels = list(dict.fromkeys(row["dataset"] for row in rows))

    def figures(row: Row) -> Row:
        unit = f" ({_UNITS[row['metric']]})" if row["metric"] in _UNITS else ""
        matched = {"size_matched": row["size_matched"], "p": row["p"]} if len(labels) > 1 else {}
        interval = None if row["low"] is None else f"{cell(row['low'])} to {cell(row['high'])}"
        raw = {"raw" if matched else "value": row["value"], "95% interval": interval, "note": row["note"]}
        return {"dataset": row["dataset"], "metric": row["metric"] + unit} | matched | raw

    for line in waygraph.verdicts(table):
        say(line + "\n")
    print_rows([figures(row) for row in rows if row["section"] == "metrics"])
    described: dict[str, dict[str, Any]] = {}
    for row in rows:
        if row["section"] == "description" or (row["section"] == "left_out" and row["value"]):
            described.setdefault(row["metric"], {"": row["metric"]})[row["dataset"]] = row["value"]
    print_rows(list(described.values()), ["", *labels])
    width = max(map(len, labels))
    say(f"{'':{width}}  " + "".join(f"{hour:<6}" for hour in range(0, 24, 3)) + "start hour", "dim")
    for label in labels:
        shares = [row["value"] for row in rows if row["dataset"] == label and row["section"] == "hours"]
        bars = (2 * _BARS[round(share / max(shares) * (len(_BARS) - 1))] for share in shares)
        say(f"{label:{width}}  {''.join(bars)}")


def _coverage(table: "pd.DataFrame") -> None:
    rows = records(table)
    print_rows(
        [row for row in rows if row["metric"] != "disagreement"], ["dataset", "other", "metric", "value"]
    )
    for pair in dict.fromkeys(
        (row["dataset"], row["other"]) for row in rows if row["metric"] == "disagreement"
    ):
        say(f"Where the visits of {pair[0]} and {pair[1]} differ most", "bold")
        places = [
            row | {"node": str(row["node"])}
            for row in rows
            if (row["dataset"], row["other"]) == pair and row["node"] is not None
        ]
        print_rows(places, ["node", "place", "visits", "other_visits"])


def _anomalies(table: "pd.DataFrame") -> None:
    _rows(table.drop(columns="found"))
    for label, rows in table.groupby("dataset", sort=False):
        say(f"{label}: {rows['found'].iloc[0]:,} found, {len(rows):,} listed.")


_VIEWS: dict[str, Callable[["pd.DataFrame"], None]] = {
    "compare": _comparison,
    "scores": _scores,
    "mobility": _mobility,
    "coverage": _coverage,
    "anomalies": _anomalies,
    "predict": _prediction,
    "curve": _prediction,
}
