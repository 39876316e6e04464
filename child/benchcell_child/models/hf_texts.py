"""Turns the user's texts into a Hugging Face model's samples, as its own tokenizer does."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from ..extras import require
from ..failures import BadSamples
from .downloads import loading
from .factory import FactoryResult
from .hf_inputs import keywords_of, labels_for, longest_text, require_room, text_config


def load_tokenizer(name: str, source: dict[str, Any], download: bool) -> Any:
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # its threads would stay
    with loading("tokenizer", download, os.path.isdir(name)):
        tokenizer = require("transformers", "transformers").AutoTokenizer.from_pretrained(
            name, **source
        )
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # version 5 makes one up
            raise FileNotFoundError("it has no vocabulary")
    return tokenizer


def tokenised(
    model: Any, tokenizer: Any, texts: Sequence[str], batch: int, seq: int | None, new: int = 0
) -> list[dict[str, Any]]:
    """Returns batches that are padded to their longest text. `new` tokens must fit after each."""
    if model.main_input_name != "input_ids":
        raise BadSamples(f"`texts` needs a model that reads tokens, not {model.main_input_name}")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    if getattr(config := text_config(model.config), "pad_token_id", None) is None:
        config.pad_token_id = tokenizer.pad_token_id
    continues = new and not model.config.is_encoder_decoder
    if continues:
        tokenizer.padding_side = "left"
    if seq:
        require_room(model, seq + (new if continues else 0), "seq")
    limit = min(longest_text(model) or 1 << 20, tokenizer.model_max_length)
    options = {"truncation": True, "max_length": seq or limit - (new if continues else 0)}
    batches = (
        tokenizer(list(texts[i : i + batch]), padding=True, return_tensors="pt", **options)
        for i in range(0, len(texts), batch)
    )
    keywords = keywords_of(model)
    return [{key: x for key, x in one.items() if key in keywords} for one in batches]


def free_dims(sample: dict[str, Any]) -> dict[str, list[int]]:
    """Any batch size and any length may come, whatever the samples have."""
    return {f"input.{key}": [0, 1] for key, x in sample.items() if getattr(x, "ndim", 0) == 2}


def pass_over_texts(model: Any, samples: list[dict[str, Any]], with_labels: bool) -> FactoryResult:
    for sample in samples:
        if model.config.is_encoder_decoder and "decoder_input_ids" in keywords_of(model):
            sample["decoder_input_ids"] = sample["input_ids"].clone()
        if with_labels:
            sample |= labels_for(model, sample, *sample["input_ids"].shape)
    masks = (one.get("attention_mask", one["input_ids"] >= 0) for one in samples)
    work = {"items": sum(int(mask.sum()) for mask in masks) / len(samples)}
    dims = free_dims(samples[0])
    return FactoryResult(model, samples[0], work, tuple(samples), unit="tokens", free_dims=dims)
