"""TorchBench's models, from a checkout on the import path."""

from __future__ import annotations

import importlib
import importlib.util
import unittest
from collections.abc import Mapping

from ..refusals import Unavailable, Unusable
from ..subject import Built, Setting


def build(name: str, setting: Setting, batch: int | None) -> Built:
    name = name.removeprefix("torchbench:")
    if importlib.util.find_spec("torchbenchmark") is None:
        raise Unavailable(
            "TorchBench is not on the import path; git clone https://github.com/pytorch/benchmark "
            "and put the folder under `pythonpath`"
        )
    try:
        modules = [f"torchbenchmark.{kind}.{name}" for kind in ("models", "canary_models")]
        module = next(filter(importlib.util.find_spec, modules), None)
        if module is None:
            raise Unusable(f"TorchBench has no model {name!r}")
        test = "eval" if setting.mode == "eval" else "train"
        benchmark = importlib.import_module(module).Model(
            test=test, device=setting.device.type, batch_size=batch
        )
        model, inputs = benchmark.get_module()
    except ModuleNotFoundError as error:
        raise Unavailable(f"{error}; in TorchBench, run: python install.py {name}") from None
    except NotImplementedError as error:
        raise unittest.SkipTest(f"TorchBench does not run it this way: {error}") from None
    return Built(model, inputs if isinstance(inputs, Mapping) else tuple(inputs))
