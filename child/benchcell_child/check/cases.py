"""Makes the calls whose results are checked, in the same way in a timed child and the reference."""

from __future__ import annotations

import functools
from collections.abc import Callable

import torch

from ..cell.build import seed_everything
from ..cell.inputs import Inputs, Values
from ..cell.model import BuiltModel
from ..cell.step import Step
from ..preparation import PreparedCell
from ..recipes.cast import convert_inputs
from ..state import layouts, nested
from ..state.contents import dense, sample
from ..state.snapshot import Snapshot
from ..state.walk import fixed
from .padding import find_paddings, hide_padded
from .results import WEIGHTS, Key, Kind, Results, storage_of
from .step_state import StepState, changes
from .trained_state import TrainedState
from .trials import NEW_VALUE_CASES, Case, Trial

# The first case compares whole gradients. The others compare this many elements of each, so that
# a large model's gradients are not written to disk four times.
_GRADIENT_SAMPLE = 1 << 14
# In mode train the weights change too, and a fuser must not use a stale copy of them.
_NEW_WEIGHT_SCALE = 0.9
# The call after timing has another seed, so that a fixed mask cannot pass for a random one.
_AFTER_TIMING_SEED_OFFSET = 1000


class CaseRunner:
    """Runs cases on a cell. Create it before the cell is compiled."""

    def __init__(self, cell: PreparedCell) -> None:
        self._cell = cell
        self._first_values: Values | None = None  # set once the inputs have been overwritten
        self._state: StepState | TrainedState | None = None
        if cell.workload.step.adds_backward:
            self._state = TrainedState(cell)
        elif cell.workload.step.is_users_step:
            self._state = StepState(cell.built, cell.make_profiling_calls)
            cell.after_fusing.append(self._state.note_fusing)

    def first_values(self) -> Values:
        """Returns the input values that the factory built."""
        if self._first_values is None:
            self._first_values = self._cell.inputs.values()
        return self._first_values

    def run(
        self,
        trial: Trial,
        seed_offset: int = 0,
        adjust: Callable[[list[torch.Tensor]], None] = lambda inputs: None,
    ) -> Results:
        """Makes one call. `adjust` may write to the input tensors just before it."""
        cell, case = self._cell, trial.case
        inputs, step = cell.inputs, cell.step
        if trial.values or self._first_values is not None:
            inputs.overwrite({**self.first_values(), **trial.values})
        if case is Case.NEW_TENSORS:
            inputs, step = self._move_to_new_tensors()
        elif case is Case.SAMPLE:
            inputs, step = self._on(cell.built.samples[trial.number])
        if isinstance(self._state, TrainedState):
            self._state.restore(_NEW_WEIGHT_SCALE if case in NEW_VALUE_CASES else 1.0)
        elif self._state:
            self._state.restore()
        if case is Case.AFTER_TIMING:
            seed_offset += _AFTER_TIMING_SEED_OFFSET
        inputs.restore()
        replaced = write_weights(cell.built, trial.weights)
        try:
            adjust(list(inputs.tensors().values()))
            return self._call(inputs, step, seed_offset, case is Case.BEFORE_TIMING)
        finally:
            replaced.restore()
            inputs.restore()  # new tensors may share a container with the old ones

    def _call(self, inputs: Inputs, step: Step, seed_offset: int, whole_gradients: bool) -> Results:
        cell, state = self._cell, self._state
        hide = functools.partial(hide_padded, find_paddings(cell.built, inputs.tensors()))
        before = state.read() if state else {}
        seed_everything(cell.workload.seed + seed_offset)
        returned = step.checked_call(hide)
        cell.device.synchronize()
        results = collect(returned, step, inputs, whole_gradients)
        for key, tensor in results.tensors().items():
            if key.kind is Kind.OUTPUT or (
                key.kind is Kind.WRITTEN_INPUT and key.path not in results.overwritten
            ):
                results.values[key] = hide(tensor)
        if state:
            _add_changes(results, changes(before, state.read()))
        return results

    def _on(self, sample: object) -> tuple[Inputs, Step]:
        built = self._cell.built.with_inputs(sample)
        return Inputs(built), self._cell.step.on(built)

    def _move_to_new_tensors(self) -> tuple[Inputs, Step]:
        """Copies the inputs, and puts the first values back into the tensors that were timed."""
        cell = self._cell
        copies = convert_inputs(cell.built.inputs, torch.clone)
        old, new = nested.tensors(cell.built.inputs), nested.tensors(copies)
        for path, tensor in new.items():
            if type(tensor) is torch.Tensor:  # such as dynamo's marks of dynamic dimensions
                vars(tensor).update(vars(old[path]))
        cell.inputs.overwrite(self.first_values())
        return self._on(copies)


def write_weights(built: BuiltModel, values: Values) -> Snapshot:
    """Writes values into the weights of those names. Returns what they held before."""
    weights = built.weights() if values else {}
    replaced = Snapshot(fixed(name, weights[name]) for name in values)
    for name, new in values.items():
        layouts.write(weights[name], new)
    return replaced


def _add_changes(results: Results, added: dict[Key, torch.Tensor]) -> None:
    """Adds a step's changes. Once it has updated the weights, it need not keep their gradients."""
    if any(key.family == WEIGHTS and change.any() for key, change in added.items()):
        results.values = {k: x for k, x in results.values.items() if k.kind is not Kind.GRADIENT}
    results.values.update(added)


def collect(returned: object, step: Step, inputs: Inputs, whole_gradients: bool) -> Results:
    """Copies the results of the call that has just been made."""
    given, layout = inputs.tensors(), step.fused.layout
    results = Results(inputs=tuple(given))
    outputs = step.fused.outputs(returned)
    for path, value in outputs.items():
        results.add(Kind.OUTPUT, path, value)
        if isinstance(value, torch.Tensor):
            results.storage[path] = storage_of(value, given.values())
            for name in (name for name in given if layouts.shares_storage(value, given[name])):
                results.aliases[path] = name
    written = inputs.written_by_last_call()
    results.overwritten = {path for path in written if written[path] is given.get(path)}
    if layout:
        written.update(layout.replaced_inputs(returned, step.fused.args))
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
