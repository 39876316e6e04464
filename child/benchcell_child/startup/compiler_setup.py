"""Work that depends on no model, done once so that no cell's `compile_s` pays for it.

A template runs this, so nothing here may touch a device, start a thread or compile a model.
The private names hold for torch 2.0 to 2.14. Where one is missing, the cell does that work.
"""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Sequence

from ..compilers import inductor_internals

_DYNAMO_MODULES = (
    "torch._dynamo",
    "torch._dynamo.backends.debugging",
    "torch._functorch.aot_autograd",
    "torch.fx.experimental.symbolic_shapes",
    "sympy.combinatorics",
    "sympy.tensor.tensor",
)


def run(steps: Sequence[str], folder: str) -> None:
    for step in steps:
        {
            "dynamo": _dynamo,
            "inductor": inductor_internals.set_up,
            "inductor-cpu": inductor_internals.probe_cpu,
        }[step](folder)


def _import(names: Sequence[str]) -> None:
    for name in names:
        with contextlib.suppress(Exception):  # the cell that needs it will report the failure
            importlib.import_module(name)


def _dynamo(folder: str) -> None:
    _import(_DYNAMO_MODULES)
