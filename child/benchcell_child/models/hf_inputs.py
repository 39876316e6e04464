"""Makes the inputs and labels of a Hugging Face model, from its `forward` and its config."""

from __future__ import annotations

import inspect
from collections.abc import Collection
from typing import Any

import torch

from ..failures import BadModel
from .factory import FactoryResult

_USUAL_LENGTH = 128
_CHOICES = 2  # for each question of a multiple-choice model
_SENTENCE_PAIR_LABELS = ("next_sentence_label", "sentence_order_label")


def keywords_of(model: Any) -> Collection[str]:
    return inspect.signature(model.forward).parameters


def _part(config: Any, *names: str) -> Any:
    """Returns the innermost part of a config that has one of these names, or the config itself."""
    parts = (getattr(config, name, None) for name in names)
    part = next((part for part in parts if hasattr(part, "to_dict")), None)
    return config if part is None else _part(part, *names)


def text_config(config: Any, decoder: bool = False) -> Any:
    """Returns the part of a config that describes what reads the tokens, or the decoder's."""
    return _part(config, "text_config", "decoder" if decoder else "encoder")


def longest_text(model: Any, decoder: bool = False) -> int | None:
    """Returns how many tokens the model has positions for, if that is limited."""
    positions = getattr(text_config(model.config, decoder), "max_position_embeddings", None)
    if not positions or positions < 0:
        return None
    for name, module in model.named_modules():
        # Models like RoBERTa count positions from after the one that they keep for padding.
        padding = getattr(module, "padding_idx", None)
        is_table = name.endswith("position_embeddings") and padding is not None
        if is_table and len(module.weight) == positions:
            return int(positions - padding - 1)
    return int(positions)


def usual_length(model: Any) -> int:
    limits = (longest_text(model, decoder) for decoder in (False, True))
    return min([_USUAL_LENGTH, *filter(None, limits)])


def require_room(model: Any, length: int, what: str, decoder: bool = False) -> None:
    if length > (longest := longest_text(model, decoder) or length):
        raise BadModel(f"{what} is {length}, and this model takes at most {longest} tokens")


def _ids(value: Any, vocabulary: int) -> list[int]:
    """Returns the valid ids in a config's setting, which may be one id, a list or None."""
    listed = value if isinstance(value, (list, tuple)) else [value]
    return [token for token in listed if isinstance(token, int) and 0 <= token < vocabulary]


def tokens(config: Any, *shape: int, decoder: bool = False) -> torch.Tensor:
    """Returns random tokens, without those that stand for padding, an end, an image and so on."""
    text = text_config(config, decoder)
    size = (decoder and getattr(text, "decoder_vocab_size", None)) or text.vocab_size
    is_ordinary = torch.ones(size, dtype=torch.bool)
    for name, value in (*vars(config).items(), *vars(text).items()):
        if name.endswith(("_token_id", "_token_index")):
            is_ordinary[_ids(value, size)] = False
    ordinary = is_ordinary.nonzero().flatten()
    return ordinary[torch.randint(len(ordinary), shape)]


def mask_for(model: Any, *shape: int) -> dict[str, torch.Tensor]:
    """Returns the keyword for the attention mask of texts without padding, if the model has one."""
    if "attention_mask" not in keywords_of(model):
        return {}
    return {"attention_mask": torch.ones(shape, dtype=torch.long)}


def texts(model: Any, *shape: int) -> dict[str, torch.Tensor]:
    """Returns what a tokenizer gives for whole texts, whose length is the last of `shape`."""
    require_room(model, shape[-1], "seq")
    config = text_config(model.config)
    ends = _ids(getattr(config, "eos_token_id", None), config.vocab_size)
    if getattr(config, "pad_token_id", None) is None:
        config.pad_token_id = ends[0] if ends else 0  # a classifier refuses a batch without one
    ids = tokens(model.config, *shape)
    if ends and not model.can_generate():  # some read their answer at the end token
        ids[..., -1] = ends[0]
    return {"input_ids": ids, **mask_for(model, *shape)}


