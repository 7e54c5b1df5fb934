"""Our recipe: the model's whole vocabulary is the stations, and times come from the group's timetable.

Token `2 + s` is a ride to the used station `s`. Token `2 + S + s` puts the bike at that station, which opens
every trajectory and marks each move between two trips.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch

from waygraph.generators.durations import Durations
from waygraph.generators.llm_base import Decoder
from waygraph.generators.rides import Rides, Template
from waygraph.generators.timetable import Timetable
from waygraph.model.arrays import Floats, Ints, offsets_of, split_runs
from waygraph.model.trips import Trips

_START, _END, _FIRST_RIDE = range(3)
_ROW_TOKENS = 48
_BATCH_TOKENS, _MAX_BATCH = 8192, 256


@dataclass(frozen=True, eq=False)
class StationRecipe:
    """The model writes where the trips go, and the template says how many there are."""

    NEW_LAYERS: ClassVar = ("embed_tokens", "lm_head")
    DECODING: ClassVar = {"temperature": 1.0, "top_p": 1.0, "top_k": 0}

    stations: pd.DataFrame
    used: Ints
    frequency: Floats
    """Of each token, in the training data."""
    timetable: Timetable
    durations: Durations

    @classmethod
    def fit(cls, rides: Rides) -> Self:
        """Learn all but the sequence of stations."""
        used = np.union1d(rides.origin, rides.trips.station)
        counts = (
            np.bincount(_tokens(rides, used, rides.first)[0], minlength=_FIRST_RIDE + 2 * len(used)) + 0.5
        )
        return cls(
            rides.source.stations, used, counts / counts.sum(), Timetable.fit(rides), Durations.fit(rides)
        )

    def prepare(self, model: Any, tokenizer: Any) -> None:
        """Swap the vocabulary. The new output layer starts at the tokens' frequencies."""
        old = model.get_input_embeddings().weight
        size, place = (len(self.frequency), old.shape[1]), {"device": old.device, "dtype": old.dtype}
        embedding, head = torch.nn.Embedding(*size, **place), torch.nn.Linear(*size[::-1], **place)
        with torch.no_grad():
            embedding.weight.normal_(0, old[:4096].float().std().item())
            head.weight.zero_()
            head.bias.copy_(torch.from_numpy(np.log(self.frequency)))
        model.config.update({"vocab_size": size[0], "tie_word_embeddings": False})
        model.set_input_embeddings(embedding)
        model.set_output_embeddings(head)

    def rows(self, rides: Rides, tokenizer: Any, max_tokens: int) -> list[list[list[int]]]:
        """Long trajectories are cut into pieces, and short ones share a row."""
        opens = np.zeros(len(rides), np.bool_)
        opens[_pieces(rides.trips.offsets(), max_tokens)[:-1]] = True
        rows: list[list[list[int]]] = [[]]
        for piece in split_runs(*_tokens(rides, self.used, opens)):
            if sum(map(len, rows[-1])) >= _ROW_TOKENS:
                rows.append([])
            rows[-1].append([_START, *piece])
        return rows

    def sample(
        self, decoder: Decoder, template: Template, rng: np.random.Generator, advance: Callable[[float], None]
    ) -> Trips:
        """Write pieces of like length together, so that few rows of a batch stand idle."""
        pieces = _pieces(template.offsets, decoder.max_tokens)
        sizes, count = np.diff(pieces), len(self.used)
        origin, destination = np.empty((2, pieces[-1]), np.int32)
        waiting = np.argsort(-sizes, kind="stable")
        while len(waiting):
            longest = int(sizes[waiting[0]])
            alike = int(np.sum(sizes[waiting] > longest / 2))
            rows = min(max(_BATCH_TOKENS // (2 * longest), 1), _MAX_BATCH, alike)
            batch, waiting = np.split(waiting, [rows])
            written = decoder.write(len(batch), _START, _END, 2 * longest, _Grammar(count, sizes[batch]))
            for piece, tokens in zip(batch, written - _FIRST_RIDE, strict=True):
                rides = np.flatnonzero((tokens >= 0) & (tokens < count))
                trips = slice(pieces[piece], pieces[piece + 1])
                origin[trips], destination[trips] = self.used[tokens[[rides - 1, rides]] % count]
            advance(sizes[batch].sum() / pieces[-1])
        seconds = self.durations.sample(self.stations, origin, destination, rng)
        plan = self.timetable.plan(template.offsets, rng, stayed=origin == np.roll(destination, 1))
        started = self.timetable.starts(plan, seconds)
        return template.filled(self.stations, self.timetable.zone, origin, destination, started, seconds)


class _Grammar:
    """Allows only tokens that keep each row a trajectory, with as many trips as it is to have."""

    def __init__(self, stations: int, trips: Ints) -> None:
        self._stations, self._trips = stations, torch.from_numpy(trips)

    def __call__(self, tokens: Any, scores: Any) -> Any:
        count, token = self._stations, torch.arange(scores.shape[1], device=scores.device) - _FIRST_RIDE
        written = tokens - _FIRST_RIDE
        last, rode = written[:, -1:], (written >= 0) & (written < count)
        elsewhere = (token >= 0) & ((token % count != last % count) | (last < 0))
        allowed = elsewhere & torch.where(token < count, last >= 0, last < count)
        done = rode.sum(dim=1) >= self._trips.to(scores.device)
        return scores.masked_fill(
            ~torch.where(done[:, None], token == _END - _FIRST_RIDE, allowed), -torch.inf
        )


def _pieces(offsets: Ints, max_tokens: int) -> Ints:
    """The offsets of trajectories after cutting those that might not fit."""
    trips = (max_tokens - 1) // 2
    return np.array(
        [*(start for first, end in pairwise(offsets) for start in range(first, end, trips)), offsets[-1]]
    )


def _tokens(rides: Rides, used: Ints, opens: np.ndarray) -> tuple[Ints, Ints]:
    """The tokens of all pieces, which begin at the marked trips, and the pieces' offsets."""
    start, end = np.searchsorted(used, [rides.origin, rides.trips.station])
    moved = opens | (start != np.roll(end, 1))
    tokens = np.insert(end, np.flatnonzero(moved), len(used) + start[moved]) + _FIRST_RIDE
    return tokens, offsets_of(1 + moved)[np.append(np.flatnonzero(opens), len(opens))]
