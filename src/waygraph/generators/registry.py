"""The built-in generators by name, and fitting any generator."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from waygraph.generators.interface import Generator
from waygraph.model.errors import InputError
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.trips import Trips

TRIP_MODELS = {"cohort": "cohort:CohortModel", "markov": "markov:MarkovChain", "llm": "llm:LanguageModel"}
PATH_MODELS = {
    "route-choice": "route_choice:RouteChoice",
    "multi-order": "multi_order:MultiOrder",
    "shortest": "shortest:Shortest",
    "random-walk": "random_walk:RandomWalk",
}
MODELS = TRIP_MODELS | PATH_MODELS
_CONTEXT = ("network", "population", "seed", "folder")

Model = str | type[Generator[Any]]
"""The name of a built-in generator, or a class of the user's own."""


def model_class(model: Model) -> type[Generator[Any]]:
    """The class of a model."""
    if not isinstance(model, str):
        return model
    if model not in MODELS:
        raise InputError(f"There is no model {model!r}. Choose from {', '.join(MODELS)}.")
    try:
        found: type[Generator[Any]] = resolve_name(f"{__package__}.{MODELS[model]}")
    except ModuleNotFoundError as error:
        raise InputError(
            f"{model} needs {error.name}. In a clone of waygraph, run: pip install '.[{model}]'"
        ) from error
    return found


def model_name(model: Model) -> str:
    """What a model is called in tables and provenance."""
    if isinstance(model, str):
        return model
    place = f"{model.__module__}:{model.__qualname__}"
    return next((name for name in MODELS if place == f"{__package__}.{MODELS[name]}"), model.__name__)


def keywords(model: Model) -> dict[str, Any]:
    """What a model's `fit` takes beside the data, with the defaults."""
    parameters = list(inspect.signature(model_class(model).fit).parameters.values())[1:]
    return {parameter.name: parameter.default for parameter in parameters}


def checked_settings(model: Model, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings under the names that `fit` has for them, each of its default's type."""
    defaults = {name: value for name, value in keywords(model).items() if name not in _CONTEXT}
    checked = {}
    for given, value in settings.items():
        name = given.replace("-", "_")
        if name not in defaults:
            known = f"It has: {', '.join(defaults)}." if defaults else "It has none."
            raise InputError(f"{model_name(model)} has no setting {given!r}. {known}")
        kind = type(defaults[name])
        try:
            checked[name] = kind(value) if isinstance(value, str) and kind in (int, float) else value
        except ValueError as error:
            raise InputError(f"{given} must be a {'whole ' * (kind is int)}number, not {value!r}.") from error
    return checked


def fit_generator(
    model: Model,
    data: Paths | Trips,
    *,
    network: Network | None = None,
    population: Trips | None = None,
    seed: int = 0,
    folder: Path | None = None,
    **settings: Any,
) -> Generator[Any]:
    """Fit a model on values in memory. Paths come with the `network` that they lie on, if any."""
    name = model_name(model)
    if name in TRIP_MODELS and not isinstance(data, Trips):
        raise InputError(f"{name} learns from trips. For paths, choose from {', '.join(PATH_MODELS)}.")
    if name in PATH_MODELS and isinstance(data, Trips):
        data = data.station_paths()
    context = zip(_CONTEXT, (network, population, seed, folder), strict=True)
    wanted = {name: value for name, value in context if name in keywords(model)}
    return model_class(model).fit(data, **wanted, **checked_settings(model, settings))
