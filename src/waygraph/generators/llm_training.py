"""Train a LoRA adapter on sequences of tokens, with checkpoints that a second run carries on from."""

import json
import shutil
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, prepare_model_for_kbit_training
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from waygraph.generators.llm_base import in_bfloat16, on_gpu
from waygraph.model.progress import notice, progress

ADAPTER, LOSSES = "adapter", "losses.json"
CHECKPOINT_STEPS = 25
_NEW_LAYER_BOOST = 10
"""How much faster layers that start from nothing learn than the adapter."""

Row = Sequence[Sequence[int]]
"""The sequences that count as one item of a batch."""


@dataclass(frozen=True)
class Schedule:
    """What the training takes."""

    rank: int
    alpha: int
    dropout: float
    epochs: float
    batch_size: int
    learning_rate: float
    seed: int


def train(
    model: Any, rows: Sequence[Row], new_layers: Sequence[str], schedule: Schedule, folder: Path
) -> None:
    """Leave `ADAPTER` in the folder, and last `LOSSES`, with the loss of each step. `new_layers` train in full."""
    lora = LoraConfig(
        r=schedule.rank, lora_alpha=schedule.alpha, lora_dropout=schedule.dropout, target_modules="all-linear",
        modules_to_save=list(new_layers) or None, task_type="CAUSAL_LM",
    )  # fmt: skip
    model.config.use_cache = False
    model = get_peft_model(prepare_model_for_kbit_training(model, use_gradient_checkpointing=on_gpu()), lora)
    learning = {name: weights for name, weights in model.named_parameters() if weights.requires_grad}
    groups = [
        {
            "params": [weights for name, weights in learning.items() if ("lora_" in name) == adapter],
            "lr": rate,
        }
        for adapter, rate in (
            (True, schedule.learning_rate),
            (False, schedule.learning_rate * _NEW_LAYER_BOOST),
        )
    ]
    checkpoints = folder / "checkpoints"
    arguments = TrainingArguments(
        checkpoints, per_device_train_batch_size=schedule.batch_size, num_train_epochs=schedule.epochs,
        seed=schedule.seed, bf16=in_bfloat16(), use_cpu=not on_gpu(), logging_steps=1, save_steps=CHECKPOINT_STEPS,
        save_total_limit=2, report_to="none", disable_tqdm=True, remove_unused_columns=False,
    )  # fmt: skip
    optimizer = torch.optim.AdamW(groups, weight_decay=0, fused=True)
    trainer = Trainer(model, arguments, _end_to_end, list(rows), optimizers=(optimizer, None))
    trainer.remove_callback(PrinterCallback)
    with progress("Training", 1) as advance, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Setting `save_embedding_layers`")
        trainer.add_callback(_Reporter(advance))
        trainer.train(resume_from_checkpoint=_last_whole(checkpoints))
    model.save_pretrained(folder / ADAPTER, save_embedding_layers=False)
    draft = folder / f"{LOSSES}.part"
    draft.write_text(json.dumps([entry["loss"] for entry in trainer.state.log_history if "loss" in entry]))
    draft.replace(folder / LOSSES)
    shutil.rmtree(checkpoints)


def _end_to_end(rows: Sequence[Row]) -> dict[str, Any]:
    """A batch with no padding. Where the positions start again, attention does not reach back."""
    sequences = [sequence for row in rows for sequence in row]
    tokens = torch.tensor([[token for sequence in sequences for token in sequence]])
    positions = torch.cat([torch.arange(len(sequence)) for sequence in sequences])[None]
    return {
        "input_ids": tokens,
        "position_ids": positions,
        "labels": tokens.masked_fill(positions == 0, -100),
    }


def _last_whole(checkpoints: Path) -> str | None:
    whole = [mark.parent for mark in checkpoints.glob("checkpoint-*/whole")]
    return str(max(whole, key=lambda path: int(path.name.partition("-")[2]))) if whole else None


class _Reporter(TrainerCallback):  # type: ignore[misc]
    def __init__(self, advance: Callable[[float], None]) -> None:
        self._advance = advance

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step:
            notice(f"Carrying on from step {state.global_step:,} of {state.max_steps:,}.")
        self._advance(state.global_step / state.max_steps)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._advance(1 / state.max_steps)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        Path(args.output_dir, f"checkpoint-{state.global_step}", "whole").touch()
        losses = [entry["loss"] for entry in state.log_history[-CHECKPOINT_STEPS:]]
        notice(f"Step {state.global_step:,} of {state.max_steps:,}: loss {sum(losses) / len(losses):.3f}")
