"""Generate synthetic paths or trips from a selection, back into the graph."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from waygraph.generators.checks import checked_paths, checked_trips
from waygraph.generators.interface import Generator
from waygraph.generators.random_walk import uniform_starts
from waygraph.generators.registry import (
    MODELS,
    PATH_MODELS,
    TRIP_MODELS,
    Model,
    checked_settings,
    fit_generator,
    keywords,
    model_name,
)
from waygraph.graph.catalog import Dataset, get_dataset
from waygraph.graph.lifecycle import Entry, check_available
from waygraph.graph.server import LocalServer
from waygraph.graph.store import Store
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.progress import progress
from waygraph.model.trips import Trips
from waygraph.saved_generators import check_folder, load_generator, read_index, save_generator
from waygraph.saving import provenance, save
from waygraph.selection import Selection, check_comparable, read_network, select

DEFAULT_WALKS = 10_000
DEFAULT_STEPS = 200
_MODELLED = ("vehicle", "weight", "mode")
"""The attributes of trips that the built-in generators use."""


def generate(
    store: Store,
    model: Model | Generator[Any] | Path,
    selection: str,
    name: str,
    *,
    like: str | None = None,
    count: int | None = None,
    steps: int | None = None,
    settings: Mapping[str, Any] | None = None,
    save_to: Path | str | None = None,
    seed: int = 0,
    replace: bool = False,
) -> dict[str, Any]:
    """Fit a model on a selection and store a sample as the data set `name`. Returns what `show` would.

    `model` is a built-in name or a generator class. It may also be a fitted generator, or the folder that one
    was saved to, and then the selection is only imitated. The sample copies the size, lengths and endpoints of
    `like`, by default the selection itself; `count` sets another number of paths or trajectories.
    `random-walk` also takes a network as its selection, and with no `like` then walks `steps` detailed steps
    from random junctions.
    """
    kind, fitted, about = _resolve(model)
    title = model_name(kind)
    if fitted is not None and (settings or like):
        raise InputError(
            "A fitted generator takes no settings, and imitates the selection. Leave out --set and --like."
        )
    settings = checked_settings(kind, settings or {})
    check_available(store, name, replace=replace)
    if save_to is not None:
        check_folder(Path(save_to), replace=replace)
    source = get_dataset(store, selection.partition(":")[0])
    bare = source.kind == "network" and title == "random-walk" and ":" not in selection
    if steps is not None and (like or not bare):
        raise InputError(
            "--steps is for random walks on a bare network. Other samples take their lengths from data."
        )
    options = {"selection": selection, "like": like, "count": count, "steps": steps, **settings}
    made = provenance(f"generate {title}", options=options, seed=seed, synthetic=True)
    rng = np.random.default_rng(seed)
    if bare and like is None:
        network = read_network(store, source.name)
        count, steps = DEFAULT_WALKS if count is None else count, DEFAULT_STEPS if steps is None else steps
        starts, count = uniform_starts(network, count, steps, rng), None
        material = _Material(lambda: starts, starts, (source,), source, network)
    else:
        material = _material(store, kind, source, like if bare and like else selection, like)
    if fitted is None:
        with progress(f"Fitting {title}"):
            fitted = fit_generator(
                kind, material.training(), network=material.network, population=material.population(), seed=seed,
                folder=checkpoint_folder(), **settings,
            )  # fmt: skip

    about = about or {"trained_on": selection, "seed": seed, "settings": settings}
    made["model"] = about | getattr(fitted, "summary", {})
    if save_to is not None:
        save_generator(fitted, save_to, replace=replace, about=about)
    with progress("Generating"):
        drawn = fitted.sample(material.image, rng, count)
    if isinstance(material.image, Trips):
        drawn = checked_trips(drawn, title)
        ledger = Ledger("trips", len(drawn))
    else:
        drawn, ledger = checked_paths(drawn, material.network, title)
    entry = Entry(name, ledger, made, replace, network=material.streets, sources=material.sources)
    return save(store, entry, drawn, material.network)


@dataclass(frozen=True)
class _Material:
    """What a generator is given. What only its fitting needs is read when it is asked for."""

    training: Callable[[], Paths | Trips]
    image: Paths | Trips
    sources: tuple[Dataset, ...]
    streets: Dataset | None = None
    network: Network | None = None
    population: Callable[[], Trips | None] = lambda: None


def _material(store: Store, model: Model, source: Dataset, selection: str, like: str | None) -> _Material:
    training, title = select(store, selection), model_name(model)
    template = training if like in (None, selection) else select(store, str(like))
    sources = source, template.dataset
    if title in TRIP_MODELS or (title not in PATH_MODELS and source.kind == "trips"):
        trips = cache(lambda part: part.trips(store, attributes=None if title not in MODELS else _MODELLED))

        def population() -> Trips | None:
            wanted = training.rows is not None and "population" in keywords(model)
            return trips(Selection(source.name, source)) if wanted else None

        return _Material(lambda: trips(training), trips(template), sources, population=population)
    if source.kind == "network" and training.dataset.network_key != source.key:
        raise InputError(f"{like} does not lie on the network {source.name!r}. Choose paths that do.")
    check_comparable([training, template])
    network = training.network(store)
    streets = None if network is None else get_dataset(store, str(training.dataset.network))
    paths = cache(lambda part: part.detailed_paths(store, network))
    return _Material(lambda: paths(training), paths(template), sources, streets, network)


def checkpoint_folder() -> Path:
    """Where long trainings keep their state, so that the same command carries on after an interruption."""
    return LocalServer().home / "training"


def _resolve(model: Model | Generator[Any] | Path) -> tuple[Model, Generator[Any] | None, dict[str, Any]]:
    """The kind of model; and if it is fitted already, the generator and what is known of its training."""
    if isinstance(model, Path) or (isinstance(model, str) and model not in MODELS and Path(model).is_dir()):
        fitted = load_generator(model)
        return (
            type(fitted),
            fitted,
            read_index(Path(model))["about"] | {"saved_as": Path(model).resolve().name},
        )
    if isinstance(model, str | type):
        return model, None, {}
    return type(model), model, {"trained_on": None}
