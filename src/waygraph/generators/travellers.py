"""What the generators of paths share: the paths to imitate, and their modes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from waygraph.analysis.sampling import Sample
from waygraph.generators.interface import choose_templates
from waygraph.model.arrays import Ids, Ints, offsets_of, take_runs
from waygraph.model.errors import InputError
from waygraph.model.modes import ANY_MODE, MODES, mode_mask
from waygraph.model.network import Network
from waygraph.model.paths import Paths, with_ids

NO_MODE = ""


def templates(like: Paths, ids: Ids, count: int | None, rng: np.random.Generator) -> Paths:
    """A path of `like` for each one to be made, over `ids`. Only modes and survey weights carry over."""
    like = like.visiting().over(ids)
    if not len(like):
        raise InputError("There are no paths to imitate. Select other data.")
    if (like.nodes[like.offsets[:-1]] < 0).any():
        raise InputError(
            "Some paths to imitate start at nodes that the training data lacks. Choose other paths."
        )
    rows = choose_templates(like.sizes, Sample.whole(like).copies, count, rng)
    carried = like.table.columns.intersection(["mode", *["weight"] * like.survey])
    chosen = replace(like, table=like.table[carried]).take(rows)
    return replace(chosen, table=with_ids(chosen.table))


def by_mode(paths: Paths, learnt: Collection[str] | None = None) -> Iterator[tuple[str, Ints]]:
    """Each mode with its rows. With the modes that a model has `learnt`, the one of those that serves them."""
    modes = paths.table.get("mode", pd.Series(NO_MODE, paths.table.index)).astype("str").fillna(NO_MODE)
    for mode, rows in modes.groupby(modes.to_numpy()).indices.items():
        serving = str(mode)
        if learnt is not None and serving not in learnt:
            if len(learnt) > 1 or NO_MODE not in (serving, *learnt):
                raise InputError(
                    f"Some paths to imitate have {f'the mode {mode}' if mode else 'no mode'}, and no training path "
                    "has. Select paths of the same modes on both sides."
                )
            (serving,) = learnt
        yield serving, np.asarray(rows)


def mask_of(mode: str) -> int:
    """The roads' modes that are open to a mode. One that networks do not know may go anywhere."""
    return mode_mask([mode]) if mode in MODES else ANY_MODE


def with_routes(template: Paths, parts: Sequence[tuple[Ints, Ints, Ints]]) -> Paths:
    """The template with other nodes. Each part has some of its rows, and their nodes and offsets."""
    rows, nodes, offsets = zip(*parts, strict=True)
    joined = offsets_of(np.concatenate([np.diff(part) for part in offsets]))
    visits, ordered = take_runs(joined, np.argsort(np.concatenate(rows)))
    return replace(template, nodes=np.concatenate(nodes).astype(np.int32)[visits], offsets=ordered)


def training_paths(data: Paths, network: Network | None, model: str) -> tuple[Paths, Network]:
    """The training paths over the nodes of their network, which the model cannot do without."""
    if network is None:
        raise InputError(f"{model} needs paths on a network. Load them with --network.")
    paths = data.visiting().over(network.ids)
    if not len(paths) or (paths.nodes < 0).any():
        raise InputError(
            "The training paths are none, or visit nodes that their network lacks. Choose others."
        )
    return paths, network


def ends_of(paths: Paths, rows: Ints) -> tuple[Ints, Ints]:
    """The first and the last node of some paths."""
    first, last = paths.nodes[paths.offsets[rows]], paths.nodes[paths.offsets[rows + 1] - 1]
    if (last < 0).any():
        raise InputError(
            "Some paths to imitate end at nodes that the model's network lacks. Choose other paths."
        )
    return first, last


def roads_taken(paths: Paths, network: Network) -> tuple[Ints, Ints]:
    """The roads that each path takes from one junction to the next, and their offsets."""
    visits = np.flatnonzero(network.junction[paths.nodes])
    here, there = visits[:-1], visits[1:]
    edge = network.find_edges(paths.nodes[there - 1], paths.nodes[there])
    road = network.roads.of_edge[edge]
    whole = (
        (paths.owner[here] == paths.owner[there])
        & (edge >= 0)
        & (network.roads.source[road] == paths.nodes[here])
    )
    return road[whole], offsets_of(np.bincount(paths.owner[there[whole]], minlength=len(paths)))
