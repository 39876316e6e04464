"""Does the compilers' one-off work, so that no cell's `compile_s` includes it.

A template runs this before it forks, so nothing here may touch a device, start a thread or compile
a model.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..compilers import dynamo_internals, inductor_internals, inductor_setup
from ..contract.catalogue import SetupStep
from .fork_safety import without_starting_cuda


@without_starting_cuda()
def run(steps: Sequence[str], folder: str) -> None:
    """Runs the named steps in order. They may keep files in `folder`."""
    actions: dict[SetupStep, Callable[[], None]] = {
        SetupStep.DYNAMO: dynamo_internals.set_up,
        SetupStep.INDUCTOR: inductor_setup.set_up,
        SetupStep.INDUCTOR_CPU: inductor_setup.probe_cpu,
        SetupStep.TRITON: inductor_internals.set_up_triton,
    }
    inductor_setup.keep_results(folder)
    for step in steps:
        actions[SetupStep(step)]()
