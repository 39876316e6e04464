"""Decides whether the results of one call are close enough to eager's."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ..contract.messages import Accuracy, CheckMethod
from ..tensors.nested import Opaque
from . import measures
from .allowances import Draws, Float64, Nudges, Question
from .bounds import Bounds
from .results import Key, Kind, Results


@dataclass
class Judgement:
    accuracy: Accuracy = field(default_factory=Accuracy)
    problem: str | None = None  # why the results are wrong
    is_numeric: bool = False  # whether the problem is in values, so that rounding may explain it
    unchecked: str | None = None  # why passing proves little


class Judge:
    """Holds eager's results of one call, and whatever the later stages have learnt about them."""

    def __init__(
        self, eager: Results, tolerance: float | None, dtype: str, ignore: Sequence[str] = ()
    ) -> None:
        self.ignored = [key for key in eager.values if _is_listed(key, eager, ignore)]
        kept = {key: value for key, value in eager.values.items() if key not in self.ignored}
        self.eager = Results(kept, eager.custom_types)
        self.bounds = Bounds(self.eager, tolerance, dtype)
        self._draws: dict[Key, Draws] = {}
        self._float64: dict[Key, Float64] = {}
        self._nudges: dict[Key, Nudges] = {}
        self._varying: set[Key] = set()  # on which eager disagrees with itself beyond values

    def _alike(self, other: Results) -> list[tuple[Key, torch.Tensor, torch.Tensor]]:
        """Returns each of eager's tensors that `other` has in the same shape, with both values."""
        others = other.tensors()
        return [
            (key, others[key], first)
            for key, first in self.eager.tensors().items()
            if key in others and others[key].shape == first.shape
        ]

    def add_draw(self, draw: Results, from_generator: bool) -> None:
        for key, value in self.eager.values.items():
            if _mismatch(draw.values.get(key), value):
                self._varying.add(key)
        for key, drawn, first in self._alike(draw):
            self._draws.setdefault(key, Draws(from_generator)).add(drawn, first)

    def add_float64(self, exact: Results, uses_tf32: bool) -> None:
        self._float64 = {key: Float64(x, uses_tf32) for key, x, _ in self._alike(exact)}

    def add_nudged(self, nudged: Results) -> None:
        for key, moved, first in self._alike(nudged):
            self._nudges.setdefault(key, Nudges()).add(moved, first)

    def is_identical(self, other: Results) -> bool:
        return self._structure_problem(other) is None and not any(
            measures.distance(got, want).largest for _, got, want in self._alike(other)
        )

    def judge(self, results: Results, min_snr_db: float | None = None) -> Judgement:
        """Compares results with eager's. With `min_snr_db`, only that floor applies to values."""
        if problem := self._structure_problem(results):
            return Judgement(problem=problem)
        pairs = [pair for pair in self._alike(results) if pair[0] not in self._varying]
        questions = {key: self._question(key, got, want) for key, got, want in pairs}
        accuracy = self._accuracy(questions)
        for key, question in questions.items():
            if question.distance.largest == math.inf:
                problem = f"{key} has NaN or infinity where eager's has not, or the reverse"
                return Judgement(accuracy, problem)
        if min_snr_db is not None:
            return self._judge_quantized(questions, accuracy, min_snr_db)
        methods = {}
        for key, question in questions.items():
            if (method := self._method_that_accepts(key, question)) is None:
                return Judgement(accuracy, _difference(key, question), is_numeric=True)
            methods[key] = method
        accuracy.method = max([accuracy.method, *methods.values()], key=list(CheckMethod).index)
        unchecked = self._why_unchecked() or self._too_noisy(questions, methods)
        return Judgement(accuracy, unchecked=unchecked)

    def _structure_problem(self, results: Results) -> str | None:
        if custom := sorted(results.custom_types - self.eager.custom_types):
            return (
                f"it returns a {custom[0]} where eager does not; such an object can put its work "
                "off until it is read, outside the timer, so return plain tensors"
            )
        for key, want in self.eager.values.items():
            got = results.values.get(key)
            if key in self._varying and got is not None:
                continue
            if mismatch := _mismatch(got, want):
                return f"{key} {mismatch}"
        for key in results.values:
            if key.kind is Kind.OUTPUT and key not in self.eager.values and key not in self.ignored:
                return f"{key} is not among eager's outputs"
        return None

    def _question(self, key: Key, got: torch.Tensor, want: torch.Tensor) -> Question:
        relative = self.bounds.relative(want)
        if measures.is_identical(got, want):  # the usual case, which needs no pass over the values
            return Question(got, want, measures.Distance(), 0.0, relative, None)
        absolute = self.bounds.absolute(key)
        largest_gradient = self.bounds.largest_gradient if key.kind is Kind.GRADIENT else None
        distance = measures.distance(got, want, absolute, relative)
        return Question(got, want, distance, absolute, relative, largest_gradient)

    def _method_that_accepts(self, key: Key, question: Question) -> CheckMethod | None:
        if question.distance.within_bounds:
            return CheckMethod.TOLERANCE
        draws = self._draws.get(key)
        if draws and draws.explains(question):
            return CheckMethod.DRAWS
        # A float64 run draws other random numbers, and then says nothing about rounding.
        is_random = draws and draws.from_generator and draws.farthest > 0
        float64 = self._float64.get(key)
        if float64 and not is_random and float64.explains(question):
            return CheckMethod.FLOAT64
        nudges = self._nudges.get(key)
        return CheckMethod.NUDGES if nudges and nudges.explains(question) else None

    def _accuracy(self, questions: dict[Key, Question]) -> Accuracy:
        outputs = [q for key, q in questions.items() if key.kind is not Kind.GRADIENT]
        ratios = [
            max(measures.rms(q.want) / q.distance.rms, 1e-15)
            for q in outputs
            if measures.is_inexact(q.want) and q.distance.rms
        ]
        integers = [q for q in outputs if not measures.is_inexact(q.want)]
        count = sum(q.want.numel() for q in integers)
        unequal = sum(measures.count_unequal(q.got, q.want) for q in integers)
        largest = max((q.distance.largest for q in questions.values()), default=0.0)
        return Accuracy(
            max_abs_error=largest if largest < math.inf else None,
            tolerance=max((q.relative for q in questions.values()), default=0.0),
            snr_db=20 * math.log10(min(ratios)) if ratios else None,
            equal_share=1 - unequal / count if count else None,
            ignored=tuple(key.path for key in self.ignored),
        )

    def _judge_quantized(
        self, questions: dict[Key, Question], accuracy: Accuracy, min_snr_db: float
    ) -> Judgement:
        """Judges by the worst float output. Integers, such as labels, are allowed to change."""
        accuracy.method = CheckMethod.SNR
        if accuracy.snr_db is not None and accuracy.snr_db < min_snr_db:
            ratio = f"{accuracy.snr_db:.1f} dB"
            problem = f"its signal-to-noise ratio is {ratio}, under min_snr_db ({min_snr_db:g})"
            return Judgement(accuracy, problem)
        has_floats = any(measures.is_inexact(q.want) for q in questions.values())
        if not has_floats and accuracy.equal_share is not None and accuracy.equal_share < 1:
            unchecked = (
                "it has no floating-point output, so there is no signal-to-noise ratio; "
                f"{math.floor(accuracy.equal_share * 1000) / 10:g}% of its values equal eager's"
            )
            return Judgement(accuracy, unchecked=unchecked)
        return Judgement(accuracy, unchecked=self._why_unchecked())

    def _why_unchecked(self) -> str | None:
        """Says why results that match eager's may still be wrong."""
        outputs = {key: x for key, x in self.eager.values.items() if key.kind is Kind.OUTPUT}
        for key, value in outputs.items():
            if isinstance(value, Opaque):
                return (
                    f"{key} is a {value.type_name}, which cannot be compared; return tensors or "
                    "arrays, or list it under `ignore_outputs`"
                )
        if self.ignored and not outputs:
            return "`ignore_outputs` leaves no output to compare"
        if outputs and outputs.keys() <= self._varying:
            return "eager's outputs change their shape or text from call to call"
        tensors = [x for x in outputs.values() if isinstance(x, torch.Tensor)]
        floats = [x for x in tensors if measures.is_inexact(x) and x.numel()]
        if floats and not any(map(measures.finite_share, floats)):
            return "eager's outputs are all NaN or infinite, so nothing finite was compared"
        if outputs and len(tensors) == len(outputs) and not any(x.numel() for x in tensors):
            return "eager's outputs are empty, so nothing was compared"
        return None

    def _too_noisy(
        self, questions: dict[Key, Question], methods: dict[Key, CheckMethod]
    ) -> str | None:
        """Says so if every output passed only by an allowance that is as large as the output."""

        def passed_by_noise(key: Key, question: Question) -> bool:
            if methods[key] is CheckMethod.FLOAT64 and measures.is_inexact(question.want):
                return self._float64[key].allowed_rms(question) >= measures.rms(question.want)
            if methods[key] is CheckMethod.NUDGES:
                return 2 * self._nudges[key].rms >= measures.rms(question.want)
            return False

        outputs = {key: q for key, q in questions.items() if key.kind is Kind.OUTPUT}
        if outputs and all(map(passed_by_noise, outputs, outputs.values())):
            return (
                "eager's own rounding error is as large as its outputs, so almost anything passes"
            )
        return None


