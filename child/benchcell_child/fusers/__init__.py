"""The interface that every fuser implements.

A fuser is a module of this package with a class called `Adapter`, plus an entry in
`contract.catalogue`.
"""

from __future__ import annotations

import contextlib
import importlib
from dataclasses import dataclass, field
from typing import Any

from ..cell.model import BuiltModel
from ..cell.step import Fused, Step
from ..compilers import dynamo_internals, inductor_internals
from ..contract.catalogue import FUSERS, PLAIN_FUNCTION, USER_FUSER, FuserEntry, fuser_entry
from ..contract.workload import Fuser, Workload
from ..user_code import loading


@dataclass(frozen=True)
class Proof:
    """What shows, after the timing, whether the named fuser really did the work."""

    evidence: dict[str, Any] = field(default_factory=dict)  # saved in the record
    fallback: str | None = None  # why the named fuser did not do the work
    not_eager: str | None = None  # why an `eager` cell ran compiled code
    # For each input, the dimensions that should have been dynamic but became constants.
    fixed_dims: dict[str, list[int]] = field(default_factory=dict)


class BaseAdapter:
    """Runs a model under one fuser.

    An adapter is created before any of the model's code is imported. Its constructor sets the
    fuser's global flags, or raises UnsupportedHere if the fuser cannot run on this machine.
    """

    compiles = True  # whether the cell has a compile time
    freezes = False  # whether it makes constants of the weights
    quantizes = False  # whether it applies the variant's `quantize` itself

    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        self.fuser, self.workload = fuser, workload
        self.device_kind = workload.device_kind

    def load(self) -> None:
        """Imports the user's code for this fuser, if any. Runs just before the model's import."""

    def load_compiler(self) -> None:
        """Does the one-off work that needs the device, so that it is not counted as compiling."""

    def fuse(self, built: BuiltModel) -> Fused:
        """Returns the callable to time, with its arguments."""
        raise NotImplementedError

    def fuse_by_code(self, built: BuiltModel) -> Fused:
        """Does what `fuse` does, through the fuser's `code`. The proof is still this adapter's."""
        optimize = loading.load_source(self.fuser.code or "").optimize
        return Fused(optimize(built.model, built.inputs), built.args, built.kwargs)

    def explained(self) -> contextlib.AbstractContextManager[None]:
        """Returns a context that re-raises "this machine cannot do it" as UnsupportedHere."""
        return contextlib.nullcontext()

    def compilations(self) -> int:
        """Returns a number that changes whenever something is compiled."""
        return dynamo_internals.compilations()

    def proof(self, step: Step) -> Proof:
        """Returns the evidence of what ran. It is called after the timing."""
        raise NotImplementedError

    def log_code(self) -> None:
        """Makes the compiler print its graphs or kernels, for --dump-code."""

    def code(self, step: Step) -> dict[str, str]:
        """Returns the text of each file to save for --dump-code, by file name."""
        return {}


def torch_compile_evidence() -> dict[str, Any]:
    """Returns what torch.compile has done in this process, whoever called it."""
    return {**dynamo_internals.evidence(), **inductor_internals.evidence()}


def open_adapter(fuser: Fuser, workload: Workload) -> BaseAdapter:
    """Creates the fuser's adapter."""
    entry = PLAIN_FUNCTION if fuser.function and fuser.use == "eager" else fuser_entry(fuser.use)
    assert entry is not None
    return _adapter_class(entry)(fuser, workload)


def import_adapters() -> None:
    """Imports every adapter. A template does this once, so that its children need not."""
    for entry in (*FUSERS.values(), USER_FUSER, PLAIN_FUNCTION):
        _adapter_class(entry)


def _adapter_class(entry: FuserEntry) -> type[BaseAdapter]:
    adapter: type[BaseAdapter] = importlib.import_module(f".{entry.module}", __package__).Adapter
    return adapter