def _vision_config(config: Any) -> Any:
    return _part(config, "vision_config", "encoder")


def _images(config: Any, batch: int) -> torch.Tensor:
    vision = _vision_config(config)
    size = getattr(vision, "image_size", None) or 224
    sides = (size, size) if isinstance(size, int) else size
    return torch.randn(batch, getattr(vision, "num_channels", 3), *sides)


def _needs_images(model: Any) -> bool:
    """Whether it takes images, and is not a language model in whose text they are optional."""
    if model.main_input_name == "pixel_values":
        return True
    config = model.config
    has_placeholder = hasattr(config, "image_token_id") or hasattr(config, "image_token_index")
    sees = "pixel_values" in keywords_of(model) and hasattr(_vision_config(config), "image_size")
    return sees and not (has_placeholder or model.can_generate())


def forward_pass(model: Any, batch: int, seq: int, with_labels: bool) -> FactoryResult:
    """Makes the inputs of one pass: random texts, images or both."""
    if (main := model.main_input_name) not in ("input_ids", "pixel_values"):
        raise BadModel(f"hf: makes no {main} inputs; write a factory for this model")
    keywords = keywords_of(model)
    rows = (batch, _CHOICES) if type(model).__name__.endswith("ForMultipleChoice") else (batch,)
    inputs: dict[str, Any] = {}
    if main == "input_ids" or "input_ids" in keywords:
        inputs |= texts(model, *rows, seq)
    if _needs_images(model):
        inputs["pixel_values"] = _images(model.config, batch)
    if model.config.is_encoder_decoder and "decoder_input_ids" in keywords:
        require_room(model, seq, "seq", decoder=True)
        inputs["decoder_input_ids"] = tokens(model.config, batch, seq, decoder=True)
    if with_labels:
        inputs |= labels_for(model, inputs, batch, seq)
    if "pixel_values" in inputs:
        return FactoryResult(model, inputs, {"items": batch}, unit="images")
    return FactoryResult(model, inputs, {"items": inputs["input_ids"].numel()}, unit="tokens")


def labels_for(model: Any, inputs: dict[str, Any], batch: int, seq: int) -> dict[str, Any]:
    """Returns the keywords that make the model compute its own loss, if it has a usual one."""
    keywords, config, name = keywords_of(model), model.config, type(model).__name__
    if "start_positions" in keywords:
        start, end = torch.randint(seq, (2, batch)).sort(dim=0).values
        return {"start_positions": start.clone(), "end_positions": end.clone()}
    if "return_loss" in keywords:  # a contrastive loss, which is 0 for a single pair
        return {"return_loss": True} if batch > 1 else {}
    if "labels" not in keywords:
        return {}
    pairs = {key: torch.randint(2, (batch,)) for key in _SENTENCE_PAIR_LABELS if key in keywords}
    if pairs or model.can_generate() or name.endswith(("ForMaskedLM", "LMHeadModel")):
        return {"labels": tokens(config, batch, seq, decoder=True), **pairs}
    if name.endswith(("ForMultipleChoice", "ForNextSentencePrediction")):
        return {"labels": torch.randint(_CHOICES, (batch,))}
    if name.endswith("ForTokenClassification"):
        return {"labels": torch.randint(config.num_labels, (batch, seq))}
    if name.endswith("ForSemanticSegmentation") and config.num_labels > 1:
        sides = inputs["pixel_values"].shape[2:]
        return {"labels": torch.randint(config.num_labels, (batch, *sides))}
    if not name.endswith(("ForSequenceClassification", "ForImageClassification")):
        return {}
    if config.num_labels > 1 and config.problem_type in (None, "single_label_classification"):
        return {"labels": torch.randint(config.num_labels, (batch,))}
    return {"labels": torch.rand(batch, config.num_labels)}  # scores, or several classes at once
