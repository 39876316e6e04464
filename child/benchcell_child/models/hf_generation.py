"""The two steps in which a Hugging Face model generates text: prefill and decode.

The key-value cache is the one that the model makes for itself, as in `generate`. It is passed as
an input, so whatever a call adds to it is taken out again before the next call.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import torch

from ..failures import BadModel

# What models call their cache, which depends on the architecture and on the release.
_CACHE_NAMES = ("cache", "past_key_values", "cache_params", "state")


def step_inputs(
    model: Any, tokens: torch.Tensor, cached: torch.Tensor, source: torch.Tensor | None
) -> tuple[dict[str, Any], Callable[[], dict[str, Any]] | None]:
    """Returns a step's keywords, and a function that computes those which hold its cache.

    The step reads `tokens` after the `cached` ones. In an encoder-decoder both belong to the
    decoder, and `source` is what the encoder reads.
    """
    parameters = inspect.signature(model.forward).parameters
    cache_name = next((name for name in _CACHE_NAMES if name in parameters), None)
    if cache_name is None:
        raise BadModel(f"{type(model).__name__} takes no cache, so it has only the task forward")
    options: dict[str, Any] = {"use_cache": True}
    for name in ("logits_to_keep", "num_logits_to_keep"):  # the second is its name before 4.49
        if name in parameters:
            options[name] = 1  # generating needs only the last token's logits
    tokens_name = "input_ids" if source is None else "decoder_input_ids"
    inputs = {tokens_name: tokens, **options}
    if not cached.numel():
        return inputs if source is None else {"input_ids": source, **inputs}, None

    def fill_cache() -> dict[str, Any]:
        state = {}
        if source is not None:
            encoded = model.get_encoder()(input_ids=source.to(model.device))
            state["encoder_outputs"] = (encoded[0],)
        output = model(**{tokens_name: cached.to(model.device)}, **state, **options)
        return {**state, cache_name: output[cache_name]}

    return inputs, fill_cache
