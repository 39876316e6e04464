"""The timed child's part of the output check: it makes the checked calls and saves the results."""

from __future__ import annotations

import contextlib

from ..calls.growing_state import StateSizes, refuse_growth
from ..calls.inputs import Values
from ..cell.preparation import PreparedCell
from ..contract.messages import ModelFacts, NewValuesTried, Recording
from ..state.contents import digest, has_denormals
from ..state.snapshot import save
from ..timing.timer import Timer
from . import measures, shared_state
from .background_work import leaves_work_to_a_thread
from .caching import gain_on_seen_values
from .cases import NEW_VALUE_CASES, Case, CaseRunner, collect
from .new_values import ValueSource, other_scalars, values_from_factory
from .results import Kind, Results


class Recorder:
    """Records a timed child's checked calls.

    Create it before the cell is compiled, since a fuser may change the model's weights.
    """

    def __init__(self, cell: PreparedCell, recording: Recording | None) -> None:
        """Without a `recording` nothing is saved, but the model is still described."""
        self._cell, self._recording = cell, recording
        tensors = list(cell.built.tensors().values())
        self._digest, self._has_denormals = digest(tensors), any(map(has_denormals, tensors))
        if recording and recording.save_state:
            shared_state.save_state(cell.built, recording.folder)
        self._cases = CaseRunner(cell) if recording else None
        self._sizes_before_timing = StateSizes()
        self.not_finite: str | None = None  # the first result that held NaN or infinity

    def before_timing(self) -> ModelFacts:
        results = self._record(Case.BEFORE_TIMING)
        self._sizes_before_timing = StateSizes.of(self._cell.built)
        in_results = any(map(has_denormals, results.tensors().values()))
        wider_digest = self._cell.wider_digest
        return ModelFacts(
            digest=self._digest if wider_digest is None else wider_digest,
            is_narrowed=wider_digest is not None,
            has_denormals=self._has_denormals or in_results,
            has_output=results.has_output(),
            dynamic_dims=dict(self._cell.built.dynamic_dims),
        )

    def after_timing(self) -> None:
        sizes = StateSizes.of(self._cell.built)
        if self._cases and self._cell.workload.step.updates:
            self._look_for_nan(self._timed_call())  # a checked call would use the first weights
        self._record(Case.AFTER_TIMING)
        if sizes != self._sizes_before_timing:
            refuse_growth(self._cell.built, self._sizes_before_timing, sizes, self._timed_call)

    def _record(self, case: Case) -> Results:
        if self._cases and self._recording:
            results = self._cases.run(case)
            save(results, case.results_file(self._recording.folder))
        else:
            results = self._timed_call()
        self._look_for_nan(results)
        return results

    def _timed_call(self) -> Results:
        cell = self._cell
        cell.inputs.restore()
        returned = cell.step.call()
        cell.device.synchronize()
        return collect(returned, cell.step, cell.inputs, whole_gradients=False)

    def _look_for_nan(self, results: Results) -> None:
        for key, tensor in results.tensors().items():
            is_result = key.kind is not Kind.WRITTEN_INPUT  # such as a mask of infinities
            if is_result and not self.not_finite and measures.finite_share(tensor) < 1:
                self.not_finite = str(key)

    def try_new_values(self, timer: Timer) -> NewValuesTried:
        """Records the calls on other input values, and looks for caching and background work."""
        cell, cases, recording = self._cell, self._cases, self._recording
        assert cases is not None and recording is not None
        in_background = leaves_work_to_a_thread(timer)
        draw = ValueSource(cases.first_values()).draw
        if not cell.adapter.fuser.is_plain_eager or cell.workload.baseline_dtype:
            for seed, case in enumerate(NEW_VALUE_CASES, 1):
                if recording.ask_factory:
                    values = self._values_from_factory(cases, seed, derived=draw(seed))
                else:
                    values = {**draw(seed), **other_scalars(cases.first_values(), seed)}
                if values:
                    # Saved first: if the call fails, the reference says whether they are valid.
                    save(values, case.values_file(recording.folder))
                    save(cases.run(case, values), case.results_file(recording.folder))
        gain = None
        if cases.first_values():
            with contextlib.suppress(Exception):  # the model may reject derived values
                gain = gain_on_seen_values(timer, cell.inputs, draw)
        return NewValuesTried(gain, in_background)

    def _values_from_factory(self, cases: CaseRunner, seed: int, derived: Values) -> Values:
        """Returns other values from the factory, or none if it gives the first ones again.

        A fuser could get away with a constant in place of an input that the factory never
        changes. So such an input keeps its derived value if the fuser seems not to read it.
        """
        first = cases.first_values()
        values = values_from_factory(self._cell, first, seed)
        if not values:
            return {}
        derived = {**derived, **other_scalars(first, seed)}

        def results_digest(values: Values) -> int:
            return digest(cases.run(Case.SAME_TENSORS, values).tensors().values())

        for path in sorted(derived.keys() - values.keys()):
            with contextlib.suppress(Exception):  # if it rejects the value, it has read it
                if results_digest(values) == results_digest({**values, path: derived[path]}):
                    values[path] = derived[path]
        return values
