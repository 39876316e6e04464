"""Judges the head's results, as far as two processes of the base agree on them."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..check import differences, measures
from ..check.judge import Judge, Judgement
from ..check.results import Key, Results
from ..contract.checks import CheckMethod
from ..contract.side_outputs import CompareOutputs, Finding, OutputsCompared
from .alignment import is_finite, outputs, what_both_have

# An unseeded tensor with fewer elements cannot be told from a time or a process id.
_FEWEST_RANDOM_VALUES = 32
_DRAWS = 16
_RANDOM = "the model is random, and the head's results look like another draw of the base's"


def first_look(base: Results, head: Results, job: CompareOutputs, dtype: str) -> OutputsCompared:
    """Applies the output check's tolerance, with the base's results in the place of eager's."""
    judge = Judge(base, job.tolerance, dtype, job.ignore_outputs)
    return _outcome(judge.judge(head), judge.eager, head)


def _outcome(
    judgement: Judgement, base: Results, head: Results, remark: str | None = None
) -> OutputsCompared:
    if judgement.problem:
        new = outputs(head)
        is_broken = any(_is_broken(new.get(path), old) for path, old in outputs(base).items())
        finding = Finding.BROKEN if is_broken else Finding.CHANGED
        return OutputsCompared(finding, judgement.problem.replace("eager", "the base"))
    if judgement.unchecked or not base.values:
        reason = judgement.unchecked or "the model returns nothing"
        return OutputsCompared(Finding.NOTHING_TO_COMPARE, reason.replace("eager", "the base"))
    return OutputsCompared(Finding.SAME, remark)


def _is_broken(new: Any, old: Any) -> bool:
    are_tensors = isinstance(new, torch.Tensor) and isinstance(old, torch.Tensor)
    return are_tensors and (new.shape != old.shape or (is_finite(old) and not is_finite(new)))


class HeadJudge:
    """Holds the results of the base and the head, and allows for what is not the code's doing."""

    def __init__(
        self,
        base: Results,
        head: Results,
        job: CompareOutputs,
        dtype: str,
        call: Callable[[int], Results],
    ) -> None:
        """`call` gives this process's own results of the base, for an offset to the seed."""
        self._base, self._head, self._call = what_both_have(base, head), head, call
        self._job, self._dtype = job, dtype
        self._own = call(0)
        self._random: set[Key] = set()
        self._unsteady: list[Key] = []  # two processes of the base disagree on these

    def _new_judge(self) -> Judge:
        return Judge(self._base, self._job.tolerance, self._dtype, self._job.ignore_outputs)

    def newly_not_finite(self, results: Results) -> Key | None:
        """Returns a result that holds NaN or infinity, though it does in neither base process."""
        for key, old in self._new_judge().eager.tensors().items():
            was_finite = is_finite(old) and is_finite(self._own.values.get(key))
            if was_finite and not is_finite(results.values.get(key)):
                return key
        return None

    def verdict(self, allowances: Sequence[Callable[[Judge], None]]) -> OutputsCompared:
        """Judges the head. Each allowance teaches a judge one effect of rounding."""
        self._find_chance()
        head = self._without_chance()
        judge = self._new_judge()
        judgement = judge.judge(head)
        if judgement.problem and self._random:
            for offset in range(1, _DRAWS + 1):
                drawn = {
                    key: x for key, x in self._call(offset).values.items() if key in self._random
                }
                judge.add_draw(Results({**self._base.values, **drawn}), from_generator=True)
            if not (judgement := judge.judge(head)).problem:
                return OutputsCompared(Finding.ANOTHER_DRAW, _RANDOM)
        remark = None
        for allow in allowances:
            if judgement.is_numeric:
                with contextlib.suppress(Exception):  # not every model runs in float64
                    allow(judge)
                judgement, remark = judge.judge(head), "they differ only by rounding"
        if (
            not judgement.problem
            and self._random
            and judgement.accuracy.method is CheckMethod.DRAWS
        ):
            return OutputsCompared(Finding.ANOTHER_DRAW, _RANDOM)
        if left_out := [key for key in self._unsteady if key not in self._random]:
            others = f" and {len(left_out) - 1:,} more" if len(left_out) > 1 else ""
            why = f"two processes of the base disagree on {left_out[0]}{others}"
            if not judgement.problem and set(outputs(judge.eager)) <= {
                key.path for key in left_out
            }:
                return OutputsCompared(Finding.UNKNOWN, why)
            remark = f"{why}, which is not gated"
        return _outcome(judgement, judge.eager, head, remark)

    def _find_chance(self) -> None:
        """Finds the results that differ between processes, and those that random numbers move."""
        judge, again, reseeded = self._new_judge(), self._call(0), self._call(1)
        for key, first in judge.eager.values.items():
            own = self._own.values.get(key)
            by_repeating = _gap(again.values.get(key), own)
            if differences.mismatch(own, first) or judge.is_outside_tolerance(key, self._own):
                self._unsteady.append(key)
                is_large = (
                    isinstance(first, torch.Tensor) and first.numel() >= _FEWEST_RANDOM_VALUES
                )
                if is_large and _gap(own, first) < 4 * by_repeating < math.inf:
                    self._random.add(key)
            elif _gap(reseeded.values.get(key), own) > 4 * by_repeating:
                self._random.add(key)

    def _without_chance(self) -> Results:
        """Returns the head's results, with the base's values wherever those prove nothing."""
        values = dict(self._head.values)
        for key, old in self._base.values.items():
            new, own = values.get(key), self._own.values.get(key)
            is_left_out = key in self._unsteady and key not in self._random
            is_tensor = isinstance(old, torch.Tensor)
            if is_left_out and (differences.mismatch(own, old) or not is_tensor):
                values[key] = old
            elif isinstance(new, torch.Tensor) and not differences.mismatch(new, old):
                if is_left_out:
                    values[key] = old
                elif not is_finite(old):  # the base's NaN may be memory that it never wrote
                    values[key] = torch.where(old.isnan(), old, new)
        return dataclasses.replace(self._head, values=values)


def _gap(one: Any, other: Any) -> float:
    """Returns the RMS distance of two results, which is infinite if they are not even alike."""
    if other is None or differences.mismatch(one, other):
        return math.inf
    return measures.distance(one, other).rms if isinstance(one, torch.Tensor) else 0.0
