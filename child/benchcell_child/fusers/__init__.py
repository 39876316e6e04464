"""The interface of a fuser. Each one is a file with an `Adapter`, and a row in the catalogue."""

from __future__ import annotations

import contextlib
import importlib
from dataclasses import dataclass, field
from typing import Any

from ..building.model import BuiltModel
from ..calls.step import Fused, Step
from ..compilers import dynamo_internals
from ..contract.catalogue import fuser_entry
from ..contract.workload import Fuser, Workload


@dataclass(frozen=True)
class Proof:
    evidence: dict[str, Any] = field(default_factory=dict)
    fallback: str | None = None  # why the named fuser did not do the work
    not_eager: str | None = None
    fixed_dims: dict[str, list[int]] = field(default_factory=dict)  # marked, but specialised


class BaseAdapter:
    """Made before any model code is imported: it sets its flags, or raises UnsupportedHere."""

    compiles = True

    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        self.fuser, self.workload = fuser, workload
        self.device_kind = workload.device.partition(":")[0]

    def load(self) -> None:
        """Imports the fuser's own user code, just before the model's."""

    def fuse(self, built: BuiltModel) -> Fused:
        raise NotImplementedError

    def explained(self) -> contextlib.AbstractContextManager[None]:
        """Turns an exception that means "not on this machine" into UnsupportedHere."""
        return contextlib.nullcontext()

    def compilations(self) -> int:
        """A number that changes whenever something is compiled."""
        return dynamo_internals.compilations()

    def proof(self, step: Step) -> Proof:
        raise NotImplementedError

    def log_code(self) -> None:
        """Has the compiler print its graphs, for --dump-code."""

    def code(self, step: Step) -> dict[str, str]:
        """Files for --dump-code, by name."""
        return {}


def open_adapter(fuser: Fuser, workload: Workload) -> BaseAdapter:
    entry = fuser_entry(fuser.use)
    assert entry is not None
    adapter: BaseAdapter = importlib.import_module(f".{entry.module}", __package__).Adapter(
        fuser, workload
    )
    return adapter
