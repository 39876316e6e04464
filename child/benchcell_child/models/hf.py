"""Builds Hugging Face models, given an id on the hub or the path of a folder."""

from __future__ import annotations

import os
import unittest
from dataclasses import replace
from typing import Any

import torch

from ..extras import require
from .downloads import loading
from .factory import BuildContext, FactoryResult
from .hf_generation import generation_step, require_generator, whole_generation
from .hf_inputs import forward_pass, longest_text, text_config, usual_length
from .hf_inputs import texts as random_texts
from .hf_texts import load_tokenizer, pass_over_texts, tokenised


def build(
    name: str,
    cell: BuildContext,
    batch: int,
    seq: int | None,
    pretrained: bool,
    task: str = "forward",
    context: int | None = None,
    texts: str | None = None,
    new: int = 0,
) -> FactoryResult:
    """Builds `hf:NAME` for a task. `context` is the number of tokens in its key-value cache."""
    if task != "forward" and cell.mode.grad:
        raise unittest.SkipTest(f"the task {task} is a step of inference, so it needs mode eval")
    name = name.removeprefix("hf:")
    name, new = cell.files.get(name, name), new if task == "generate" else 0
    model, absent = _load(name, pretrained, task != "forward", cell.download)
    if task != "forward":
        require_generator(model, task)
    samples = []
    if texts:
        tokenizer = load_tokenizer(name, load_config(name, cell.download)[1], cell.download)
        samples = tokenised(model, tokenizer, cell.texts, batch, seq, new)
    seq = seq or max(min(usual_length(model), (longest_text(model) or 1 << 20) - new), 1)
    if task == "generate":
        result = whole_generation(model, samples or [random_texts(model, batch, seq)], new)
    elif samples:
        result = pass_over_texts(model, samples, with_labels=cell.mode.grad)
    elif task == "forward":
        result = forward_pass(model, batch, seq, with_labels=cell.mode.grad)
    else:
        result = generation_step(model, task, batch, seq, context)
    return replace(result, evidence={"not_in_checkpoint": absent} if absent else {})


def load_config(name: str, download: bool) -> tuple[Any, dict[str, Any]]:
    """Returns a model's config, and the keywords that load the weights of the same commit."""
    transformers = require("transformers", "transformers")
    source: dict[str, Any] = {"local_files_only": not download}
    is_local = os.path.isdir(name)
    with loading("config", download, is_local):
        if not is_local and (path := transformers.utils.cached_file(name, "config.json", **source)):
            source["revision"] = os.path.basename(os.path.dirname(path))
        return transformers.AutoConfig.from_pretrained(name, **source), source


def _load(name: str, pretrained: bool, generates: bool, download: bool) -> tuple[Any, list[str]]:
    """Returns the model in float32, and the names of the parameters that its checkpoint lacks."""
    transformers = require("transformers", "transformers")
    config, source = load_config(name, download)
    config.use_cache = generates
    for decoder in (False, True):
        text_config(config, decoder).use_cache = generates
    model_class = None
    if config.architectures:
        model_class = getattr(transformers, config.architectures[0], None)
    auto_class = transformers.AutoModel
    if generates:
        is_seq2seq = config.is_encoder_decoder
        auto_class = (
            transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
        )
    if not pretrained:
        model = model_class(config) if model_class else auto_class.from_config(config)
        return model.float(), []  # some classes follow the config's dtype, and some do not
    # From version 5, the default is the dtype in which the weights were saved.
    is_recent = int(transformers.__version__.partition(".")[0]) >= 5
    dtype = {"dtype": torch.float32} if is_recent else {}
    transformers.logging.disable_progress_bar()  # a bar leaves a thread, which prevents forking
    with loading("weights", download, os.path.isdir(name)):
        model, report = (model_class or auto_class).from_pretrained(
            name, config=config, output_loading_info=True, **source, **dtype
        )
    return model, [key for key, _ in model.named_parameters() if key in report["missing_keys"]]
