"""The timed child's part of the output check: it makes the checked calls and saves the results."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch

from ..cell.growing_state import StateSizes, refuse_growth
from ..cell.inputs import Values
from ..cell.unfinished import ENDLESS_ITEMS
from ..contract.messages import ModelFacts, NewValuesTried, Recording
from ..failures import describe, is_out_of_memory
from ..preparation import PreparedCell
from ..state.contents import digest, has_denormals
from ..state.snapshot import save
from ..timing.background_work import BackgroundWork
from ..timing.timer import Timer
from . import measures, other_weights, shared_state
from .caching import gain_on_seen_values
from .cases import CaseRunner, collect
from .new_values import ValueSource, other_scalars, values_from_factory
from .padding import find_paddings, other_paddings
from .results import Kind, Results
from .samples import rehearse
from .trials import NEW_VALUE_CASES, Case, Trial

_LARGER_SCALES = (10, 100)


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
        self._is_candidate = not cell.adapter.fuser.is_plain_eager or cell.workload.baseline_dtype
        weights = cell.built.weights() if recording and self._is_candidate else {}
        self._trivial = other_weights.trivial_levels(weights)
        self._shapes = {name: weights[name].shape for name in self._trivial}
        self._background = BackgroundWork()
        cell.after_fusing.append(self._background.note_busy_threads)
        self._sizes_before_timing = StateSizes()
        self.compile_s = 0.0  # spent on the later samples
        self.not_finite: str | None = None  # the first result that held NaN or infinity

    def before_timing(self) -> ModelFacts:
        results = self._record(Case.BEFORE_TIMING)
        needs_score = bool(self._recording and self._recording.needs_score)
        self.compile_s, recompiles = rehearse(self._cell, needs_score)
        work_after_call = self._background.share(self._cell.call_once)
        finisher = self._cell.step.finisher
        self._sizes_before_timing = StateSizes.of(self._cell.built)
        in_results = any(map(has_denormals, results.tensors().values()))
        wider_digest = self._cell.wider_digest
        return ModelFacts(
            digest=self._digest if wider_digest is None else wider_digest,
            is_narrowed=wider_digest is not None,
            has_denormals=self._has_denormals or in_results,
            has_output=results.has_output(),
            dynamic_dims=dict(self._cell.built.dynamic_dims),
            work_after_call=work_after_call,
            recompiles=recompiles,
            items_taken=ENDLESS_ITEMS if finisher and finisher.is_endless else None,
        )

    def after_timing(self, timer: Timer) -> None:
        sizes = StateSizes.of(self._cell.built)
        if self._cases and self._cell.workload.step.updates:
            self._look_for_nan(self._timed_call())  # a checked call would use the first weights
        self._record(Case.AFTER_TIMING)
        if sizes != self._sizes_before_timing:
            refuse_growth(self._cell.built, self._sizes_before_timing, sizes, self._timed_call)

    def _record(self, case: Case) -> Results:
        if self._cases and self._recording:
            results = self._cases.run(Trial(case))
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
        """Records the calls around the factory's example, and looks for caching."""
        cell, cases, recording = self._cell, self._cases, self._recording
        assert cases is not None and recording is not None
        source, gain = ValueSource(cases.first_values()), None
        for trial in (
            self._trials(cases, source, recording.ask_factory) if self._is_candidate else ()
        ):
            # Saved first: if the call crashes, the reference says whether it was a valid one.
            save(trial, trial.file(recording.folder))
            save(_results_or_failure(cases, trial), trial.results_file(recording.folder))
        if cases.first_values():
            with contextlib.suppress(Exception):  # the model may reject derived values
                gain = gain_on_seen_values(timer, cell.inputs, source.draw)
        if cell.test:  # it goes on to check a result of its own inputs
            cell.inputs.overwrite(cases.first_values())
        return NewValuesTried(gain)

    def _trials(self, cases: CaseRunner, source: ValueSource, ask_factory: bool) -> Iterator[Trial]:
        cell, first = self._cell, cases.first_values()
        paddings = find_paddings(cell.built, first)
        for seed, case in enumerate(NEW_VALUE_CASES, 1):
            if ask_factory:
                values = self._values_from_factory(cases, seed, derived=source.draw(seed))
            else:
                values = {**source.draw(seed), **other_scalars(first, seed)}
            if values:
                yield Trial(case, values=values)
        samples = cell.built.samples[: cell.built.checked_samples]
        yield from (Trial(Case.SAMPLE, i) for i in range(1, len(samples)))
        yield from (
            Trial(Case.PADDING, *numbered) for numbered in enumerate(other_paddings(paddings))
        )
        generator = torch.Generator().manual_seed(0)
        if names := cell.weights_to_follow(self._trivial):
            levels, shapes = self._trivial, self._shapes
            weights = {
                x: other_weights.other_values(levels[x], shapes[x], generator) for x in names
            }
            yield Trial(Case.WEIGHTS, weights=weights)
        # Where derived values proved invalid, scaled ones would be too.
        for scale in () if ask_factory else _LARGER_SCALES:
            if values := source.larger(scale):
                yield Trial(Case.LARGER, scale, values)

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
            return digest(cases.run(Trial(Case.SAME_TENSORS, values=values)).tensors().values())

        for path in sorted(derived.keys() - values.keys()):
            with contextlib.suppress(Exception):  # if it rejects the value, it has read it
                if results_digest(values) == results_digest({**values, path: derived[path]}):
                    values[path] = derived[path]
        return values


def _results_or_failure(cases: CaseRunner, trial: Trial) -> Results | str:
    try:
        return cases.run(trial)
    except Exception as error:
        if is_out_of_memory(error):  # that is no mistake
            raise
        return describe(error)
