"""The cohort paper's language model (section 4.3): a QLoRA adapter that writes sequences of stations."""

import hashlib
import json
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from filelock import FileLock
from peft import PeftModel
from transformers import set_seed

from waygraph.generators.llm_base import CPU_MODEL, GPU_MODEL, Decoder, load_base, on_gpu
from waygraph.generators.llm_digits import DigitRecipe
from waygraph.generators.llm_stations import StationRecipe
from waygraph.generators.llm_training import ADAPTER, LOSSES, Schedule, train
from waygraph.generators.rides import Rides, Template
from waygraph.model.arrays import Floats
from waygraph.model.errors import InputError
from waygraph.model.progress import notice, progress
from waygraph.model.trips import Trips

_RECIPES: dict[str, type[StationRecipe | DigitRecipe]] = {"stations": StationRecipe, "paper": DigitRecipe}
_ONE_AT_A_TIME = threading.Lock()
"""Torch has one stream of random numbers a process, and uses every core by itself."""


@dataclass(frozen=True, eq=False)
class LanguageModel:
    """An adapter for `base_model`, in PEFT's format, and the recipe by which it reads and writes trips."""

    base_model: str
    adapter: Path
    recipe: StationRecipe | DigitRecipe
    decoding: dict[str, float]
    max_tokens: int
    losses: Floats

    @classmethod
    def fit(
        cls, data: Trips, *, seed: int = 0, folder: Path | None = None, base_model: str = "",
        recipe: str = "stations", rank: int = 16, alpha: int = 32, dropout: float = 0.05, epochs: float = 3.0,
        batch_size: int = 4, learning_rate: float = 2e-4, max_tokens: int = 768, temperature: float = 0.0,
        top_p: float = 0.0, top_k: int = 0,
    ) -> Self:  # fmt: skip
        """Train, or carry on from what this training left under `folder`. A decoding setting of 0 is the recipe's."""
        if recipe not in _RECIPES:
            raise InputError(f"There is no recipe {recipe!r}. Choose from {', '.join(_RECIPES)}.")
        positive = rank, alpha, epochs, batch_size, learning_rate, max_tokens - 2, 1 - dropout
        if (
            not all(0 < value < np.inf for value in positive)
            or min(dropout, temperature, top_p, 1 - top_p, top_k) < 0
        ):
            raise InputError(
                "Settings must be above 0, dropout below 1, top_p at most 1 and max_tokens at least 3."
            )
        if not base_model:
            base_model = GPU_MODEL if on_gpu() else CPU_MODEL
            if not on_gpu():
                notice(f"There is no GPU, so the base model is the small {CPU_MODEL}, not {GPU_MODEL}.")
        rides = Rides.of(data)
        way = _RECIPES[recipe].fit(rides)
        schedule = Schedule(rank, alpha, dropout, epochs, batch_size, learning_rate, seed % 2**32)
        run = (folder or Path(tempfile.mkdtemp())) / _digest(rides, base_model, recipe, max_tokens, schedule)
        run.mkdir(0o700, parents=True, exist_ok=True)
        with _ONE_AT_A_TIME, FileLock(run / "lock"):
            if not (run / LOSSES).exists():
                model, tokenizer = _prepared(base_model, way, schedule.seed)
                train(model, way.rows(rides, tokenizer, max_tokens), way.NEW_LAYERS, schedule, run)
        given = {"temperature": float(temperature), "top_p": float(top_p), "top_k": top_k}
        decoding = {name: value or way.DECODING[name] for name, value in given.items()}
        losses = np.array(json.loads((run / LOSSES).read_text()))
        return cls(base_model, run / ADAPTER, way, decoding, max_tokens, losses)

    @property
    def summary(self) -> dict[str, Any]:
        """For the provenance. The losses are means over each tenth of the training."""
        tenths = np.array_split(self.losses, min(10, len(self.losses)))
        losses = [round(float(part.mean()), 3) for part in tenths]
        return {
            "base_model": Path(self.base_model).name,
            "steps": len(self.losses),
            "losses": losses,
        } | self.decoding

    def sample(self, like: Trips, rng: np.random.Generator, count: int | None = None) -> Trips:
        """One trajectory for each of `like`."""
        template = Template.of(like, count, rng)
        with _ONE_AT_A_TIME, progress("Writing trajectories", 1, log=True) as advance:
            model, tokenizer = _prepared(self.base_model, self.recipe, int(rng.integers(2**32)))
            model = PeftModel.from_pretrained(model, self.adapter).eval()
            return self.recipe.sample(
                Decoder(model, tokenizer, self.decoding, self.max_tokens), template, rng, advance
            )


def _prepared(base_model: str, recipe: StationRecipe | DigitRecipe, seed: int) -> tuple[Any, Any]:
    with progress(f"Loading {base_model}"):
        model, tokenizer = load_base(base_model)
    set_seed(seed)
    recipe.prepare(model, tokenizer)
    return model, tokenizer


def _digest(rides: Rides, *settings: object) -> str:
    """A name for one training, from all that its adapter depends on."""
    digest = hashlib.sha256(repr((*settings, on_gpu(), rides.source.stations.index.tolist())).encode())
    for column in (rides.first, rides.origin, rides.trips.station):
        digest.update(column.tobytes())
    return digest.hexdigest()[:20]
