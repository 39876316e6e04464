"""Combines the judgements of a timed child's checked calls into one verdict."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..contract.catalogue import calibrates
from ..contract.checks import Accuracy, Candidate, CheckMethod, CheckResult, ReferenceFacts
from ..state.snapshot import load
from . import measures
from .judge import Judge, Judgement
from .results import Kind, Results
from .stale_outputs import identical_outputs
from .trials import NEW_VALUE_CASES, Case, Trial, recorded_trials

# The signal-to-noise ratio of a quantised model varies with its inputs, and the user's floor is
# meant for the factory's. Other values only have to show that the answer follows the inputs.
# Other weights can switch whole branches on, so with them half of the floor is enough.
_NEW_VALUES_SNR_MARGIN_DB = 6.0
_BEFORE, _AFTER = Trial(Case.BEFORE_TIMING), Trial(Case.AFTER_TIMING)
_ON_SAMPLES = (Case.BEFORE_TIMING, Case.SAMPLE)


@dataclass
class EagerCall:
    """One call that the reference has made, and the judge that holds its results."""

    trial: Trial
    judge: Judge


class Expectations:
    """Everything that the reference knows about eager's results."""

    def __init__(self, facts: ReferenceFacts, first: Judge, is_reduced: bool) -> None:
        """With `is_reduced`, eager itself computes in 16 bits or fewer."""
        self.facts, self.first, self._is_reduced = facts, first, is_reduced
        self._calls = {_BEFORE.key: EagerCall(_BEFORE, first)}
        self._rejected: dict[object, str] = {}  # by the trial's key, with the reason
        self.stale: dict[str, str] = {}  # by a candidate's folder, why its answer is an old one
        self.eager_score: float | None = None
        self.scores: dict[str, float | str] = {}  # by a candidate's folder, or why it has none

    def has(self, trial: Trial) -> bool:
        return trial.key in self._calls.keys() | self._rejected.keys()

    def add(self, trial: Trial, judge: Judge) -> None:
        if (trial.values or trial.weights) and _finite_share(judge) < _finite_share(self.first):
            self.reject(trial, "its outputs are NaN or infinite")
        else:
            self._calls[trial.key] = EagerCall(trial, judge)

    def reject(self, trial: Trial, reason: str) -> None:
        self._rejected[trial.key] = reason

    def _calls_of(self, candidate: Candidate) -> list[EagerCall]:
        """Returns the eager calls that match those which the candidate made, in order."""
        later = [_AFTER, *recorded_trials(candidate.folder)] if self.facts.repeatable else []
        keys = [trial.key for trial in (_BEFORE, *later)]
        return [self._calls[key] for key in keys if key in self._calls]

    def _judged(self, call: EagerCall, candidate: Candidate) -> Judgement | None:
        """Returns None if the candidate saved no results of a call, through no fault of its own."""
        file, case = call.trial.results_file(candidate.folder), call.trial.case
        results = load(file) if file.exists() else candidate.failure
        if not isinstance(results, Results):
            return Judgement(problem=f"it fails: {results}") if results else None
        floor = candidate.min_snr_db
        if floor is not None and _is_calibrating(call.trial, candidate):
            floor = min(floor, 0.0)
        if case is Case.LARGER:
            is_rough = floor is not None or self._is_reduced or self.facts.random
            return call.judge.judge_larger(results, only_finiteness=is_rough)
        if floor is not None and floor > 0 and (call.trial.values or case is Case.WEIGHTS):
            margin = _NEW_VALUES_SNR_MARGIN_DB if call.trial.values else floor
            floor = max(floor - margin, floor / 2)
        return call.judge.judge(results, floor)

    def results_on_samples(self, candidate: Candidate) -> dict[int, tuple[Results, Results]]:
        """Returns the candidate's results and eager's, for each sample that both have run."""
        calls = (call for call in self._calls_of(candidate) if call.trial.case in _ON_SAMPLES)
        files = ((call, call.trial.results_file(candidate.folder)) for call in calls)
        saved = ((call, load(file)) for call, file in files if file.exists())
        return {c.trial.number: (x, c.judge.eager) for c, x in saved if isinstance(x, Results)}

    def doubtful_calls(self, candidates: Sequence[Candidate]) -> list[EagerCall]:
        """Returns the calls in which some candidate's values are too far from eager's."""
        doubtful = {
            id(call): call
            for candidate in candidates
            for call in self._calls_of(candidate)
            if (judgement := self._judged(call, candidate)) and judgement.is_numeric
        }
        return sorted(doubtful.values(), key=lambda call: list(Case).index(call.trial.case))

    def verdict(self, candidate: Candidate) -> CheckResult:
        passed: list[tuple[EagerCall, Judgement]] = []
        fragile, is_numeric = None, False
        for call in self._calls_of(candidate):
            judgement = self._judged(call, candidate)
            if judgement is None:
                continue
            if call.trial.case is Case.LARGER:
                if judgement.problem and not fragile:
                    fragile, is_numeric = (
                        call.trial.opening + judgement.problem,
                        judgement.is_numeric,
                    )
                continue
            if judgement.problem:
                # Ties cannot be the cause if the same output was right in the first call.
                hint = "" if passed else judgement.hint_about_ties
                return CheckResult(
                    accuracy=judgement.accuracy,
                    problem=call.trial.opening + judgement.problem + hint,
                    is_numeric=judgement.is_numeric,
                    passed_before_timing=bool(passed),
                    on_new_values=call.trial.case in NEW_VALUE_CASES,
                    on_other_weights=call.trial.case is Case.WEIGHTS,
                    trial_file=str(call.trial.file(candidate.folder)),
                )
            passed.append((call, judgement))
        accuracy = _combined(passed, candidate)
        problem = self._problem_in_task(accuracy, candidate) or self.stale.get(candidate.folder)
        if problem := problem or self._missing_randomness(candidate):
            return CheckResult(accuracy, problem)
        tried = [call for call, _ in passed if call.trial.case in NEW_VALUE_CASES]
        return CheckResult(
            accuracy=accuracy,
            is_numeric=is_numeric,
            fragile=fragile,
            # A bound on the score judges integers too, which have no signal-to-noise ratio.
            unchecked=None if _is_scored(accuracy, candidate) else passed[0][1].unchecked,
            passed_before_timing=True,
            new_values_problem=self._new_values_problem(candidate, tried),
        )

    def _problem_in_task(self, accuracy: Accuracy, candidate: Candidate) -> str | None:
        """Adds the score to `accuracy`, and applies the bounds on it and on the cosine."""
        score, eager = self.scores.get(candidate.folder), self.eager_score
        if isinstance(score, str):
            return score
        accuracy.score, accuracy.eager_score = score, eager
        if candidate.min_snr_db is None:
            return None
        least, most, cosine = candidate.min_cosine, candidate.max_score_drop, accuracy.cosine
        if least is not None and cosine is not None and cosine < least:
            shown = math.floor(cosine * 1e4) / 1e4
            return f"its lowest cosine is {shown:.4f}, under min_cosine ({least:g})"
        if most is not None and eager is not None:
            if score is None:
                return "it gave no outputs to score"
            if eager - score > most + 1e-12:
                drop = f"{eager - score:.4g} under eager's {eager:.4g}"
                return f"its score is {drop}, which is more than max_score_drop ({most:g})"
        return None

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
        late = self._calls[_AFTER.key].judge
        changes = [late.judge(call.judge.eager) for call in tried]
        if any(change.problem for change in changes):
            return None
        if any(change.accuracy.method is not CheckMethod.TOLERANCE for change in changes):
            return "they change eager's results no more than its own randomness or rounding does"
        if tried:
            return "eager gives the same results for them"
        for trial in recorded_trials(candidate.folder, NEW_VALUE_CASES):
            if reason := self._rejected.get(trial.key):
                return f"eager rejects them ({reason})"
        return "no input could be changed"


