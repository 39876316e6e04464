"""Combines the judgements of a timed child's four checked calls into one verdict."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..calls.inputs import Values
from ..contract.messages import Accuracy, Candidate, CheckMethod, CheckResult, ReferenceFacts
from ..state.contents import digest
from ..state.snapshot import load
from . import measures
from .cases import NEW_VALUE_CASES, Case
from .judge import Judge, Judgement
from .results import Kind
from .stale_outputs import identical_outputs

# The signal-to-noise ratio of a quantised model varies with its inputs, and the user's floor is
# meant for the factory's. Other values only have to show that the answer follows the inputs.
_NEW_VALUES_SNR_MARGIN_DB = 6.0


@dataclass
class EagerCall:
    """One call that the reference has made, and the judge that holds its results."""

    case: Case
    values: Values | None  # None for the factory's
    judge: Judge


def recorded_new_values(candidates: Sequence[Candidate]) -> Iterator[tuple[Case, Values]]:
    for candidate in candidates:
        for case in NEW_VALUE_CASES:
            if (file := case.values_file(candidate.folder)).exists():
                yield case, load(file)


def _key(case: Case, values: Values | None) -> tuple[Case, int]:
    """Candidates nearly always derive the same new values, and then share one eager call."""
    return case, digest((values or {}).values())


class Expectations:
    """Everything that the reference knows about eager's results."""

    def __init__(self, facts: ReferenceFacts, first: Judge) -> None:
        self.facts, self.first = facts, first
        self._calls = {_key(Case.BEFORE_TIMING, None): EagerCall(Case.BEFORE_TIMING, None, first)}
        self._rejected: dict[tuple[Case, int], str] = {}  # with the reason
        self.stale: dict[str, str] = {}  # by a candidate's folder, why its answer is an old one

    def has(self, case: Case, values: Values) -> bool:
        return _key(case, values) in self._calls.keys() | self._rejected.keys()

    def add(self, case: Case, values: Values | None, judge: Judge) -> None:
        if values is not None and _finite_share(judge) < _finite_share(self.first):
            self.reject(case, values, "its outputs are NaN or infinite")
        else:
            self._calls[_key(case, values)] = EagerCall(case, values, judge)

    def reject(self, case: Case, values: Values, reason: str) -> None:
        self._rejected[_key(case, values)] = reason

    def _calls_of(self, candidate: Candidate) -> list[EagerCall]:
        """Returns the eager calls that match those which the candidate made, in order."""
        keys = [_key(Case.BEFORE_TIMING, None)]
        if self.facts.repeatable:
            keys.append(_key(Case.AFTER_TIMING, None))
            keys += [_key(case, values) for case, values in recorded_new_values([candidate])]
        return [self._calls[key] for key in keys if key in self._calls]

    def doubtful_calls(self, candidates: Sequence[Candidate]) -> list[EagerCall]:
        """Returns the calls in which some candidate's values are too far from eager's."""
        doubtful = {
            id(call): call
            for candidate in candidates
            for call in self._calls_of(candidate)
            if (judgement := _judged(call, candidate)) and judgement.is_numeric
        }
        return sorted(doubtful.values(), key=lambda call: list(Case).index(call.case))

    def verdict(self, candidate: Candidate) -> CheckResult:
        passed: list[tuple[EagerCall, Judgement]] = []
        for call in self._calls_of(candidate):
            judgement = _judged(call, candidate)
            if judgement is None:
                continue
            if judgement.problem:
                # Ties cannot be the cause if the same output was right in the first call.
                hint = "" if passed else judgement.hint_about_ties
                return CheckResult(
                    accuracy=judgement.accuracy,
                    problem=call.case.value + judgement.problem + hint,
                    is_numeric=judgement.is_numeric,
                    passed_before_timing=bool(passed),
                    on_new_values=call.case in NEW_VALUE_CASES,
                )
            passed.append((call, judgement))
        accuracy = _combined([judgement.accuracy for _, judgement in passed])
        if problem := self.stale.get(candidate.folder) or self._missing_randomness(candidate):
            return CheckResult(accuracy, problem)
        tried = [call for call, _ in passed if call.case in NEW_VALUE_CASES]
        return CheckResult(
            accuracy=accuracy,
            unchecked=passed[0][1].unchecked,
            passed_before_timing=True,
            new_values_problem=self._new_values_problem(candidate, tried),
        )

    def _missing_randomness(self, candidate: Candidate) -> str | None:
        """Says so if an output is the same for two seeds, though eager's never is."""
        if random := self.first.random_outputs():
            for key in identical_outputs(candidate.folder, Case.BEFORE_TIMING, Case.AFTER_TIMING):
                if key in random:
                    return (
                        f"{key} is exactly the same for two seeds, and eager's is different for "
                        "every seed, so the fuser leaves out or reuses its random numbers"
                    )
        return None

    def _new_values_problem(self, candidate: Candidate, tried: list[EagerCall]) -> str | None:
        """Says why the calls on other input values prove nothing, if that is so."""
        if not self.facts.repeatable:
            return "eager's own results change from call to call"
        late = self._calls[_key(Case.AFTER_TIMING, None)].judge
        changes = [late.judge(call.judge.eager) for call in tried]
        if any(change.problem for change in changes):
            return None
        if any(change.accuracy.method is not CheckMethod.TOLERANCE for change in changes):
            return "they change eager's results no more than its own randomness or rounding does"
        if tried:
            return "eager gives the same results for them"
        for case, values in recorded_new_values([candidate]):
            if reason := self._rejected.get(_key(case, values)):
                return f"eager rejects them ({reason})"
        return "no input could be changed"


def _judged(call: EagerCall, candidate: Candidate) -> Judgement | None:
    """Returns None if the candidate saved no results of this call, through no fault of its own."""
    file = call.case.results_file(candidate.folder)
    if not file.exists():
        return Judgement(problem=f"it fails: {candidate.failure}") if candidate.failure else None
    floor = candidate.min_snr_db
    if floor is not None and call.case in NEW_VALUE_CASES:
        floor = max(floor - _NEW_VALUES_SNR_MARGIN_DB, floor / 2) if floor > 0 else floor
    return call.judge.judge(load(file), floor)


def _combined(accuracies: list[Accuracy]) -> Accuracy:
    """Returns the figures for the factory's inputs, and the most lenient method of any call."""
    methods = [accuracy.method for accuracy in accuracies]
    return dataclasses.replace(accuracies[0], method=max(methods, key=list(CheckMethod).index))


def _finite_share(judge: Judge) -> float:
    outputs = [x for key, x in judge.eager.tensors().items() if key.kind is Kind.OUTPUT]
    return min(map(measures.finite_share, outputs), default=1.0)
