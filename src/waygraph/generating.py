"""Generate synthetic paths or trips from a selection, back into the graph."""

from typing import Any

import numpy as np

from waygraph.generators.interface import Generator, Value
from waygraph.generators.markov import MarkovChain
from waygraph.generators.random_walk import RandomWalk, uniform_starts
from waygraph.graph.catalog import Dataset, get_dataset
from waygraph.graph.lifecycle import Entry, check_available
from waygraph.graph.store import Store
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.progress import progress
from waygraph.model.trips import Trips
from waygraph.saving import provenance, save
from waygraph.selection import check_comparable, read_network, select

PATH_MODELS: dict[str, type[Generator[Paths]]] = {"random-walk": RandomWalk}
TRIP_MODELS: dict[str, type[Generator[Trips]]] = {"markov": MarkovChain}
DEFAULT_WALKS = 10_000
DEFAULT_STEPS = 200


def generate(
    store: Store,
    model: str,
    selection: str,
    name: str,
    *,
    like: str | None = None,
    count: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    replace: bool = False,
) -> dict[str, Any]:
    """Fit a model on a selection and store a sample as the data set `name`. Returns what `show` would.

    The sample copies the size, lengths and starts of `like`, by default the selection itself; `count` sets
    another number of paths or trajectories. `random-walk` also takes a network as its selection, and with
    no `like` then walks `steps` detailed steps from random junctions.
    """
    if model not in PATH_MODELS | TRIP_MODELS:
        raise InputError(f"There is no model {model!r}. Choose from {', '.join(PATH_MODELS | TRIP_MODELS)}.")
    check_available(store, name, replace=replace)
    source, rng = get_dataset(store, selection.partition(":")[0]), np.random.default_rng(seed)
    bare = source.kind == "network" and model == "random-walk" and ":" not in selection
    if steps is not None and (like or not bare):
        raise InputError(
            "--steps is for random walks on a bare network. Other samples take their lengths from data."
        )
    made = provenance(
        f"generate {model}",
        options={"selection": selection, "like": like, "count": count, "steps": steps},
        seed=seed,
        synthetic=True,
    )

    def entry(sample: Paths | Trips, *sources: Dataset, network: Dataset | None = None) -> Entry:
        ledger = Ledger("paths" if isinstance(sample, Paths) else "trips", len(sample))
        return Entry(name, ledger, made, replace, network=network, sources=(source, *sources))

    if bare and like is None:
        streets = read_network(store, source.name)
        count, steps = DEFAULT_WALKS if count is None else count, DEFAULT_STEPS if steps is None else steps
        starts = uniform_starts(streets, count, steps, rng)
        walks = _sample(PATH_MODELS[model], starts, starts, streets, rng, None)
        return save(store, entry(walks, network=source), walks, streets)

    training = select(store, like if bare and like else selection)
    template = training if bare or like is None else select(store, like)
    if model in TRIP_MODELS:
        trips = {part: part.trips(store) for part in {training, template}}
        rides = _sample(TRIP_MODELS[model], trips[training], trips[template], None, rng, count)
        return save(store, entry(rides, template.dataset), rides)

    if bare and training.dataset.network_key != source.key:
        raise InputError(f"{like} does not lie on the network {source.name!r}. Choose paths that do.")
    check_comparable([training, template])
    network = training.network(store)
    paths = {part: part.detailed_paths(store, network) for part in {training, template}}
    drawn = _sample(PATH_MODELS[model], paths[training], paths[template], network, rng, count)
    stored = None if training.dataset.network is None else get_dataset(store, training.dataset.network)
    return save(store, entry(drawn, template.dataset, network=stored), drawn, network)


def _sample(
    model: type[Generator[Value]],
    data: Value,
    like: Value,
    network: Network | None,
    rng: np.random.Generator,
    count: int | None,
) -> Value:
    with progress("Generating"):
        return model.fit(data, network).sample(like, rng, count)
