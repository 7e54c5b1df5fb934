"""The cohort paper's recipe (section 4.3): station ids as text, and times by fixed rules."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from waygraph.generators.llm_base import Decoder
from waygraph.generators.rides import Rides, Template, station_metres
from waygraph.model.arrays import Ints, offsets_of, split_runs
from waygraph.model.errors import InputError
from waygraph.model.trips import Trips

_NEW_TOKENS, _BATCH = 128, 32
_SPEED, _MEAN_DWELL_SECONDS = 4.17, 600


@dataclass(frozen=True, eq=False)
class DigitRecipe:
    """A trajectory is its first station and each trip's end. The model chooses its length."""

    NEW_LAYERS: ClassVar = ()
    DECODING: ClassVar = {"temperature": 0.7, "top_p": 0.9, "top_k": 50}

    stations: pd.DataFrame
    zone: str
    used: Ints
    start_hours: Ints

    @classmethod
    def fit(cls, rides: Rides) -> Self:
        """Note the stations that the training trips use."""
        stations, used = rides.source.stations, np.union1d(rides.origin, rides.trips.station)
        if stations["lon"].iloc[used].isna().any():
            raise InputError(
                "The paper's recipe times trips by their distance. Load the trips with --stations."
            )
        return cls(stations, rides.source.zone, used, rides.start_hours)

    def prepare(self, model: Any, tokenizer: Any) -> None:
        """The base model stays as it is."""

    def rows(self, rides: Rides, tokenizer: Any, max_tokens: int) -> list[list[list[int]]]:
        """One trajectory a row, cut off at `max_tokens`."""
        offsets = rides.trips.offsets()
        visits = np.insert(rides.trips.station, offsets[:-1], rides.origin[rides.first])
        texts = list(map(" ".join, split_runs(self._labels()[visits], offsets + np.arange(len(offsets)))))
        encoded = tokenizer(texts, add_special_tokens=False)["input_ids"]
        return [[[_opening(tokenizer), *tokens, tokenizer.eos_token_id][:max_tokens]] for tokens in encoded]

    def sample(
        self, decoder: Decoder, template: Template, rng: np.random.Generator, advance: Callable[[float], None]
    ) -> Trips:
        """As many texts as the template has trajectories. Whatever is no known station is left out."""
        tokenizer, count = decoder.tokenizer, len(template.offsets) - 1
        known = dict(zip(self._labels()[self.used], self.used, strict=True))
        chains: list[list[tuple[int, int]]] = []
        for first in range(0, count, _BATCH):
            size = min(_BATCH, count - first)
            written = decoder.write(size, _opening(tokenizer), tokenizer.eos_token_id, _NEW_TOKENS)
            texts = tokenizer.batch_decode(written, skip_special_tokens=True)
            visits = ([known[word] for word in re.findall(r"\d+", text) if word in known] for text in texts)
            chains += map(list, map(pairwise, visits))
            advance(size / count)
        if not (chains := list(filter(None, chains))):
            raise InputError("The model wrote no two known stations in a row. Train it for more epochs.")
        made = Template(offsets_of(list(map(len, chains))), template.has_vehicles)
        origin, destination = np.concatenate(chains).T
        seconds = (station_metres(self.stations, origin, destination) / _SPEED).round().astype(np.int64)
        waits = rng.exponential(_MEAN_DWELL_SECONDS, len(seconds)).round().astype(np.int64)
        started = made.one_after_another(self.start_hours, seconds, waits, rng)
        return made.filled(self.stations, self.zone, origin, destination, started, seconds)

    def _labels(self) -> np.ndarray:
        """The stations' ids, or numbers if some id is not one."""
        ids = self.stations.index
        return (ids if ids.str.fullmatch(r"\d+").all() else pd.RangeIndex(len(ids)).astype("str")).to_numpy(
            object
        )


def _opening(tokenizer: Any) -> int:
    """Qwen has no token for the start of a text, and opens one with the end of the last."""
    return int(tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id)
