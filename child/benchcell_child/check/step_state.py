"""The state of a step in mode `call`: its weights, buffers, optimisers and counters.

Each process takes another number of steps. So a checked call starts from the state that the factory
built, and what it changes in that state is among its results.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..cell.model import BuiltModel
from ..state import layouts, nested
from ..state.contents import dense, sample
from ..state.snapshot import Snapshot, is_plain_tensor
from ..state.walk import Slot, fixed
from .results import WEIGHTS, Key, Kind, optimizer_state_key

# Torch's optimisers whose state starts as zeros. It is zeroed where it lies, because a compiled
# step holds on to those very tensors. Any other optimiser has to make its state anew.
_STARTS_AT_ZERO = (
    "SGD", "Adam", "AdamW", "Adamax", "RAdam", "SparseAdam", "RMSprop", "Adadelta", "Adafactor",
)  # fmt: skip
_SAMPLE = 1 << 14  # how many elements of each tensor are compared


def _state_slots(built: BuiltModel) -> list[Slot]:
    """Returns the slots that hold a tensor, a number, a generator or None, in a fixed order."""
    kinds = (torch.Tensor, torch.Generator, int, float, type(None))
    found = [x for x in built.slots() if not x.in_library and issubclass(type(x.get()), kinds)]
    # A parameter is trained in place, and a fuser may replace its layer for good.
    found = [slot for slot in found if not isinstance(slot.get(), torch.nn.Parameter)]
    return [*(fixed(*weight) for weight in built.weights().items()), *found]


def _mark(slot: Slot) -> object:
    """Returns a value that changes whenever the slot's value is replaced or written to."""
    value = slot.get()
    if isinstance(value, torch.Tensor):
        return id(value), 0 if value.is_inference() else value._version
    return value if isinstance(value, (int, float)) else id(value)


class StepState:
    """Puts a step's state back, and reads it. Create it before the step is fused or called."""

    def __init__(self, built: BuiltModel, make_first_calls: Callable[[], object]) -> None:
        """`make_first_calls` repeats the calls that come before the first checked one."""
        self._built, self._make_first_calls = built, make_first_calls
        slots = _state_slots(built)
        self._first = Snapshot(slots)
        self._first_marks = self._marks_when_fused = list(map(_mark, slots))
        self._later: Snapshot | None = None
        weights = {id(weight) for weight in built.trainable_weights().values()}
        self._names: dict[int, str] = {}
        self._compared: dict[Key, Slot] = {}
        for slot in slots:
            if is_plain_tensor(tensor := slot.get()):
                name = self._names.setdefault(id(tensor), slot.name)
                # Of the slots that hold one tensor, the last is the one where it is replaced.
                family = WEIGHTS if id(tensor) in weights else name
                self._compared[Key(Kind.CHANGE, name, family)] = slot
        self._first_states = {
            (id(optimizer), id(weight)): copy.deepcopy(state)
            for optimizer, weight, state in self._optimizer_states()
        }

    def _optimizer_states(self) -> Iterator[tuple[Any, torch.Tensor, dict[str, Any]]]:
        for optimizer in self._built.holdings.optimizers:
            for group in optimizer.param_groups:
                for weight in group["params"]:
                    if state := optimizer.state.get(weight):
                        yield optimizer, weight, state

    def note_fusing(self) -> None:
        """Notes the state that the fuser has left. Call it before the first call."""
        self._marks_when_fused = list(map(_mark, self._first.slots))
        self._held_when_fused = [slot.get() for slot in self._first.slots]  # keeps their ids taken

    def restore(self) -> None:
        """Puts the state back for a checked call.

        Counters, and tensors that the step itself creates, go back to their values at the first
        checked call. At the very start they would have none, or give a learning rate of zero.
        """
        if self._later is None:
            self._undo_steps_of_the_fuser()
            pairs = zip(self._first.slots, self._first.held)
            first = {(id(slot.holder), slot.key) for slot, held in pairs if is_plain_tensor(held)}
            self._later = Snapshot(
                [
                    slot
                    for slot in _state_slots(self._built)
                    if id(slot.get()) not in self._names
                    and (id(slot.holder), slot.key) not in first
                ]
            )
            for i, slot in enumerate(self._first.slots):
                if not is_plain_tensor(self._first.held[i]):
                    self._first.held[i] = slot.get()
        self._first.restore()
        self._restore_optimizers()
        self._later.restore()

    def _undo_steps_of_the_fuser(self) -> None:
        """Starts again if the fuser took steps, as when it warms up. Its settings are kept.

        What the fuser has changed is a setting, unless the calls since then have changed it too.
        """
        took_steps = False
        for i, slot in enumerate(self._first.slots):
            if (fused := self._marks_when_fused[i]) == _mark(slot):
                self._first.held[i] = slot.get()
            elif fused != self._first_marks[i]:
                took_steps = True
        if took_steps:
            self._first.restore()
            self._restore_optimizers()
            self._make_first_calls()

    def _restore_optimizers(self) -> None:
        for tensor in [*self._first.held, *nested.tensors(self._built.inputs).values()]:
            if is_plain_tensor(tensor) and tensor.is_leaf and tensor.grad is not None:
                tensor.grad.detach().zero_()
        for optimizer, weight, state in self._optimizer_states():
            kind = type(optimizer)
            first = self._first_states.get((id(optimizer), id(weight)))
            if kind.__module__.startswith("torch.optim.") and kind.__name__ in _STARTS_AT_ZERO:
                first = first or {name: _zeroed(x) for name, x in state.items()}
            for name, value in list(state.items()):
                if not first or name not in first:
                    del state[name]
                elif is_plain_tensor(value) and is_plain_tensor(first[name]):
                    layouts.write(value, first[name])
                else:
                    state[name] = copy.deepcopy(first[name])

    def read(self) -> dict[Key, torch.Tensor]:
        """Returns a sample of each tensor of the state."""
        tensors = {key: slot.get() for key, slot in self._compared.items()}
        for _, weight, state in self._optimizer_states():
            for name, value in state.items():
                tensors[optimizer_state_key(name, self._names.get(id(weight), ""))] = value
        return {key: sampled(x) for key, x in tensors.items() if is_plain_tensor(x)}


def changes(
    before: dict[Key, torch.Tensor], now: dict[Key, torch.Tensor]
) -> dict[Key, torch.Tensor]:
    """Returns what has been added to each tensor, or its new value if that cannot be told."""
    added = dict(now)
    for key, after in now.items():
        old = before.get(key)
        if old is not None and old.shape == after.shape and after.is_floating_point():
            added[key] = torch.where(after == old, 0, after - old)  # a mask holds infinities
    return added


def _zeroed(value: Any) -> Any:
    return torch.zeros_like(value) if isinstance(value, torch.Tensor) else value and 0


def sampled(tensor: torch.Tensor) -> torch.Tensor:
    return dense(sample(tensor.detach(), _SAMPLE)).clone()
