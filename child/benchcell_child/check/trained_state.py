"""The state that changes in the modes `backward` and `train`: weights, and running statistics.

Each process takes another number of steps. So a checked call starts from the state that the factory
built, and what it adds to the buffers is among its results.
"""

from __future__ import annotations

import tempfile
from pathlib import Path

import torch

from ..preparation import PreparedCell
from ..state import layouts
from ..state.contents import digest
from ..state.snapshot import Snapshot, is_plain_tensor, load, save
from ..state.walk import fixed
from .results import Key, Kind
from .step_state import sampled

_BUFFERS = "buffers"  # the family of their changes


class TrainedState:
    """Puts the state back, and reads it. Create it before the cell is compiled."""

    def __init__(self, cell: PreparedCell) -> None:
        self._built, self._weights = cell.built, Snapshot([])
        buffers = {name: x.detach().cpu() for name, x in self._buffers().items()}
        self._shapes = {name: buffer.shape for name, buffer in buffers.items()}
        self._file = Path(tempfile.mkdtemp(), "buffers")
        save(buffers, self._file)
        self._after_first_call: dict[str, int] = {}
        self._updated: list[str] | None = None
        cell.after_first_call.append(self._note_first_call)
        if cell.workload.step.updates:
            cell.after_fusing.append(self._save_weights)  # not earlier: a fuser may replace layers

    def _buffers(self) -> dict[str, torch.Tensor]:
        weights = self._built.weights().items()
        return {
            name: x
            for name, x in weights
            if is_plain_tensor(x) and not x.requires_grad and not isinstance(x, torch.nn.Parameter)
        }

    def _save_weights(self) -> None:
        self._weights = Snapshot(fixed(*x) for x in self._built.trainable_weights().items())

    def _digests(self) -> dict[str, int]:
        buffers = self._buffers().items()
        return {name: digest([x]) for name, x in buffers if x.shape == self._shapes.get(name)}

    def _note_first_call(self) -> None:
        self._after_first_call = self._digests()

    def restore(self, weight_scale: float) -> None:
        """Puts the state back. A buffer that only the first call fills in is left as it is."""
        if self._updated is None:
            now = self._digests()
            self._updated = [x for x in now if now[x] != self._after_first_call.get(x, now[x])]
        self._weights.restore()
        for weight in self._weights.held if weight_scale != 1 else ():
            layouts.write(weight, weight.detach() * weight_scale)
        if self._updated:
            buffers, first = self._buffers(), load(self._file)
            for name in self._updated:
                if name in buffers and buffers[name].shape == first[name].shape:
                    layouts.write(buffers[name], first[name])

    def read(self) -> dict[Key, torch.Tensor]:
        """Returns a sample of each buffer that every call updates."""
        buffers = self._buffers()
        names = (name for name in self._updated or () if name in buffers)
        return {Key(Kind.CHANGE, name, _BUFFERS): sampled(buffers[name]) for name in names}
