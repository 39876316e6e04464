"""Makes the calls whose results are checked, in the same way in a timed child and the reference."""

from __future__ import annotations

import enum
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch

from ..building.build import seed_everything
from ..building.conversion import convert_inputs
from ..calls.inputs import Inputs, Values
from ..calls.step import Step
from ..cell.preparation import PreparedCell
from ..state import layouts, nested
from ..state.contents import dense, sample
from ..state.snapshot import load, save
from .results import WEIGHTS, Key, Kind, Results, storage_of
from .step_state import StepState

# The first case compares whole gradients. The others compare this many elements of each, so that
# a large model's gradients are not written to disk four times.
_GRADIENT_SAMPLE = 1 << 14
# In mode train the weights change too, and a fuser must not use a stale copy of them.
_NEW_WEIGHT_SCALE = 0.9
# The call after timing has another seed, so that a fixed mask cannot pass for a random one.
_AFTER_TIMING_SEED_OFFSET = 1000


class Case(enum.Enum):
    """The four checked calls.

    Each one's value is the text that starts the reason when a cell is wrong in that call.
    """

    BEFORE_TIMING = ""
    AFTER_TIMING = "after timing, "
    SAME_TENSORS = "on other input values, written into the same tensors, "
    NEW_TENSORS = "on other input values in new tensors, "

    def results_file(self, folder: str) -> Path:
        return Path(folder, f"{self.name}.results")

    def values_file(self, folder: str) -> Path:
        return Path(folder, f"{self.name}.values")


NEW_VALUE_CASES = (Case.SAME_TENSORS, Case.NEW_TENSORS)


class CaseRunner:
    """Runs cases on a cell. Create it before the cell is compiled."""

    def __init__(self, cell: PreparedCell) -> None:
        self._cell = cell
        self._first_values: Values | None = None  # set once the inputs have been overwritten
        self._weights: dict[str, torch.Tensor] = {}
        if cell.workload.step.adds_update:
            cell.after_fusing.append(self._save_weights)  # not earlier: a fuser may replace layers
        self._state: StepState | None = None
        if cell.workload.step.is_users_step:
            self._state = StepState(cell.built, cell.make_profiling_calls)
            cell.after_fusing.append(self._state.note_fusing)

    def _save_weights(self) -> None:
        """Saves the untrained weights, in a file so that the copy is not in the memory peak.

        Each process takes another number of training steps. So that they can be compared, the
        weights are put back before a checked call.
        """
        self._weights = self._cell.built.trainable_weights()
        if self._weights:
            self._weights_file = Path(tempfile.mkdtemp(), "weights")
            save([w.detach() for w in self._weights.values()], self._weights_file)

    def first_values(self) -> Values:
        """Returns the input values that the factory built."""
        if self._first_values is None:
            self._first_values = self._cell.inputs.values()
        return self._first_values

    def run(
        self,
        case: Case,
        new_values: Values | None = None,
        seed_offset: int = 0,
        adjust: Callable[[list[torch.Tensor]], None] = lambda inputs: None,
    ) -> Results:
        """Makes one call. `adjust` may write to the input tensors just before it."""
        cell = self._cell
        inputs, step = cell.inputs, cell.step
        if new_values is not None or self._first_values is not None:
            inputs.overwrite({**self.first_values(), **(new_values or {})})
        if case is Case.NEW_TENSORS:
            inputs, step = self._move_to_new_tensors()
        if self._weights:
            scale = _NEW_WEIGHT_SCALE if case in NEW_VALUE_CASES else 1.0
            for weight, first in zip(self._weights.values(), load(self._weights_file)):
                layouts.write(weight, first.mul_(scale))
        if self._state:
            self._state.restore()
        inputs.restore()
        adjust(list(inputs.tensors().values()))
        if case is Case.AFTER_TIMING:
            seed_offset += _AFTER_TIMING_SEED_OFFSET
        before = self._state.read() if self._state else {}
        seed_everything(cell.workload.seed + seed_offset)
        returned = step.checked_call()
        cell.device.synchronize()
        results = collect(returned, step, inputs, whole_gradients=case is Case.BEFORE_TIMING)
        if self._state:
            _add_changes(results, self._state.changes_since(before))
        inputs.restore()  # new tensors may share a container with the old ones
        return results

    def _move_to_new_tensors(self) -> tuple[Inputs, Step]:
        """Copies the inputs, and puts the first values back into the tensors that were timed."""
        cell = self._cell
        copies = convert_inputs(cell.built.inputs, torch.clone)
        old, new = nested.tensors(cell.built.inputs), nested.tensors(copies)
        for path, tensor in new.items():
            if type(tensor) is torch.Tensor:  # such as dynamo's marks of dynamic dimensions
                vars(tensor).update(vars(old[path]))
        cell.inputs.overwrite(self.first_values())
        built = cell.built.with_inputs(copies)
        return Inputs(built), cell.step_on(built)


def _add_changes(results: Results, changes: dict[Key, torch.Tensor]) -> None:
    """Adds a step's changes. Once it has updated the weights, it need not keep their gradients."""
    if any(key.family == WEIGHTS and change.any() for key, change in changes.items()):
        results.values = {k: x for k, x in results.values.items() if k.kind is not Kind.GRADIENT}
    results.values.update(changes)


def collect(returned: object, step: Step, inputs: Inputs, whole_gradients: bool) -> Results:
    """Copies the results of the call that has just been made."""
    results, layout = Results(), step.fused.layout
    outputs = step.fused.outputs(returned)
    for path, value in outputs.items():
        results.add(Kind.OUTPUT, path, value)
        if isinstance(value, torch.Tensor):
            results.storage[path] = storage_of(value, inputs.tensors().values())
    written = inputs.written_by_last_call()
    if layout:
        written.update(layout.replaced_inputs(returned))
    else:
        results.custom_types = nested.custom_types(returned)
        named = nested.leaves(returned, "output", field_names=True)
        results.named_paths = dict(zip(outputs, named))
    for path, value in written.items():
        results.add(Kind.WRITTEN_INPUT, path, value)
    for name, tensor in step.trainable.items():
        gradient = tensor.grad
        if gradient is None:
            gradient = torch.zeros_like(tensor)
            results.without_gradient.add(name)
        if not layouts.is_sparse(tensor):  # a fuser may make an embedding's gradient dense
            gradient = dense(gradient)
            if not whole_gradients:
                gradient = sample(gradient, _GRADIENT_SAMPLE)
        results.add(Kind.GRADIENT, name, gradient)
    return results
