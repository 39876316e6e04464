"""Decides whether the results of one call are close enough to eager's."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from ..contract.checks import Accuracy, CheckMethod
from ..state.nested import Opaque
from . import differences, mask_values, measures, snr
from .allowances import Draws, Float64, Nudges, Pair
from .bounds import Bounds
from .ignored_outputs import is_listed
from .results import Key, Kind, Results


@dataclass
class Judgement:
    """The outcome for one call. Its results have passed if `problem` is None."""

    accuracy: Accuracy = field(default_factory=Accuracy)
    problem: str | None = None  # why the results are wrong
    is_numeric: bool = False  # whether the problem is in values, so that rounding may explain it
    unchecked: str | None = None  # why passing proves little
    hint_about_ties: str = ""  # to add to the problem, if ties could be its cause


class Judge:
    """Holds eager's results of one call, and whatever the later stages have learnt about them."""

    def __init__(
        self,
        eager: Results,
        tolerance: float | None,
        dtype: str,
        ignore: Sequence[str] = (),
        is_larger: bool = False,
    ) -> None:
        self._ignore = ignore
        self.ignored = [key for key in eager.values if is_listed(key, eager, ignore)]
        kept = {key: value for key, value in eager.values.items() if key not in self.ignored}
        self.eager = dataclasses.replace(eager, values=kept)
        self.bounds = Bounds(self.eager, tolerance, dtype, is_larger)
        self._draws: dict[Key, Draws] = {}
        self._float64: dict[Key, Float64] = {}
        self._nudges: dict[Key, Nudges] = {}
        # The results whose shape, dtype or text changes from one eager call to the next.
        self._varying: set[Key] = set()

    def _comparable(self, other: Results) -> dict[Key, torch.Tensor]:
        """Returns those tensors of `other` for which eager has a tensor of the same shape."""
        others = other.tensors()
        return {
            key: others[key]
            for key, want in self.eager.tensors().items()
            if key in others and others[key].shape == want.shape
        }

    def _without_mask_values(
        self, key: Key, got: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
        """Returns `got` and eager's tensor with their shared mask values zeroed, and where."""
        want, positions = self.eager.values[key], self.bounds.mask_positions(key)
        masked = mask_values.shared(positions, got, want, self.bounds.relative(want))
        return mask_values.zeroed(got, masked), mask_values.zeroed(want, masked), masked

    def add_draw(self, draw: Results, from_generator: bool) -> None:
        for key, value in self.eager.values.items():
            if differences.mismatch(draw.values.get(key), value):
                self._varying.add(key)
        for key, drawn in self._comparable(draw).items():
            drawn, first, _ = self._without_mask_values(key, drawn)
            self._draws.setdefault(key, Draws(from_generator)).add(drawn, first)

    def add_float64(self, exact: Results, uses_tf32: bool) -> None:
        self._float64 = {key: Float64(x, uses_tf32) for key, x in self._comparable(exact).items()}

    def add_nudged(self, nudged: Results) -> None:
        for key, moved in self._comparable(nudged).items():
            moved, first, _ = self._without_mask_values(key, moved)
            self._nudges.setdefault(key, Nudges()).add(moved, first)

    def random_outputs(self) -> list[Key]:
        """Returns the outputs that were different in every one of eager's draws."""
        return [
            key
            for key, draws in self._draws.items()
            if key.kind is Kind.OUTPUT
            and key not in self._varying
            and draws.always_vary(self.bounds.relative(self.eager.values[key]))
        ]

    def is_identical(self, other: Results) -> bool:
        return self._structure_problem(other) is None and not any(
            measures.distance(got, self.eager.values[key]).largest
            for key, got in self._comparable(other).items()
        )

    def is_outside_tolerance(self, key: Key, other: Results) -> bool:
        got = self._comparable(other).get(key)
        return got is not None and not self._pair(key, got).distance.within_bounds

    def judge(self, results: Results, min_snr_db: float | None = None) -> Judgement:
        """Compares results with eager's. With `min_snr_db`, only that floor applies to values."""
        if min_snr_db is not None:
            results = self._in_eagers_dtypes(results)
        if problem := self._structure_problem(results):
            return Judgement(problem=problem)
        pairs = {
            key: self._pair(key, got)
            for key, got in self._comparable(results).items()
            if key not in self._varying
        }
        accuracy = self._accuracy(pairs)
        for key, pair in pairs.items():
            if pair.distance.largest == math.inf:
                return Judgement(accuracy, differences.not_finite(key, pair))
        if min_snr_db is not None:
            accuracy.method, accuracy.cosine = CheckMethod.SNR, snr.lowest_cosine(pairs)
            if problem := snr.problem_with(pairs, accuracy, min_snr_db, results, self.eager):
                return Judgement(accuracy, problem)
            unchecked = snr.why_unchecked(pairs, accuracy) or self._why_unchecked()
            return Judgement(accuracy, unchecked=unchecked)
        methods = {}
        for key, pair in pairs.items():
            if (method := self._method_that_accepts(key, pair)) is None:
                problem = differences.in_values(key, pair, results)
                hint = differences.hint_about_ties(key, self.eager)
                return Judgement(accuracy, problem, is_numeric=True, hint_about_ties=hint)
            methods[key] = method
        accuracy.method = max([accuracy.method, *methods.values()], key=list(CheckMethod).index)
        unchecked = (
            self._why_unchecked() or self._too_noisy(pairs, methods) or self._too_few_ids(methods)
        )
        return Judgement(accuracy, unchecked=unchecked)

    def judge_larger(self, results: Results, only_finiteness: bool) -> Judgement:
        """Judges a call on larger inputs, on which only a breakdown counts.

        Large values saturate softmaxes, and so tie indices and make gradients erratic. Gradients
        need only stay finite, and integers are compared only if there is no other output.
        """
        tensors = self._comparable(self._in_eagers_dtypes(results))
        for key, got in tensors.items():
            if measures.finite_share(got) < measures.finite_share(self.eager.values[key]) == 1:
                return Judgement(problem=differences.not_finite(key, self._pair(key, got)))
        outputs = [key for key in tensors if key.kind is Kind.OUTPUT and not only_finiteness]
        for key in [key for key in outputs if measures.is_inexact(tensors[key])] or outputs:
            pair = self._pair(key, tensors[key])
            if pair.distance.largest == math.inf:
                if measures.finite_share(pair.got) < measures.finite_share(pair.want):
                    return Judgement(problem=differences.not_finite(key, pair))
            elif self._method_that_accepts(key, pair) is None:
                return Judgement(problem=differences.in_values(key, pair, results), is_numeric=True)
        return Judgement()

    def _in_eagers_dtypes(self, results: Results) -> Results:
        """Converts each floating-point result to the dtype that eager's has."""
        values = dict(results.values)
        for key, got in self._comparable(results).items():
            want = self.eager.values[key]
            is_alike = got.is_complex() == want.is_complex()
            if got.dtype != want.dtype and is_alike and all(map(measures.is_inexact, (got, want))):
                positions = self.bounds.mask_positions(key)
                values[key] = mask_values.restored(positions, got.to(want.dtype), want)
        return dataclasses.replace(results, values=values)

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
            if got is None and key.kind is Kind.WRITTEN_INPUT:
                return differences.input_not_written(key)
            if got is None and key.kind is Kind.CHANGE:
                return differences.state_not_changed(key)
            if mismatch := differences.mismatch(got, want):
                return f"{key} {mismatch}"
            if problem := differences.copy_left_undone(key, results, self.eager):
                return problem
        for key in results.values:
            if key.kind is Kind.OUTPUT and key not in self.eager.values and key not in self.ignored:
                return f"{key} is not among eager's outputs"
        return differences.input_misused(
            results,
            self.eager,
            lambda name: is_listed(Key(Kind.WRITTEN_INPUT, name), self.eager, self._ignore),
        )

    def _pair(self, key: Key, got: torch.Tensor) -> Pair:
        want = self.eager.values[key]
        relative = self.bounds.relative(want)
        if measures.is_identical(got, want):  # the usual case, which needs no pass over the values
            return Pair(got, want, measures.Distance(), 0.0, relative, None)
        got, want, masked = self._without_mask_values(key, got)
        absolute = self.bounds.absolute(key)
        largest_gradient = self.bounds.largest_like(key) if key.kind.is_from_backward else None
        distance = measures.distance(got, want, absolute, relative)
        return Pair(got, want, distance, absolute, relative, largest_gradient, masked)

    def _method_that_accepts(self, key: Key, pair: Pair) -> CheckMethod | None:
        if pair.distance.within_bounds:
            return CheckMethod.TOLERANCE
        draws = self._draws.get(key)
        if draws and draws.explains(pair):
            return CheckMethod.DRAWS
        # A float64 run draws other random numbers, and then says nothing about rounding, except
        # that a gradient is zero on paper.
        is_random = draws and draws.from_generator and draws.farthest > 0
        float64 = self._float64.get(key)
        if float64 and (not is_random or float64.is_only_noise(pair)) and float64.explains(pair):
            return CheckMethod.FLOAT64
        nudges = self._nudges.get(key)
        return CheckMethod.NUDGES if nudges and nudges.explains(pair) else None

    def _accuracy(self, pairs: dict[Key, Pair]) -> Accuracy:
        outputs = [pair for key, pair in pairs.items() if not key.kind.is_from_backward]
        ratios = [
            max(measures.rms(pair.want) / pair.distance.rms, 1e-15)
            for pair in outputs
            if measures.is_inexact(pair.want) and pair.distance.rms
        ]
        integers = [pair for pair in outputs if not measures.is_inexact(pair.want)]
        count = sum(pair.want.numel() for pair in integers)
        unequal = sum(measures.count_unequal(pair.got, pair.want) for pair in integers)
        largest = max((pair.distance.largest for pair in pairs.values()), default=0.0)
        return Accuracy(
            max_abs_error=largest if largest < math.inf else None,
            tolerance=max((pair.relative for pair in pairs.values()), default=0.0),
            snr_db=20 * math.log10(min(ratios)) if ratios else None,
            equal_share=1 - unequal / count if count else None,
            ignored=tuple(key.path for key in self.ignored),
        )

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

    def _too_noisy(self, pairs: dict[Key, Pair], methods: dict[Key, CheckMethod]) -> str | None:
        """Says so if every output passed only by an allowance that is as large as the output."""

        def passed_by_noise(key: Key, pair: Pair) -> bool:
            if methods[key] is CheckMethod.FLOAT64 and measures.is_inexact(pair.want):
                return self._float64[key].allowed_rms(pair) >= measures.rms(pair.want)
            if methods[key] is CheckMethod.NUDGES:
                return 2 * self._nudges[key].rms >= measures.rms(pair.want)
            return False

        outputs = {key: pair for key, pair in pairs.items() if key.kind is Kind.OUTPUT}
        if outputs and all(map(passed_by_noise, outputs, outputs.values())):
            return (
                "eager's own rounding error is as large as its outputs, so almost anything passes"
            )
        return None

    def _too_few_ids(self, methods: dict[Key, CheckMethod]) -> str | None:
        """Says so if the only random results are integers, and too few to test."""
        random = [key for key, method in methods.items() if method is CheckMethod.DRAWS]
        if random and all(self._draws[key].has_too_few_ids for key in random):
            return (
                f"{random[0]} holds random integers that differ from eager's, and too few of them "
                "to show that they have the same distribution; use a larger batch"
            )
        return None
