"""Builds Hugging Face models, given an id on the hub or the path of a folder."""

from __future__ import annotations

import unittest
from typing import Any

import torch

from ..contract.modes import Mode
from ..extras import require
from ..failures import BadModel
from .factory import BuildContext, FactoryResult
from .hf_generation import step_inputs

_PREDICTS_TOKENS = ("ForMaskedLM", "ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
_PREDICTS_A_CLASS = ("ForImageClassification", "ForSequenceClassification")


def build(
    name: str,
    cell: BuildContext,
    batch: int,
    seq: int,
    pretrained: bool,
    task: str = "forward",
    context: int | None = None,
) -> FactoryResult:
    """Builds `hf:NAME` for a task. `context` is the number of tokens in its key-value cache."""
    if task != "forward" and cell.mode.grad:
        raise unittest.SkipTest(f"the task {task} is a step of inference, so it needs mode eval")
    name = name.removeprefix("hf:")
    model = _load(cell.files.get(name, name), pretrained, generates=task != "forward")
    if task == "forward":
        return _forward_pass(model, cell.mode, batch, seq)
    return _generation_step(model, task, batch, seq, context)


def _load(name: str, pretrained: bool, generates: bool) -> Any:
    """Returns the model in float32, as the class that its config names."""
    transformers = require("transformers", "transformers")
    try:  # the cache first, so that a replicate does not wait for the network
        config = transformers.AutoConfig.from_pretrained(name, local_files_only=True)
    except OSError:
        config = transformers.AutoConfig.from_pretrained(name)
    config.use_cache = _text_config(config).use_cache = generates
    model_class = None
    if config.architectures:
        model_class = getattr(transformers, config.architectures[0], None)
    auto_class = transformers.AutoModel
    if generates:
        is_seq2seq = config.is_encoder_decoder
        auto_class = (
            transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
        )
    if pretrained:
        # From version 5, the default is the dtype in which the weights were saved.
        is_recent = int(transformers.__version__.partition(".")[0]) >= 5
        dtype = {"dtype": torch.float32} if is_recent else {}
        return (model_class or auto_class).from_pretrained(name, config=config, **dtype)
    model = model_class(config) if model_class else auto_class.from_config(config)
    return model.float()  # some classes follow the config's dtype, and some do not


def _forward_pass(model: Any, mode: Mode, batch: int, seq: int) -> FactoryResult:
    """Makes the inputs of one pass. Labels for a backward pass make the model return a loss."""
    config = model.config
    inputs = _inputs(model, config, batch, seq)
    if mode.grad:
        class_name = type(model).__name__
        if class_name.endswith(_PREDICTS_TOKENS):
            inputs["labels"] = _tokens(config, batch, seq)
        elif class_name.endswith(_PREDICTS_A_CLASS) and config.num_labels > 1:
            inputs["labels"] = torch.randint(config.num_labels, (batch,))
    items, unit = (batch * seq, "tokens") if "input_ids" in inputs else (batch, "images")
    return FactoryResult(model, inputs, {"items": items}, unit=unit)


def _generation_step(
    model: Any, task: str, batch: int, seq: int, context: int | None
) -> FactoryResult:
    """Makes the inputs of a prefill, which reads `seq` tokens, or of a decode, which reads one."""
    config = model.config
    if not model.can_generate() or model.main_input_name != "input_ids":
        raise BadModel(
            f"the task {task} needs a model that generates text from tokens, and a "
            f"{type(model).__name__} does not; use the task forward"
        )
    if context is None:
        context = seq if task == "decode" else 0
    items = new = seq if task == "prefill" else 1
    source = None
    if config.is_encoder_decoder:
        if (task == "prefill") == bool(context):
            raise BadModel(
                "an encoder-decoder's prefill encodes `seq` tokens and starts the cache, so "
                "`context` must be 0 for prefill, and at least 1 for decode"
            )
        _require_room(config, seq, "seq")
        source, new = _tokens(config, batch, seq), 1
    _require_room(config, context + new, f"a context of {context} plus {new} new")
    tokens, cached = _tokens(config, batch, new), _tokens(config, batch, context)
    inputs, fill_cache = step_inputs(model, tokens, cached, source)
    work = {"items": float(batch * items)}
    return FactoryResult(model, inputs, work, unit="tokens", compute_inputs=fill_cache)


def _require_room(config: Any, length: int, what: str) -> None:
    longest = getattr(_text_config(config), "max_position_embeddings", None) or length
    if length > longest > 0:
        raise BadModel(f"{what} is {length}, and this model takes at most {longest} tokens")


def _text_config(config: Any) -> Any:
    """Returns the language model's part of a config that has several, as for text and images."""
    return getattr(config, "text_config", None) or config


def _tokens(config: Any, batch: int, seq: int) -> torch.Tensor:
    return torch.randint(_text_config(config).vocab_size, (batch, seq))


def _inputs(model: Any, config: Any, batch: int, seq: int) -> dict[str, torch.Tensor]:
    """Returns random tokens or images, whichever the model takes."""
    input_name = model.main_input_name
    if input_name == "input_ids":
        _require_room(config, seq, "seq")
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
