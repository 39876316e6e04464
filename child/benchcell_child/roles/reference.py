"""The plain eager child that judges the results which the timed children saved.

The first such child applies the plain tolerance. Only for cells that fail does the driver start
more, one for each stage: to learn whether the model is random, to run it in float64, and to learn
how far rounding can move its results. Each stage saves its judges for the next.
"""

from __future__ import annotations

import dataclasses
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from time import monotonic
from typing import Any

import torch

from .. import devices
from ..cell import build
from ..cell.build import seed_everything
from ..cell.model import BuiltModel
from ..check import ignored_outputs, results, samples, shared_state
from ..check.cases import CaseRunner
from ..check.judge import Judge
from ..check.nudges import nudged_results
from ..check.stale_outputs import find_stale_output
from ..check.trials import Case, Trial, recorded_trials
from ..check.verdict import EagerCall, Expectations
from ..contract.checks import CheckOutputs, CheckScope, CheckStage, OutputsChecked, ReferenceFacts
from ..contract.messages import Assign
from ..failures import BadSamples, describe
from ..preparation import PreparedCell
from ..state import nested, snapshot
from ..state.contents import digest
from ..user_code import loading
from .conversation import Conversation

# Repeated calls, for draws and nudges: at least the fewest, and more while there is time.
_FEWEST_DRAWS, _FEWEST_NUDGES, _MOST_REPEATS, _REPEATS_S = 8, 4, 64, 2.0
_MAY_BE_FLOAT32 = ("native", "float32", "complex64")  # the dtypes of cells that TF32 can affect


def check_outputs(assignment: Assign, job: CheckOutputs, driver: Conversation) -> OutputsChecked:
    reference = _Reference(assignment, job, driver)
    saved = Path(job.folder, "expectations")
    if job.stage is CheckStage.TOLERANCE:
        expectations = reference.first_look()
        reference.add_scores(expectations)
    else:
        expectations = snapshot.load(saved)
        stages = {
            CheckStage.DRAWS: reference.add_draws,
            CheckStage.FLOAT64: reference.add_float64,
            CheckStage.NUDGES: reference.add_nudges,
        }
        stages[job.stage](expectations, expectations.doubtful_calls(job.candidates))
    verdicts = tuple(map(expectations.verdict, job.candidates))
    if any(verdict.is_numeric for verdict in verdicts):
        snapshot.save(expectations, saved)
    return OutputsChecked(verdicts, expectations.facts, loading.user_files())