def _is_listed(key: Key, eager: Results, patterns: Sequence[str]) -> bool:
    """Whether `ignore_outputs` names a result, or something that holds it."""
    if key.kind is Kind.GRADIENT:
        return False
    paths = (key.path, eager.named_paths.get(key.path, key.path))
    for pattern in patterns:
        spellings = (pattern, f"output{pattern}", f"output.{pattern}", f"output[{pattern}]")
        for spelling in spellings:
            expression = re.escape(spelling).replace(r"\*", r"[^.\[\]]*") + r"($|[.\[])"
            if any(re.match(expression, path) for path in paths):
                return True
    return False


def _mismatch(got: Any, want: Any) -> str | None:
    """Says how two results differ in anything other than a tensor's values."""
    if got is None:
        return "is missing"
    if not isinstance(got, torch.Tensor) or not isinstance(want, torch.Tensor):
        alike = type(got) is type(want) and got == want
        return None if alike else f"is {_brief(got)}, and eager's is {_brief(want)}"
    if got.shape != want.shape:
        return f"has shape {tuple(got.shape)}, and eager's has {tuple(want.shape)}"
    if got.dtype != want.dtype:
        return f"is {got.dtype}, and eager's is {want.dtype}"
    return None


def _brief(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return "a tensor"
    return f"a {value.type_name}" if isinstance(value, Opaque) else str(value)[:60]


def _difference(key: Key, question: Question) -> str:
    if measures.is_inexact(question.want):
        return (
            f"{key} differs from eager's by up to {question.distance.largest:.3g}, in values of "
            f"about {measures.rms(question.want):.3g} (tolerance {question.relative:g})"
        )
    unequal = measures.count_unequal(question.got, question.want)
    text = f"{key} differs from eager's in {unequal:,} of {question.want.numel():,} values"
    if question.want.dtype in (torch.int32, torch.int64):
        text += (
            "; if they are the indices of tied values, which may come in any order, "
            f'set `ignore_outputs: ["{key.path}"]`'
        )
    return text