def _is_calibrating(trial: Trial, candidate: Candidate) -> bool:
    is_sample = trial.case in (*_ON_SAMPLES, Case.AFTER_TIMING)
    return candidate.is_calibrated and is_sample and calibrates(trial.number)


def _is_scored(accuracy: Accuracy, candidate: Candidate) -> bool:
    is_bounded = candidate.min_snr_db is not None and candidate.max_score_drop is not None
    return is_bounded and accuracy.score is not None


def _combined(passed: list[tuple[EagerCall, Judgement]], candidate: Candidate) -> Accuracy:
    """Returns the worst figures of the samples that judge, and the most lenient method of all."""
    judged = [
        judgement.accuracy
        for call, judgement in passed
        if call.trial.case in _ON_SAMPLES and not _is_calibrating(call.trial, candidate)
    ] or [passed[0][1].accuracy]

    def worst(name: str, pick: Any = min) -> Any:
        return pick((x for one in judged if (x := getattr(one, name)) is not None), default=None)

    shares = [one.equal_share for one in judged if one.equal_share is not None]
    return dataclasses.replace(
        judged[0],
        method=max((one.accuracy.method for _, one in passed), key=list(CheckMethod).index),
        max_abs_error=worst("max_abs_error", max),
        snr_db=worst("snr_db"),
        cosine=worst("cosine"),
        equal_share=sum(shares) / len(shares) if shares else None,
    )


def _finite_share(judge: Judge) -> float:
    outputs = [x for key, x in judge.eager.tensors().items() if key.kind is Kind.OUTPUT]
    return min(map(measures.finite_share, outputs), default=1.0)
