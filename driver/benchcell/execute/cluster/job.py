"""The job: everything that the driver sends to each worker once, before any group."""

from __future__ import annotations

import os
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ...cells import Group
from ...processes.machine.environment import torch_variables
from ...processes.machine.launch_context import Launch
from .file_bundle import FileBundle, pack

_MACHINE_SPECIFIC = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CXX", "LD_PRELOAD")


@dataclass(frozen=True)
class Job:
    """The files and settings that all groups of one run share."""

    key: str  # also the key of a Dask task that exists for as long as the driver does
    launch: Launch
    python: str  # the driver's interpreter, in whose place a worker uses its own
    other_pythons: tuple[str, ...]  # these must exist on each worker, at the same path
    variables: Mapping[str, str]
    bundle: FileBundle


def is_portable(name: str, value: str) -> bool:
    """Whether one of torch's environment variables means the same on another machine."""
    return name not in _MACHINE_SPECIFIC and not os.path.isabs(value)


def job_for(groups: Sequence[Group], launch: Launch, notice: Callable[[str], None]) -> Job:
    """Collects what workers need in order to measure these groups."""
    pythons = {
        member.side.python for group in groups for member in group.members if not member.skip
    }
    variables = torch_variables().items()
    return Job(
        key=f"benchcell-job-{uuid.uuid4().hex}",
        launch=launch,
        python=sys.executable,
        other_pythons=tuple(sorted(pythons - {sys.executable})),
        variables={name: value for name, value in variables if is_portable(name, value)},
        bundle=pack(groups, notice),
    )
