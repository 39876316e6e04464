"""Builds Hugging Face models, given an id on the hub or the path of a folder."""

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
    """Builds `hf:NAME`. With a backward pass, it adds labels so that the model returns a loss."""
    transformers = require("transformers", "transformers")
    name = name.removeprefix("hf:")
    name = context.files.get(name, name)
    try:  # the cache first, so that a replicate does not wait for the network
        config = transformers.AutoConfig.from_pretrained(name, local_files_only=True)
    except OSError:
        config = transformers.AutoConfig.from_pretrained(name)
    config.use_cache = _text_config(config).use_cache = False
    model_class = None
    if config.architectures:
        model_class = getattr(transformers, config.architectures[0], None)
    if pretrained:
        # From version 5, the default is the dtype in which the weights were saved.
        is_recent = int(transformers.__version__.partition(".")[0]) >= 5
        dtype = {"dtype": torch.float32} if is_recent else {}
        model = (model_class or transformers.AutoModel).from_pretrained(
            name, config=config, **dtype
        )
    else:
        model = model_class(config) if model_class else transformers.AutoModel.from_config(config)
        model.float()  # some classes follow the config's dtype, and some do not
    inputs = _inputs(model, config, batch, seq)
    if context.mode != "eval":
        class_name = type(model).__name__
        if class_name.endswith(_PREDICTS_TOKENS):
            inputs["labels"] = _tokens(config, batch, seq)
        elif class_name.endswith(_PREDICTS_A_CLASS) and config.num_labels > 1:
            inputs["labels"] = torch.randint(config.num_labels, (batch,))
    return FactoryResult(model, inputs)


def _text_config(config: Any) -> Any:
    """Returns the language model's part of a config that has several, as for text and images."""
    return getattr(config, "text_config", None) or config


def _tokens(config: Any, batch: int, seq: int) -> torch.Tensor:
    return torch.randint(_text_config(config).vocab_size, (batch, seq))


def _inputs(model: Any, config: Any, batch: int, seq: int) -> dict[str, torch.Tensor]:
    """Returns random tokens or images, whichever the model takes."""
    input_name = model.main_input_name
    if input_name == "input_ids":
        longest = getattr(_text_config(config), "max_position_embeddings", None) or seq
        if seq > longest > 0:
            raise BadModel(f"seq is {seq}, and this model takes at most {longest} tokens")
        inputs = {input_name: _tokens(config, batch, seq)}
    elif input_name == "pixel_values":
        size = getattr(config, "image_size", 224)
        image_size = (size, size) if isinstance(size, int) else size
        inputs = {input_name: torch.randn(batch, getattr(config, "num_channels", 3), *image_size)}
    else:
        raise BadModel(f"hf: makes no {input_name} inputs; write a factory for this model")
    if config.is_encoder_decoder and input_name == "input_ids":
        inputs["decoder_input_ids"] = _tokens(config, batch, seq)
    return inputs
