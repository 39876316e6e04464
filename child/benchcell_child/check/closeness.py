"""Decides whether one set of outputs is close enough to eager's."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from ..tensors.snapshot import CHUNK

Outputs = dict[str, Any]

_BY_DTYPE = {"float64": 1e-7, "complex128": 1e-7, "float16": 1e-3, "bfloat16": 1e-2}
_SINGLE, _EIGHT_BIT = 1e-4, 0.125


def _pieces(*tensors: torch.Tensor) -> Iterator[tuple[torch.Tensor, ...]]:
    wide = torch.complex128 if tensors[0].is_complex() else torch.float64
    for parts in zip(*(tensor.flatten().split(CHUNK) for tensor in tensors)):
        if parts[0].numel():
            yield tuple(part.to(wide) for part in parts)


def _gaps(got: torch.Tensor, want: torch.Tensor) -> torch.Tensor:
    """Zero where both hold the same NaN or infinity, and infinite where only one does."""
    same = (got == want) | (got.isnan() & want.isnan())
    return (got - want).abs().nan_to_num(math.inf, math.inf).masked_fill(same, 0)


def rmse(got: torch.Tensor, want: torch.Tensor) -> float:
    total = sum(float(_gaps(a, b).square().sum()) for a, b in _pieces(got, want))
    return math.sqrt(total / max(got.numel(), 1))


def mean(tensor: torch.Tensor) -> float:
    total = sum(float(part.real.nan_to_num(0, 0, 0).sum()) for (part,) in _pieces(tensor))
    return total / max(tensor.numel(), 1)


def _largest(tensor: torch.Tensor) -> float:
    sizes = (float(part.abs().nan_to_num(0, 0).max()) for (part,) in _pieces(tensor))
    return max(sizes, default=0.0)


def _inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


@dataclass
class Draws:
    """How far other eager draws of a random model lie from the first, for one tensor."""

    farthest: float = 0.0
    means: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Judgement:
    problem: str | None
    method: str
    max_abs_error: float
    tolerance: float
    snr_db: float | None = None
    in_gradient: bool = False


class Judge:
    def __init__(self, eager: Outputs, tolerance: float | None, dtype: str) -> None:
        self.eager = eager
        self.float64: Outputs | None = None
        self.draws: dict[str, Draws] = {}
        self._jumps: dict[str, float] = {}  # of each gradient, when the weights are nudged
        self._tolerance, self._dtype = tolerance, dtype.removeprefix("amp-")
        # The loss is a mean, so gradients can all be far below an absolute tolerance. They share
        # one scale, because a gradient that is zero on paper holds only rounding noise.
        found = {path: leaf for path, leaf in eager.items() if isinstance(leaf, torch.Tensor)}
        gradients = [_largest(x) for path, x in found.items() if path.startswith("gradient")]
        sizes = [x.numel() for path, x in found.items() if path.startswith("output")]
        self._gradient_scale = min(1.0, max([*gradients, 1 / max([*sizes, 1])]))

    def add_draw(self, outputs: Outputs) -> None:
        for path, want in self.eager.items():
            got = outputs.get(path)
            draws = self.draws.setdefault(path, Draws())
            if _mismatch(got, want):
                draws.farthest = math.inf
            elif isinstance(want, torch.Tensor):
                assert got is not None
                draws.farthest = max(draws.farthest, rmse(got, want))
                draws.means += [mean(got)] if draws.means else [mean(want), mean(got)]

    def add_nudged(self, outputs: Outputs) -> None:
        for path, want in self.eager.items():
            if path.startswith("gradient") and not _mismatch(outputs.get(path), want):
                jump = rmse(outputs[path], want)
                self._jumps[path] = max(
                    self._jumps.get(path, 0.0), jump if jump < math.inf else 0.0
                )

    def tolerance_for(self, tensor: torch.Tensor) -> float:
        return self._bounds("", tensor)[1]

    @property
    def random(self) -> bool:
        return any(draws.farthest > 0 for draws in self.draws.values())

    def _bounds(self, path: str, tensor: torch.Tensor) -> tuple[float, float]:
        """The absolute and the relative bound."""
        if not _inexact(tensor):
            return 0.0, 0.0
        bound = self._tolerance
        if bound is None:
            own = _BY_DTYPE.get(str(tensor.dtype).removeprefix("torch."), _SINGLE)
            bound = _EIGHT_BIT if tensor.element_size() == 1 else own
            bound = max(bound, _BY_DTYPE.get(self._dtype, 0.0))
        return bound * (self._gradient_scale if path.startswith("gradient") else 1.0), bound

    def judge(self, outputs: Outputs, same_weights: bool = True) -> Judgement:
        extra = [path for path in outputs if path.startswith("output") and path not in self.eager]
        problems = [(path, "is not among eager's outputs") for path in extra]
        method, worst, tolerance = "tolerance" if same_weights else "structure", 0.0, 0.0
        for path, want in self.eager.items():
            got = outputs.get(path)
            if path in self.draws and self.draws[path].farthest == math.inf and got is not None:
                continue  # eager disagrees with itself even on the shape
            if mismatch := _mismatch(got, want):
                problems.insert(0, (path, mismatch))
            elif isinstance(got, torch.Tensor):
                absolute, relative = self._bounds(path, want)
                error, close = _distance(got, want, absolute, relative)
                worst, tolerance = max(worst, error), max(tolerance, relative)
                if error == math.inf:
                    problems.append((path, "has NaN or infinity where eager's has not"))
                elif close or not same_weights:
                    continue
                elif self._within_draws(path, got, absolute):
                    method = "draws"
                elif self._within_float64(path, got, absolute, relative):
                    method = "nudges" if method == "nudges" else "float64"
                elif path in self._jumps and rmse(got, want) <= 2 * self._jumps[path]:
                    method = "nudges"
                else:
                    bound = f"tolerance {relative:g}" if _inexact(want) else "it must be equal"
                    problems.append((path, f"differs from eager's by up to {error:.3g} ({bound})"))
        if not problems:
            return Judgement(None, method, worst, tolerance)
        path, text = problems[0]
        return Judgement(
            f"{path} {text}", method, worst, tolerance, None, path.startswith("gradient")
        )

    def judge_quantized(self, outputs: Outputs, floor_db: float, same_weights: bool) -> Judgement:
        """By the worst float output's signal-to-noise ratio. Labels may change, so are let be."""
        worst = math.inf
        for path, want in self.eager.items():
            got = outputs.get(path)
            if mismatch := _mismatch(got, want):
                return Judgement(f"{path} {mismatch}", "snr", math.inf, 0.0)
            if isinstance(got, torch.Tensor) and _inexact(got) and (noise := rmse(got, want)):
                signal = rmse(want.nan_to_num(0, 0, 0), torch.zeros_like(want))
                worst = min(worst, 20 * math.log10(max(signal / noise, 1e-15)))
        low = same_weights and worst < floor_db
        problem = f"its signal-to-noise ratio is {worst:.1f} dB, under min_snr_db ({floor_db:g})"
        error = self.judge(outputs).max_abs_error
        return Judgement(problem if low else None, "snr", error, 0.0, worst)

    def _within_draws(self, path: str, got: torch.Tensor, absolute: float) -> bool:
        draws = self.draws.get(path)
        if draws is None or not draws.farthest:
            return False
        # Noise can be larger than a constant error, which then shows only in the mean.
        spread = (max(draws.means) - min(draws.means)) * (2 if len(draws.means) > 15 else 10)
        shift = abs(mean(got) - sum(draws.means) / len(draws.means))
        return rmse(got, self.eager[path]) <= 2 * draws.farthest + absolute and (
            shift <= spread + absolute
        )

    def _within_float64(
        self, path: str, got: torch.Tensor, absolute: float, relative: float
    ) -> bool:
        """A fuser may round differently, if it stays about as near to float64 as eager does."""
        exact = (self.float64 or {}).get(path)
        if not isinstance(exact, torch.Tensor) or exact.shape != got.shape or not _inexact(got):
            return False
        noisy = got.numel() < 1000 or got.element_size() <= 2 or relative >= 0.02
        allowed = (3 if noisy else 2) * rmse(self.eager[path], exact) + absolute / 10
        return rmse(got, exact) <= allowed < math.inf


def _distance(
    got: torch.Tensor, want: torch.Tensor, absolute: float, relative: float
) -> tuple[float, bool]:
    if got.element_size() > 1 and torch.equal(got, want):
        return 0.0, True
    worst, close = 0.0, _inexact(want) or torch.equal(got, want)
    for a, b in _pieces(got, want):
        gaps = _gaps(a, b)
        worst = max(worst, float(gaps.max()))
        close &= bool((gaps <= absolute + relative * b.abs().nan_to_num(0, 0)).all())
    return worst, close


def _mismatch(got: Any, want: Any) -> str | None:
    if got is None:
        return "is missing"
    if not isinstance(got, torch.Tensor) or not isinstance(want, torch.Tensor):
        alike = type(got) is type(want) and got == want
        return None if alike else f"is {str(got)[:60]}, and eager's is {str(want)[:60]}"
    if got.shape != want.shape:
        return f"has shape {tuple(got.shape)}, and eager's has {tuple(want.shape)}"
    if got.dtype != want.dtype:
        return f"is {got.dtype}, and eager's is {want.dtype}"
    return None
