"""Hugging Face models, by their id on the hub or the path of a folder."""

from __future__ import annotations

from typing import Any

import torch

from ..extras import require
from ..failures import BadModel
from .factory import BuildContext, FactoryResult

_PREDICTS_TOKENS = ("ForMaskedLM", "ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
_PREDICTS_A_CLASS = ("ForImageClassification", "ForSequenceClassification")


def build(
    name: str, context: BuildContext, batch: int, seq: int, pretrained: bool
) -> FactoryResult:
    transformers = require("transformers", "transformers")
    name = name.removeprefix("hf:")
    name = context.files.get(name, name)
    try:  # the cache first, so that a replicate does not wait for the network
        config = transformers.AutoConfig.from_pretrained(name, local_files_only=True)
    except OSError:
        config = transformers.AutoConfig.from_pretrained(name)
    config.use_cache = False
    named = getattr(transformers, (config.architectures or ["-"])[0], None)
    if pretrained:
        model = (named or transformers.AutoModel).from_pretrained(name, config=config)
    else:
        model = named(config) if named else transformers.AutoModel.from_config(config)
    inputs = _inputs(model, config, batch, seq)
    if context.mode != "eval":
        kind = type(model).__name__
        if kind.endswith(_PREDICTS_TOKENS):
            inputs["labels"] = torch.randint(config.vocab_size, (batch, seq))
        elif kind.endswith(_PREDICTS_A_CLASS) and config.num_labels > 1:
            inputs["labels"] = torch.randint(config.num_labels, (batch,))
    return FactoryResult(model, inputs)


def _inputs(model: Any, config: Any, batch: int, seq: int) -> dict[str, torch.Tensor]:
    kind = model.main_input_name
    if kind == "input_ids":
        longest = getattr(config, "max_position_embeddings", None) or seq
        if seq > longest > 0:
            raise BadModel(f"seq is {seq}, and this model takes at most {longest} tokens")
        inputs = {kind: torch.randint(config.vocab_size, (batch, seq))}
    elif kind == "pixel_values":
        size = getattr(config, "image_size", 224)
        sides = (size, size) if isinstance(size, int) else size
        inputs = {kind: torch.randn(batch, getattr(config, "num_channels", 3), *sides)}
    else:
        raise BadModel(f"hf: makes no {kind} inputs; write a factory for this model")
    if config.is_encoder_decoder and kind == "input_ids":
        inputs["decoder_input_ids"] = torch.randint(config.vocab_size, (batch, seq))
    return inputs
