"""Draws without replacement, so that a sample has its donors' distribution with little chance variation."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from waygraph.model.arrays import Floats, Ints, offsets_of

_CARDS_PER_MEAN_WEIGHT = 4


@dataclass(frozen=True, eq=False)
class Decks:
    """The deck of key `k` is `cards[offsets[k]:offsets[k + 1]]`. It is shuffled anew each time it runs out."""

    offsets: Ints
    cards: Ints

    @classmethod
    def of(cls, keys: Ints, count: int, weights: Floats, cards: Ints | None = None) -> Self:
        """`count` decks with cards in proportion to each donor's weight. A card is by default the donor's number."""
        order: Ints = np.argsort(keys, kind="stable")
        if len(keys) and np.ptp(weights):
            share = np.cumsum(weights[order].clip(0)) * _CARDS_PER_MEAN_WEIGHT / weights.mean()
            order = np.repeat(order, np.diff(share.round().astype(np.int64), prepend=0))
        offsets = offsets_of(np.bincount(keys[order], minlength=count))
        return cls(offsets, (order if cards is None else cards[order]).astype(np.int32))

    def opened(self) -> tuple[Ints, Ints, Ints]:
        """What `deal` takes, and changes."""
        return self.offsets, self.cards.copy(), self.offsets[:-1].copy()

    def draw(self, keys: Ints, rng: np.random.Generator) -> Ints:
        """A card for each key, or -1 where the deck is empty."""
        return _draw(self.opened(), keys.astype(np.int64), rng)


@njit(cache=True, inline="always")
def deal(decks: tuple[Ints, Ints, Ints], key: int, rng: np.random.Generator) -> int:
    """The next card of a deck that is not empty."""
    offsets, cards, cursor = decks
    top, end = cursor[key], offsets[key + 1]
    other = top + int(rng.random() * (end - top))
    cards[top], cards[other] = cards[other], cards[top]
    cursor[key] = top + 1 if top + 1 < end else offsets[key]
    return int(cards[top])


@njit(cache=True, nogil=True)
def _draw(decks: tuple[Ints, Ints, Ints], keys: Ints, rng: np.random.Generator) -> Ints:
    cards = np.full(len(keys), -1)
    for item, key in enumerate(keys):
        if decks[0][key] < decks[0][key + 1]:
            cards[item] = deal(decks, key, rng)
    return cards
