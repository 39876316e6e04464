"""Image classifiers from timm and torchvision."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches

import torch

from ..extras import require
from ..failures import BadModel
from .factory import BuildContext, FactoryResult


def _require_known(family: str, name: str, names: Sequence[str]) -> None:
    if name not in names:
        near = get_close_matches(name, names, 1)
        raise BadModel(
            f"{family} has no {name!r}" + (f"; did you mean {near[0]!r}?" if near else "")
        )


def build(
    name: str, context: BuildContext, batch: int, size: int | None, pretrained: bool
) -> FactoryResult:
    family, _, name = name.partition(":")
    library = require(family, family)
    if family == "timm":
        _require_known(family, name.partition(".")[0], library.list_models())
        model = library.create_model(name, pretrained=pretrained)
        channels, *sides = model.pretrained_cfg.get("input_size", (3, 224, 224))
    else:
        _require_known(family, name, library.models.list_models(library.models))
        model = library.models.get_model(name, weights="DEFAULT" if pretrained else None)
        channels, sides = 3, [299 if name == "inception_v3" else 224] * 2
    return FactoryResult(model, torch.randn(batch, channels, *([size] * 2 if size else sides)))
