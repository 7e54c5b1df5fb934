"""A choice of station that backs off from specific evidence to general, by weights chosen on held-out data.

Each level counts the choices made in some situation. With `n` such choices a level decides with the chance
`n / (n + weight)`, and otherwise leaves it to the next. That is the mean of a hierarchical Dirichlet model
(MacKay and Peto 1995). The weights maximise the likelihood of each tenth of the vehicles, given the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numba import njit
from scipy.optimize import minimize

from waygraph.generators.decks import Decks, deal
from waygraph.model.arrays import Floats, Ints, offsets_of

FOLDS = 10
_MAX_SCORED = 20_000
_LOG_WEIGHTS = (-7.0, 14.0)
_UNSEEN = 1e-5

Opened = tuple[tuple[Ints, Ints, Ints], Ints, Ints, Floats]


class Choices(NamedTuple):
    """Observed choices: at a `station`, in a numbered `situation`, someone took the station `chosen`."""

    station: Ints
    situation: Ints
    chosen: Ints
    fold: Ints
    weight: Floats


class Level(NamedTuple):
    """Whose choices a level counts, and what it tells apart: stations or not, and a class for each situation."""

    choices: Choices
    by_station: bool
    classes: Ints


@dataclass(frozen=True, eq=False)
class Backoff:
    """At level `l`, a station and situation have the deck `station * strides[l] + slots[l, situation]`."""

    decks: Decks
    strides: Ints
    slots: Ints
    decides: Floats
    """For each deck, the chance that it is used."""
    weights: Floats
    """For each level but the last two, the pseudo-count that it gives to those after it."""

    @classmethod
    def fit(cls, target: Choices, levels: Sequence[Level], stations: int) -> Self:
        """Weigh the levels to predict `target`. The last is only for where the one before has no choices."""
        widths = np.array([level.classes.max() + 1 for level in levels])
        strides = widths * [level.by_station for level in levels]
        bounds = offsets_of(np.maximum(strides * stations, widths))
        slots = np.stack([first + level.classes for first, level in zip(bounds, levels, strict=False)])

        def keys(number: int, choices: Choices) -> Ints:
            found: Ints = choices.station * strides[number] + slots[number, choices.situation]
            return found

        scored = Choices._make(column[:: len(column) // _MAX_SCORED + 1] for column in target)
        own = [keys(number, level.choices) for number, level in enumerate(levels)]
        seen, hits = np.empty((2, len(levels), len(scored.fold)))
        for number, (choices, _, _) in enumerate(levels):
            asked = keys(number, scored)
            seen[number] = _in_other_folds(own[number], choices.fold, asked, scored.fold)
            pairs = own[number] * stations + choices.chosen, asked * stations + scored.chosen
            hits[number] = _in_other_folds(pairs[0], choices.fold, pairs[1], scored.fold)
        weights = _best_weights(seen[:-1], hits[:-1])
        key = np.concatenate(own)
        decks = Decks.of(
            key,
            int(bounds[-1]),
            np.concatenate([level.choices.weight for level in levels]),
            np.concatenate([level.choices.chosen for level in levels]),
        )
        counts = np.bincount(key, minlength=bounds[-1]) * (np.diff(decks.offsets) > 0)
        doubt = np.repeat(np.append(weights, [0, 0]), np.diff(bounds))
        return cls(decks, strides, slots, counts / np.maximum(counts + doubt, 1e-300), weights)

    def opened(self) -> Opened:
        """What `choose` takes, and changes."""
        return self.decks.opened(), self.strides, self.slots, self.decides


@njit(cache=True, inline="always")
def choose(backoff: Opened, station: int, situation: int, rng: np.random.Generator) -> int:
    """Draw a station."""
    decks, strides, slots, decides = backoff
    key = 0
    for level in range(len(strides)):
        key = station * strides[level] + slots[level, situation]
        if rng.random() < decides[key]:
            break
    return deal(decks, key, rng)


def _in_other_folds(keys: Ints, folds: Ints, asked: Ints, asked_folds: Ints) -> Ints:
    """How often each asked key occurs outside its own fold."""
    codes, distinct = pd.factorize(asked)
    found = pd.Index(distinct).get_indexer(pd.Index(keys))
    counts = np.bincount((found + 1) * FOLDS + folds, minlength=(len(distinct) + 1) * FOLDS)[FOLDS:]
    others: Ints = counts.reshape(-1, FOLDS).sum(axis=1)[codes] - counts[codes * FOLDS + asked_folds]
    return others


def _best_weights(seen: Floats, hits: Floats) -> Floats:
    def loss(log_weights: Floats) -> float:
        chance = hits[-1] / np.maximum(seen[-1], 1) + _UNSEEN
        for level, weight in reversed(list(enumerate(np.exp(log_weights)))):
            chance = (hits[level] + weight * chance) / (seen[level] + weight)
        return float(-np.log(chance).mean())

    start = np.ones(len(seen) - 1)
    return np.exp(minimize(loss, start, method="L-BFGS-B", bounds=[_LOG_WEIGHTS] * len(start)).x)
