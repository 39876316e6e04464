"""A Hugging Face model's generation of text, whole or as its two steps: prefill and decode.

The key-value cache is the one that the model makes for itself, as in `generate`. It is passed as
an input, so whatever a call adds to it is taken out again before the next call.
"""

from __future__ import annotations

from typing import Any

from ..failures import BadModel
from .factory import FactoryResult
from .hf_inputs import keywords_of, mask_for, require_room, text_config, texts, tokens

# What models call their cache, which depends on the architecture and on the release.
_RECURRENT_STATES = ("cache_params", "state")
_CACHE_NAMES = ("cache", "past_key_values", *_RECURRENT_STATES)


def require_generator(model: Any, task: str) -> None:
    if not model.can_generate() or model.main_input_name != "input_ids":
        raise BadModel(
            f"the task {task} needs a model that generates text from tokens, and a "
            f"{type(model).__name__} does not; use the task forward"
        )


def whole_generation(model: Any, prompts: list[dict[str, Any]], new: int) -> FactoryResult:
    """Makes a greedy generation of exactly `new` tokens, so that every way does the same work."""
    longest = max(prompt["input_ids"].shape[1] for prompt in prompts)
    length = new if model.config.is_encoder_decoder else longest + new
    require_room(model, length, f"the prompt with {new} new tokens", decoder=True)
    options = {"max_new_tokens": new, "min_new_tokens": new, "do_sample": False, "num_beams": 1}
    options["pad_token_id"] = text_config(model.config).pad_token_id
    samples = tuple(prompt | options for prompt in prompts)
    work = {"items": new * sum(len(prompt["input_ids"]) for prompt in prompts) / len(prompts)}
    return FactoryResult(model.generate, samples[0], work, samples, unit="tokens")


def generation_step(
    model: Any, task: str, batch: int, seq: int, context: int | None
) -> FactoryResult:
    """Makes the inputs of a prefill, which reads `seq` tokens, or of a decode, which reads one.

    The step reads its tokens after `context` cached ones. In an encoder-decoder both belong to the
    decoder, and the encoder reads `seq` others.
    """
    config, keywords = model.config, keywords_of(model)
    cache_name = next((name for name in _CACHE_NAMES if name in keywords), None)
    if cache_name is None:
        raise BadModel(f"{type(model).__name__} takes no cache, so it has only the task forward")
    if context is None:
        context = seq if task == "decode" else 0
    items = new = seq if task == "prefill" else 1
    if config.is_encoder_decoder:
        if (task == "prefill") == bool(context):
            raise BadModel(
                "an encoder-decoder's prefill encodes `seq` tokens and starts the cache, so "
                "`context` must be 0 for prefill, and at least 1 for decode"
            )
        new, tokens_name, source = 1, "decoder_input_ids", texts(model, batch, seq)
        mask = mask_for(model, batch, seq)
    else:
        tokens_name, source = "input_ids", {}
        # A recurrent state has no positions that a mask could refer to.
        has_mask = not (context and cache_name in _RECURRENT_STATES)
        mask = mask_for(model, batch, context + new) if has_mask else {}
    require_room(model, context + new, f"a context of {context} plus {new} new", decoder=True)
    options: dict[str, Any] = {"use_cache": True}
    for name in ("logits_to_keep", "num_logits_to_keep"):  # the second is its name before 4.49
        if name in keywords:
            options[name] = 1  # generating needs only the last token's logits
    inputs = {tokens_name: tokens(config, batch, new, decoder=True), **mask, **options}
    work = {"items": float(batch * items)}
    if not context:
        return FactoryResult(model, source | inputs, work, unit="tokens")
    cached = tokens(config, batch, context, decoder=True)

    def fill_cache() -> dict[str, Any]:
        state = {}
        if source:
            encoded = model.get_encoder()(input_ids=source["input_ids"].to(model.device))
            state["encoder_outputs"] = (encoded[0],)
        output = model(**{tokens_name: cached.to(model.device)}, **state, **options)
        return {**state, cache_name: output[cache_name]}

    return FactoryResult(model, inputs, work, unit="tokens", compute_inputs=fill_cache)
