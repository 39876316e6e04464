"""Builds TorchBench's models, from a checkout on the import path."""

from __future__ import annotations

import importlib
import importlib.util
import unittest
from collections.abc import Mapping

from ..failures import BadModel, UnsupportedHere
from .factory import BuildContext, FactoryResult


def build(name: str, context: BuildContext, batch: int | None) -> FactoryResult:
    """Builds `torchbench:NAME`. With no `batch`, it has TorchBench's own batch size."""
    name = name.removeprefix("torchbench:")
    if importlib.util.find_spec("torchbenchmark") is None:
        raise UnsupportedHere(
            "TorchBench is not on the import path; git clone https://github.com/pytorch/benchmark "
            "and put the folder under `pythonpath`"
        )
    try:
        modules = [f"torchbenchmark.{kind}.{name}" for kind in ("models", "canary_models")]
        module = next(filter(importlib.util.find_spec, modules), None)
        if module is None:
            raise BadModel(f"TorchBench has no model {name!r}")
        test = "train" if context.mode.grad else "eval"
        benchmark = importlib.import_module(module).Model(
            test=test, device=context.device.type, batch_size=batch
        )
        model, inputs = benchmark.get_module()
    except ModuleNotFoundError as error:
        raise UnsupportedHere(f"{error}; in TorchBench, run: python install.py {name}") from None
    except NotImplementedError as error:
        raise unittest.SkipTest(f"TorchBench does not run it this way: {error}") from None
    inputs = inputs if isinstance(inputs, Mapping) else tuple(inputs)
    samples = getattr(benchmark, "batch_size", None)
    work = {"items": samples} if samples else {}
    return FactoryResult(model, inputs, work, placed=True, unit="samples")
