"""The interface that every fuser implements.

A fuser is a recipe, a module of this package with a class called `Adapter`, and an entry in
`contract.catalogue`. The adapter says whether the recipe can run here, and proves that it did.
"""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..cell.step import Step
from ..compilers import dynamo_internals, inductor_internals
from ..contract.catalogue import FUSERS, PLAIN_FUNCTION, USER_FUSER, FuserEntry, fuser_entry
from ..contract.recipe_options import Options, options_of
from ..contract.workload import Fuser, Workload
from ..recipes.serving import Applied


@dataclass(frozen=True)
class Proof:
    """What shows, after the timing, whether the named fuser really did the work."""

    evidence: dict[str, Any] = field(default_factory=dict)  # saved in the record
    fallback: str | None = None  # why the named fuser did not do the work
    not_eager: str | None = None  # why an `eager` cell ran compiled code
    # For each input, the dimensions that should have been dynamic but became constants.
    fixed_dims: dict[str, list[int]] = field(default_factory=dict)


class CannotSave(Exception):
    """A way cannot be written as a package. The message says why."""


class BaseAdapter:
    """Runs a model under one fuser.

    An adapter is created before any of the model's code is imported. Its constructor raises
    UnsupportedHere if the fuser cannot run on this machine.
    """

    compiles = True  # whether the cell has a compile time
    freezes = False  # whether it makes constants of the weights
    takes_graph = False  # whether it traces or exports the model
    quantizes = False  # whether it applies the variant's `quantize` itself
    hides_device_memory = False  # whether it takes an accelerator's memory past torch's allocator
    borrowed_s = 0.0  # the time that another way of the search has spent on files that it uses

    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        self.fuser, self.workload = fuser, workload
        self.device_kind = workload.device_kind
        self.options = options_of(fuser, workload, {})

    def load(self) -> None:
        """Imports the user's code for this fuser, if any. Runs just before the model's import."""

    def load_compiler(self) -> None:
        """Does the one-off work that needs the device, so that it is not counted as compiling."""

    def apply(self, model: Any, samples: Sequence[Any], options: Options) -> Applied:
        """Applies the fuser's recipe, and keeps what the proof needs."""
        return Applied(model)

    def explained(self) -> contextlib.AbstractContextManager[None]:
        """Returns a context that re-raises "this machine cannot do it" as UnsupportedHere."""
        return contextlib.nullcontext()

    def compilations(self) -> int:
        """Returns a number that changes whenever something is compiled."""
        return dynamo_internals.compilations()

    def proof(self, step: Step) -> Proof:
        """Returns the evidence of what ran. It is called after the timing."""
        raise NotImplementedError

    def save(self, applied: Applied, folder: Path) -> dict[str, Any]:
        """Writes what `load()` runs. Returns the `runtime`, and whatever else model.json needs."""
        raise CannotSave("it compiles in every process")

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
    for entry in (*FUSERS.values(), USER_FUSER):
        _adapter_class(entry)


def _adapter_class(entry: FuserEntry) -> type[BaseAdapter]:
    adapter: type[BaseAdapter] = importlib.import_module(f".{entry.module}", __package__).Adapter
    return adapter
