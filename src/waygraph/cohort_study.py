"""The cohort paper's experiment (section 4): generators trained on several groups, scored on one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from waygraph.analysis.cohorts import Cohort
from waygraph.analysis.copying import copied_share, fingerprints
from waygraph.analysis.holding_out import split_by_vehicle
from waygraph.analysis.mobility import describe_mobility
from waygraph.analysis.mobility_metrics import METRICS
from waygraph.analysis.trip_comparison import compare_trips
from waygraph.cluster import workers
from waygraph.generating import checkpoint_folder
from waygraph.generators.checks import checked_trips
from waygraph.generators.registry import (
    PATH_MODELS,
    TRIP_MODELS,
    Model,
    checked_settings,
    fit_generator,
    keywords,
    model_name,
)
from waygraph.graph.catalog import get_dataset
from waygraph.graph.store import Store
from waygraph.model.errors import InputError
from waygraph.model.progress import progress
from waygraph.model.trips import Trips
from waygraph.selection import select

EVERYONE = "all"
_ATTRIBUTES = ("vehicle", "weight", "mode", "age", "birth_year", "gender", "user_type", "person")


@dataclass(frozen=True)
class _Run:
    """One training, and the seeds of the samples that are drawn from it."""

    model: Model
    settings: Mapping[str, Any]
    group: str
    seeds: Sequence[int]


def study_cohorts(
    store: Store,
    name: str,
    *,
    target: str = "elderly",
    models: Sequence[Model] | None = None,
    train_on: Sequence[str] | None = None,
    seeds: int = 5,
    held_out: bool = True,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    scheduler: str | None = None,
) -> dict[str, pd.DataFrame]:
    """The tables `mobility`, of the real groups, and `scores`, of each model and training group against `target`.

    The models are by default markov and cohort, and the training groups all, young and the target.
    Each seed splits the vehicles in two, trains on
    one half and is scored on the other. Without `held_out` a model is trained once, on all vehicles, and scored on
    them. Each of `settings` goes to the models that have it. The graph is not changed.
    """
    if seeds < 1:
        raise InputError(f"--seeds must be at least 1, not {seeds}.")
    models = list(dict.fromkeys(models or ("markov", "cohort")))
    tuned = _settings_by_model(models, settings or {})
    dataset = get_dataset(store, name, "trips")
    trained = list(dict.fromkeys(train_on or [EVERYONE, *["young"] * ("young" in dataset.groups), target]))
    parts = {
        group: select(store, name if group == EVERYONE else f"{name}:{group}")
        for group in dict.fromkeys([EVERYONE, *trained, target])
    }
    with workers(scheduler) as mapper:
        groups = {group: part.trips(store, attributes=_ATTRIBUTES) for group, part in parts.items()}
        numbers = range(seed, seed + seeds)
        runs = [
            _Run(model, own, group, some)
            for model, own in zip(models, tuned, strict=True)
            for group in trained
            for some in ([[number] for number in numbers] if held_out else [numbers])
        ]
        with progress("Measuring the groups"):
            mobility = describe_mobility(
                {parts[group].label: trips for group, trips in groups.items()}, seed=seed
            )
            floors = compare_trips(groups[target], groups[target], seed=seed).set_index("metric")
        results = []
        with progress("Training and scoring", len(runs)) as advance:
            for result in mapper(_score, runs, groups, target, held_out, checkpoint_folder()):
                results.append(result)
                advance(1)
    scores = _summary(pd.concat(results), floors.filter(METRICS, axis=0)).assign(held_out=held_out)
    return {"mobility": mobility, "scores": scores}


def _settings_by_model(models: Sequence[Model], settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    for name in set(map(model_name, models)) & PATH_MODELS.keys():
        raise InputError(
            f"{name} makes paths, and the study needs trips. Choose from {', '.join(TRIP_MODELS)}."
        )
    names = [[name for name in settings if name.replace("-", "_") in keywords(model)] for model in models]
    for name in settings.keys() - set().union(*names):
        raise InputError(
            f"None of the models has the setting {name!r}. Add the one that has it, with --model."
        )
    return [
        checked_settings(model, {name: settings[name] for name in own})
        for model, own in zip(models, names, strict=True)
    ]


def _score(groups: Mapping[str, Trips], target: str, held_out: bool, folder: Path, run: _Run) -> pd.DataFrame:
    """The rows of `compare` for each sample, but with copies looked for in the training data."""
    training, real = groups, groups[target]
    if held_out:
        training, real = split_by_vehicle(
            {name: groups[name] for name in (EVERYONE, run.group)}, real, run.seeds[0]
        )
    name, data = model_name(run.model), training[run.group]
    population = None if run.group == EVERYONE else training[EVERYONE]
    fitted = fit_generator(
        run.model, data, population=population, seed=run.seeds[0], folder=folder, **run.settings
    )
    seen, tables = fingerprints(Cohort.of(data, run.group)), []
    for seed in run.seeds:
        sample = checked_trips(fitted.sample(real, np.random.default_rng(seed)), name)
        table = compare_trips(real, sample, repeats=3, seed=seed, labels=(target, name))
        copies = table["metric"] == "copied_share"
        table.loc[copies, ["value", "error"]] = copied_share(fingerprints(Cohort.of(sample, name)), seen)
        if held_out:
            table.loc[copies, ["floor", "floor_high"]] = copied_share(
                fingerprints(Cohort.of(real, target)), seen
            )
        tables.append(table[table["metric"] != "trips"])
    return pd.concat(tables).assign(model=name, trained_on=run.group)


def _summary(results: pd.DataFrame, floors: pd.DataFrame) -> pd.DataFrame:
    """Means and 95% ranges over the seeds. The five metrics' floors are between halves of the whole target."""
    runs = results.assign(abs_error=results["error"].abs()).groupby(
        ["model", "trained_on", "metric"], sort=False
    )
    table = runs[["observed", "value", "error", "abs_error", "floor", "floor_high"]].mean()
    for column, prefix in (("value", ""), ("error", "error_")):
        table[f"{prefix}low"], table[f"{prefix}high"] = (
            runs[column].quantile(0.025),
            runs[column].quantile(0.975),
        )
    table = table.assign(seeds=runs.size()).reset_index()
    for column in ("floor", "floor_high"):
        table[column] = table["metric"].map(floors[column]).fillna(table[column])
    return table
