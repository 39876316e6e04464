"""Narrows a range down to one culprit for one cell, so that no single noisy step can mislead it.

Only a step that is clearly good or bad narrows the range. The version that remains must then
differ from its parent in a measurement of its own. If it does not, a step on the way was wrong, so
those that bound the culprit are measured again, the weakest first.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ...cells import Cutoff
from ...results.bisects import Effect, Finding, Purpose, Reading, Step
from ...results.comparisons import Verdict
from .history import History
from .outcomes import Outcome, confirming_cutoff, firmness, outcome_of
from .questions import Answers, Question

# An inconclusive candidate is measured twice and then passed over. It gets a third attempt only if
# the answer depends on it.
_ATTEMPTS_AT_ONCE, _MOST_ATTEMPTS = 2, 3
_MOST_INCONCLUSIVE = 5  # among the suspects; beyond that, the machine is too noisy to go on
_MOST_CONFIRMATIONS = 4
_FIRM = 3  # a confirmation with less `firmness` than this is repeated
_ADVICE = "raise --budget, or use a quieter machine"


@dataclass(frozen=True)
class Range:
    """The versions after `good` up to `bad`, and the cells that differ between those two."""

    good: str
    earlier_culprits: tuple[str, ...]  # these count as good, as their effect is already known
    bad: str
    metric: str
    gaps: dict[str, Reading]  # by cell id

    def base_for(self, version: str, history: History) -> str:
        """Returns the latest known culprit that a version contains, or else the good end."""
        for culprit in reversed(self.earlier_culprits):
            if history.contains(version, culprit):
                return culprit
        return self.good


@dataclass(frozen=True)
class _Bracket:
    """What the clear steps leave of a range."""

    good: tuple[str, ...]
    bad: str
    suspects: Sequence[str]


@dataclass
class Narrowing:
    """One search for a culprit. `fault` is the verdict to look for."""

    history: History
    answers: Answers
    fault: str
    searched: Range
    cell: str
    cutoff: Cutoff | None
    expect_later: Callable[[int], None]
    _tried: dict[str, Question] = field(default_factory=dict)  # by version, in the order tried
    _reopened: set[str] = field(default_factory=set)
    _was_misled: bool = False  # whether a step has contradicted an earlier attempt at it

    def run(self) -> Finding:
        """Returns the culprit with its effects, whose shares are not yet set, or a doubt."""
        while True:
            bracket = self._narrow()
            self.expect_later(0)
            if self._inconclusive(bracket):
                doubt = f"the steps for {self.cell} stay inconclusive; {_ADVICE}"
                return Finding(tuple(bracket.suspects), doubt=doubt)
            question = self._confirmation(bracket)
            if self._confirm(question, most_failures=1):
                # A merge differs from its first parent by what the other brings in, so that
                # shows nothing about the step that called the other parent good.
                unchecked = self._last_good(bracket, not_in=question.base)
                if len(bracket.suspects) > 1 or not self._reopen(unchecked):
                    return self._finding(bracket, question)
            elif not self._reopen([*self._last_good(bracket), bracket.bad]):
                if self._confirm(question, most_failures=2):
                    return self._finding(bracket, question)
                return Finding(tuple(bracket.suspects), doubt=self._why_unconfirmed(question))

    def suspects(self) -> Sequence[str]:
        """Narrows the range without confirming the result, for a caller that does that itself."""
        return self._narrow().suspects

    def _narrow(self) -> _Bracket:
        """Measures candidates until none is left that could narrow the range further."""
        while True:
            bracket = self._bracket()
            candidate = self._next_candidate(bracket)
            if candidate is None:
                return bracket
            self.expect_later(halvings(bracket.suspects) - 1 + len(self.searched.gaps))
            if candidate in self._tried:
                self.answers.measure(self._tried[candidate])
                continue
            base, metric = self.searched.base_for(candidate, self.history), self.searched.metric
            question = Question(
                Purpose.CANDIDATE, base, candidate, (self.cell,), metric, self.cutoff
            )
            self._tried[candidate] = question
            self.answers.latest(question)

    def _bracket(self) -> _Bracket:
        """Applies the steps in order. One that a changed step has made irrelevant is left out."""
        good, bad = (self.searched.good, *self.searched.earlier_culprits), self.searched.bad
        suspects = self.history.suspects(good, bad)
        for version in self._tried:
            outcome = self._outcome(version)
            if version in suspects and outcome in (Outcome.GOOD, Outcome.BAD):
                good, bad = (good, version) if outcome is Outcome.BAD else ((*good, version), bad)
                suspects = self.history.suspects(good, bad)
        return _Bracket(good, bad, suspects)

    def _next_candidate(self, bracket: _Bracket) -> str | None:
        inconclusive = self._inconclusive(bracket)
        for version in inconclusive:
            if self._attempts(version) < _ATTEMPTS_AT_ONCE:
                return version
        others = [version for version in bracket.suspects if version != bracket.bad]
        untried = [version for version in others if version not in self._tried]
        if untried and len(inconclusive) >= _MOST_INCONCLUSIVE:
            return None
        if untried:
            # Versions that cannot be judged tend to be neighbours, so each one doubles the
            # distance from the middle.
            distance = (1 << (len(others) - len(untried))) - 1
            return untried[distance % len(untried)]
        return next((name for name in inconclusive if self._attempts(name) < _MOST_ATTEMPTS), None)

    def _inconclusive(self, bracket: _Bracket) -> list[str]:
        tried = [version for version in bracket.suspects if version in self._tried]
        return [version for version in tried if self._outcome(version) is Outcome.INCONCLUSIVE]

    def _attempts(self, version: str) -> int:
        return len(self.answers.so_far(self._tried[version]))

    def _reading(self, version: str) -> Reading | None:
        return self.answers.latest(self._tried[version]).readings.get(self.cell)

    def _outcome(self, version: str) -> Outcome:
        return outcome_of(self._reading(version), self.fault, self.cutoff)

    def _last_good(self, bracket: _Bracket, not_in: str | None = None) -> list[str]:
        """Returns the good candidates that no other good one contains, nor the version `not_in`."""
        good = [version for version in bracket.good if version in self._tried]
        if not_in:
            good = [version for version in good if not self.history.contains(not_in, version)]
        return [
            version
            for i, version in enumerate(good)
            if not any(self.history.contains(later, version) for later in reversed(good[i + 1 :]))
        ]

    def _reopen(self, versions: Sequence[str]) -> bool:
        """Measures steps again, the weakest first, until one changes. Returns whether one did."""
        readings = {
            version: reading
            for version in versions
            if version in self._tried and version not in self._reopened
            if (reading := self._reading(version))
        }
        for version in sorted(readings, key=lambda name: firmness(readings[name], self.cutoff)):
            self._reopened.add(version)
            before = self._outcome(version)
            self.answers.measure(self._tried[version])
            if self._outcome(version) is not before:
                self._was_misled = True
                return True
        return False

    def _confirmation(self, bracket: _Bracket) -> Question:
        """Returns the comparison of the bad version with its parent, or with the last good one."""
        cells, metric = tuple(self.searched.gaps), self.searched.metric
        cutoff = confirming_cutoff(self.searched.gaps[self.cell], self.fault)
        with_last_good = Question(
            Purpose.CONFIRM, bracket.good[-1], bracket.bad, cells, metric, cutoff
        )
        parent = self.history.parent(bracket.bad)
        if parent is None or len(bracket.suspects) > 1:
            return with_last_good
        with_parent = Question(Purpose.CONFIRM, parent, bracket.bad, cells, metric, cutoff)
        # The parent may be older than the good end, and so may never have been tested.
        outcome = self._judge(self.answers.latest(with_parent), with_parent)
        return with_last_good if outcome is Outcome.UNTESTABLE else with_parent

    def _judge(self, step: Step, question: Question) -> Outcome:
        reading = step.readings.get(self.cell)
        if reading and self.fault == Verdict.BROKEN and reading.verdict == Verdict.FAILING:
            return Outcome.GOOD  # the parent was already broken, so this version changed nothing
        return outcome_of(reading, self.fault, question.cutoff)

    def _confirm(self, question: Question, most_failures: int) -> bool:
        """Whether the head is bad against the base. A doubtful result must be seen twice."""
        self.answers.latest(question)
        while True:
            steps = self.answers.so_far(question)
            outcomes = [self._judge(step, question) for step in steps]
            shown, refuted = outcomes.count(Outcome.BAD), outcomes.count(Outcome.GOOD)
            if outcomes[-1] is Outcome.BAD and shown > refuted:
                is_firm = firmness(steps[-1].readings[self.cell], question.cutoff) >= _FIRM
                if shown > 1 or (is_firm and not self._was_misled):
                    return True
            # Two attempts that cannot tell count as one that refutes.
            failures = refuted + outcomes.count(Outcome.INCONCLUSIVE) // 2
            is_hopeless = failures >= most_failures or Outcome.UNTESTABLE in outcomes
            if is_hopeless or len(steps) >= _MOST_CONFIRMATIONS:
                return False
            self.answers.measure(question)

    def _finding(self, bracket: _Bracket, confirmed: Question) -> Finding:
        if len(bracket.suspects) > 1:
            doubt = f"untestable {self.history.noun}s hide the culprit for {self.cell}"
            return Finding(tuple(bracket.suspects), doubt=doubt)
        gaps = self.searched.gaps
        effects = tuple(
            Effect(cell, reading, None)
            for cell, reading in self.answers.latest(confirmed).readings.items()
            if outcome_of(reading, self.fault, confirming_cutoff(gaps[cell], self.fault))
            is Outcome.BAD
        )
        return Finding((bracket.bad,), effects, confirmed.base)

    def _why_unconfirmed(self, question: Question) -> str:
        start = f"{self.cell} first measures as {self.fault} here, but"
        outcomes = {self._judge(step, question) for step in self.answers.so_far(question)}
        if Outcome.GOOD in outcomes or Outcome.UNTESTABLE in outcomes:
            return (
                f"{start} this step alone does not show it; the change may be gradual, or older "
                "than --good"
            )
        return f"{start} the confirmation stays inconclusive; {_ADVICE}"


def halvings(suspects: Sequence[str]) -> int:
    """Returns how many candidates it takes to narrow the suspects down to one."""
    return (len(suspects) - 1).bit_length()
