"""Real architectures from transformers, at a small size. Nothing is downloaded."""

from __future__ import annotations

from typing import Any

import torch

_TEXT = {"vocab_size": 500, "num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 64}
_WIDE = {**_TEXT, "intermediate_size": 128}
_GROUPED = {**_WIDE, "num_key_value_heads": 2, "head_dim": 16}
_BART = {"vocab_size": 500, "d_model": 64, "encoder_layers": 1, "decoder_layers": 1}
_PATCHES = {**_WIDE, "image_size": 64, "patch_size": 16}
_STAGES = {"hidden_sizes": [16, 32], "depths": [1, 1]}

# The config of each model type.
TEXT: dict[str, dict[str, Any]] = {
    "bert": _WIDE,
    "roberta": _WIDE,
    "distilbert": {**_TEXT, "hidden_dim": 128},
    "albert": _WIDE,
    "deberta-v2": _WIDE,
    "mpnet": _WIDE,
    "modernbert": {**_WIDE, "pad_token_id": 0},
    "gpt2": _TEXT,
    "opt": {**_TEXT, "ffn_dim": 128, "word_embed_proj_dim": 64},
    "llama": _GROUPED,
    "qwen2": _GROUPED,
    "gemma2": _GROUPED,
    "t5": {**_TEXT, "d_ff": 128, "d_kv": 16},
    "bart": {**_BART, "encoder_ffn_dim": 128, "decoder_ffn_dim": 128},
}
IMAGES: dict[str, dict[str, Any]] = {
    "resnet": {**_STAGES, "embedding_size": 16},
    "regnet": {**_STAGES, "embedding_size": 16, "groups_width": 8},
    "mobilenet_v1": {"depth_multiplier": 0.25},
    "segformer": {**_STAGES, "num_encoder_blocks": 2, "num_attention_heads": [1, 2]},
    "convnext": {**_STAGES, "num_stages": 2},
    "vit": _PATCHES,
    "dinov2": _PATCHES,
    "swin": {"image_size": 64, "embed_dim": 16, "depths": [2], "num_heads": [2], "window_size": 4},
}


def small(name: str) -> tuple[Any, ...]:
    """Builds a model with a batch of images, or of texts of which two are padded."""
    import transformers

    config = transformers.AutoConfig.for_model(name, **{**TEXT, **IMAGES}[name], use_cache=False)
    if name in IMAGES:
        model = transformers.AutoModelForImageClassification.from_config(config)
        return model, {"pixel_values": torch.randn(4, 3, 64, 64)}
    mask = (torch.arange(24) < torch.tensor([[17], [24], [6]])).long()
    inputs = {"input_ids": torch.randint(4, 500, mask.shape) * mask, "attention_mask": mask}
    if config.is_encoder_decoder:
        inputs["decoder_input_ids"] = torch.randint(4, 500, (3, 9))
    return transformers.AutoModel.from_config(config), inputs
