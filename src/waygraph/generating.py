"""Generate synthetic paths or trips from a selection, back into the graph."""

from typing import Any

import numpy as np

from waygraph.generators.markov import MarkovChain
from waygraph.generators.random_walk import RandomWalk, uniform_starts
from waygraph.graph.catalog import get_dataset
from waygraph.graph.lifecycle import Entry, check_available
from waygraph.graph.store import Store
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.progress import progress
from waygraph.saving import provenance, save
from waygraph.selection import check_comparable, read_network, select

PATH_MODELS = {"random-walk": RandomWalk}
TRIP_MODELS = {"markov": MarkovChain}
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
    if bare and like is None:
        streets = read_network(store, source.name)
        starts = uniform_starts(
            streets, DEFAULT_WALKS if count is None else count, DEFAULT_STEPS if steps is None else steps, rng
        )
        walks = RandomWalk.fit(starts, streets).sample(starts, rng)
        return save(
            store,
            Entry(name, Ledger("paths", len(walks)), made, replace, network=source, sources=(source,)),
            walks,
            streets,
        )

    training = select(store, like if bare and like else selection)
    template = training if bare or like is None else select(store, like)
    if bare and training.dataset.network_key != source.key:
        raise InputError(f"{like} does not lie on the network {source.name!r}. Choose paths that do.")
    sources = source, template.dataset
    if model in TRIP_MODELS:
        trips = training.trips(store)
        imitated = trips if template is training else template.trips(store)
        with progress(f"Generating with {model}"):
            sample = TRIP_MODELS[model].fit(trips).sample(imitated, rng, count)
        return save(store, Entry(name, Ledger("trips", len(sample)), made, replace, sources=sources), sample)

    check_comparable([training, template])
    network = training.network(store)
    paths = training.paths(store, detailed=True)
    copied = paths if template is training else template.paths(store, detailed=True)
    if network is not None:
        paths, copied = paths.over(network.ids), copied.over(network.ids)
    with progress(f"Generating with {model}"):
        drawn = PATH_MODELS[model].fit(paths, network).sample(copied, rng, count)
    stored = None if training.dataset.network is None else get_dataset(store, training.dataset.network)
    return save(
        store,
        Entry(name, Ledger("paths", len(drawn)), made, replace, network=stored, sources=sources),
        drawn,
        network,
    )
