"""The quantised base model under an adapter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig, LogitsProcessorList
from transformers.utils import logging

from waygraph.model.arrays import Ints
from waygraph.model.errors import InputError

GPU_MODEL, CPU_MODEL = "Qwen/Qwen3-4B", "HuggingFaceTB/SmolLM2-135M"


def on_gpu() -> bool:
    """Whether CUDA can be used."""
    return bool(torch.cuda.is_available())


def in_bfloat16() -> bool:
    """Whether to compute in 16 bits. On most CPUs that is slower than 32."""
    return on_gpu() and bool(torch.cuda.is_bf16_supported(including_emulation=False))


def load_base(name: str) -> tuple[Any, Any]:
    """A model from the Hugging Face hub or a folder, with its linear layers in 4-bit NormalFloat, and its tokenizer."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    dtype = torch.bfloat16 if in_bfloat16() else torch.float32
    quantisation = BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
    )
    try:
        tokenizer = AutoTokenizer.from_pretrained(name)
        model = AutoModelForCausalLM.from_pretrained(
            name, quantization_config=quantisation, dtype=dtype, device_map={"": 0 if on_gpu() else "cpu"}
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"The base model {name!r} cannot be loaded: {str(error).splitlines()[0]} "
            "Set base_model to a causal language model on the Hugging Face hub, or in a folder."
        ) from error
    return model, tokenizer


@dataclass(frozen=True, eq=False)
class Decoder:
    """A trained model, and how to draw from it."""

    model: Any
    tokenizer: Any
    decoding: Mapping[str, float]
    max_tokens: int

    def write(self, rows: int, start: int, end: int, tokens: int, *rules: Callable[[Any, Any], Any]) -> Ints:
        """Rows of up to so many tokens after `start`, filled up with `end`. Rules change the next token's scores."""
        opening = torch.full((rows, 1), start, device=self.model.device)
        written = self.model.generate(
            input_ids=opening, attention_mask=torch.ones_like(opening), do_sample=True, use_cache=True,
            max_new_tokens=tokens, eos_token_id=end, pad_token_id=end, logits_processor=LogitsProcessorList(rules),
            **self.decoding,
        )  # fmt: skip
        found: Ints = written[:, 1:].cpu().numpy()
        return found
