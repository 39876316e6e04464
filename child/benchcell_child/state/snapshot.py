"""Saves what some slots hold and puts it back, and passes values between children in files."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from . import layouts
from .walk import Slot


def is_plain_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and layouts.is_ordinary(value)


class Snapshot:
    """What some slots hold. The tensors' values are in a file, so that they take no memory."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self.slots = list(slots)
        self.held = [slot.get() for slot in self.slots]
        self._generators = [(x, x.get_state()) for x in self.held if isinstance(x, torch.Generator)]
        tensors = {id(x): x.detach().cpu() for x in self.held if is_plain_tensor(x)}
        self._file = Path(tempfile.mkdtemp(), "state") if tensors else None
        if self._file:
            save([tensors.get(id(x)) for x in self.held], self._file)

    def restore(self) -> None:
        for generator, state in self._generators:
            generator.set_state(state)
        for slot, held in zip(self.slots, self.held):
            slot.set(held)
        for held, values in zip(self.held, load(self._file) if self._file else ()):
            fits = is_plain_tensor(held) and values is not None and held.shape == values.shape
            # What has not changed is not written to, since it may be a read-only data set.
            if fits and not torch.equal(held, values.to(held)):
                layouts.write(held, values)


def save(value: Any, path: Path) -> None:
    """Saves a value for another child. The file appears only once it is whole."""
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        torch.save(value, file)
    draft.replace(path)


def load(path: Path) -> Any:
    return torch.load(path, map_location="cpu", weights_only=False)  # a sibling child wrote it
