"""Builds image classifiers from timm and torchvision."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import torch

from ..contract.suggestions import closest_match, with_suggestion
from ..extras import require
from ..failures import BadModel
from .downloads import loading
from .factory import BuildContext, FactoryResult


def _require_known(family: str, name: str, names: Sequence[str]) -> None:
    if name not in names:
        raise BadModel(with_suggestion(f"{family} has no {name!r}", closest_match(name, names)))


def build(
    name: str, context: BuildContext, batch: int, size: int | None, pretrained: bool
) -> FactoryResult:
    """Builds `timm:NAME` or `torchvision:NAME`, with a batch of random images."""
    family, _, name = name.partition(":")
    library = require(family, family)
    weights = loading("weights", context.download) if pretrained else contextlib.nullcontext()
    if family == "timm":
        _require_known(family, name.partition(".")[0], library.list_models())
        with weights:
            model = library.create_model(name, pretrained=pretrained)
        channels, *image_size = model.pretrained_cfg.get("input_size", (3, 224, 224))
    else:
        _require_known(family, name, library.models.list_models(library.models))
        with weights:
            model = library.models.get_model(name, weights="DEFAULT" if pretrained else None)
        channels = 3
        image_size = [299, 299] if name == "inception_v3" else [224, 224]
    if size:
        image_size = [size, size]
    images = torch.randn(batch, channels, *image_size)
    return FactoryResult(model, images, {"items": batch}, unit="images")