class _Reference:
    """The eager model, prepared exactly as a timed child prepares its own."""

    def __init__(self, assignment: Assign, job: CheckOutputs, driver: Conversation) -> None:
        self._job, self._dtype = job, assignment.workload.dtype
        workload = assignment.workload
        self._device_lacks_float64 = not devices.has_float64(workload.device)
        if job.stage is CheckStage.FLOAT64 and workload.autocasts:
            workload = dataclasses.replace(workload, dtype="native")
        self._cell = PreparedCell(workload, assignment.fuser, driver.start_phase, self._adjust)
        self._digest = self._state_digest() if job.stage is CheckStage.TOLERANCE else 0
        self._cases = CaseRunner(self._cell)
        self._cell.compile()

    def _adjust(self, built: BuiltModel) -> BuiltModel:
        if self._job.state_from:
            shared_state.load_state(built, self._job.state_from)
        if self._job.stage is CheckStage.FLOAT64:  # widened afterwards, so the weights are equal
            if self._device_lacks_float64:
                built = build.move(built, torch.device("cpu"))
            return build.cast(built, torch.float64)
        return built

    def _state_digest(self) -> int:
        return digest(self._cell.built.tensors().values())

    def _judge(self, eager: results.Results, is_larger: bool = False) -> Judge:
        return Judge(eager, self._job.tolerance, self._dtype, self._job.ignore_outputs, is_larger)

    def first_look(self) -> Expectations:
        """Makes every call that a candidate made, and finds out how the model behaves."""
        eager = self._cases.run(Trial(Case.BEFORE_TIMING))
        first = self._judge(eager)
        draws_numbers = self._drew_random_numbers()
        late = self._judge(self._cases.run(Trial(Case.AFTER_TIMING)))
        repeatable = self._job.scope is not CheckScope.FIRST_CALL and self._is_repeatable(
            first, late, draws_numbers
        )
        unmatched = ignored_outputs.unmatched(eager, self._job.ignore_outputs)
        facts = ReferenceFacts(self._digest, draws_numbers, repeatable, unmatched_ignores=unmatched)
        expectations = Expectations(facts, first, self._computes_in_16_bits())
        if not facts.repeatable:
            if self._job.scope is not CheckScope.SAME_VALUES:
                for folder in (candidate.folder for candidate in self._job.candidates):
                    if stale := find_stale_output(folder, self._cell, self._cases, self._judge):
                        expectations.stale[folder] = stale
            return expectations
        expectations.add(Trial(Case.AFTER_TIMING), late)
        for candidate in self._job.candidates if self._job.scope is CheckScope.ALL_CALLS else ():
            for trial in recorded_trials(candidate.folder):
                if not expectations.has(trial):
                    try:
                        eager = self._cases.run(trial)
                        expectations.add(trial, self._judge(eager, trial.case is Case.LARGER))
                    except Exception as error:
                        expectations.reject(trial, describe(error))
        return expectations

    def add_scores(self, expectations: Expectations) -> None:
        built = self._cell.built
        if built.score is None:
            return
        self._cell.inputs.overwrite(self._cases.first_values())
        outputs = samples.eager_outputs(self._cell)
        eager = samples.score_of(built, nested.map_tensors(outputs, torch.clone))
        expectations.eager_score = eager
        for one in self._job.candidates:
            pairs = expectations.results_on_samples(one)
            try:
                score = samples.candidates_score(built, outputs, eager, pairs, one.is_calibrated)
                expectations.scores[one.folder] = score
            except BadSamples as error:
                expectations.scores[one.folder] = str(error)

    def _computes_in_16_bits(self) -> bool:
        tensors = self._cell.built.tensors().values()
        is_narrow = any(
            x.dtype.is_floating_point and torch.finfo(x.dtype).bits <= 16 for x in tensors
        )
        return is_narrow or self._cell.workload.autocasts

    def _drew_random_numbers(self) -> bool:
        after_call = self._random_state()
        seed_everything(self._cell.workload.seed)
        return after_call != self._random_state()

    def _random_state(self) -> tuple[Any, ...]:
        states = [torch.get_rng_state(), *self._cell.device.random_states()]
        numpy = sys.modules.get("numpy")
        numpy_next = numpy.random.random() if numpy else None
        return (random.getstate(), numpy_next, *(state.tolist() for state in states))

    def _is_repeatable(self, first: Judge, late: Judge, draws_numbers: bool) -> bool:
        """Whether a call gives the same results however many calls came before it."""
        if not self._cell.workload.step.grad and not draws_numbers:
            one, other = first, late.eager
        else:  # those two cases have different seeds, and keep different shares of the gradients
            one, other = late, self._cases.run(Trial(Case.AFTER_TIMING))
        if one.is_identical(other):
            return True
        # Atomic additions differ a little from call to call. State that drifts slowly looks the
        # same over two calls, but leaves its trace in a tensor.
        keeps_no_state = self._cell.workload.step.grad or self._state_digest() == self._digest
        return keeps_no_state and one.judge(other).problem is None

    def add_draws(self, expectations: Expectations, calls: list[EagerCall]) -> None:
        facts, first = expectations.facts, expectations.first
        same_again = first.judge(self._cases.run(Trial(Case.BEFORE_TIMING))).problem is None
        if not same_again and facts.repeatable:
            expectations.facts = dataclasses.replace(facts, differs_between_processes=True)
        elif facts.random or not same_again:
            expectations.facts = dataclasses.replace(facts, random=True)
            for call in calls:
                for count in _repeats(_FEWEST_DRAWS):
                    draw = self._cases.run(call.trial, seed_offset=count)
                    call.judge.add_draw(draw, from_generator=facts.random)

    def add_float64(self, expectations: Expectations, calls: list[EagerCall]) -> None:
        for call in calls:
            with self._cell.device.watch_for_tf32() as uses_tf32:
                exact = self._cases.run(call.trial)
            call.judge.add_float64(exact, uses_tf32() and self._dtype in _MAY_BE_FLOAT32)

    def add_nudges(self, expectations: Expectations, calls: list[EagerCall]) -> None:
        bounds = expectations.first.bounds
        for call in calls:
            repeats = _repeats(_FEWEST_NUDGES)
            for nudged in nudged_results(self._cell, self._cases, call.trial, bounds, repeats):
                call.judge.add_nudged(nudged)


def _repeats(fewest: int) -> Iterator[int]:
    deadline = monotonic() + _REPEATS_S
    for count in range(1, _MOST_REPEATS + 1):
        if count > fewest and monotonic() > deadline:
            return
        yield count
