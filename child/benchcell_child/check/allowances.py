"""The reasons for which a result may be further from eager's than the tolerance, and be right.

Each class holds what the reference has learnt about one tensor, and says whether it explains a
fuser's value of that tensor.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from statistics import fmean, stdev

from torch import Tensor

from . import measures

_SMALL = 1000  # elements; averages over fewer are noisy
# The error that TF32 leaves, as a share of a tensor's size. It has 10 bits of mantissa, and some
# kernels truncate to them.
_TF32_ERROR = 4e-3


@dataclass(frozen=True)
class Question:
    """One tensor that is outside the tolerance."""

    got: Tensor
    want: Tensor  # eager's
    distance: measures.Distance
    absolute: float
    relative: float
    largest_gradient: float | None  # of any gradient; None if this tensor is not a gradient

    @property
    def keeps_its_size(self) -> bool:
        """Whether it is about as large as eager's. Zeros are near to anything in enough noise."""
        got, want = measures.rms(self.got), measures.rms(self.want)
        return self.got.numel() < 100 or want / 3 - self.absolute <= got <= want * 3 + self.absolute


@dataclass
class Draws:
    """Other eager results of a random model. A fuser may draw other random numbers."""

    from_generator: bool  # False if it varies without drawing numbers, as with atomic additions
    farthest: float = 0.0  # the largest RMS distance of a draw from the first
    means: list[float] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)
    products: list[float] = field(default_factory=list)  # of each draw with the first

    def add(self, draw: Tensor, first: Tensor) -> None:
        self.farthest = max(self.farthest, measures.distance(draw, first).rms)
        self.means.append(measures.mean(draw))
        self.sizes.append(measures.rms(draw))
        self.products.append(measures.mean_product(draw, first))

    def explains(self, q: Question) -> bool:
        if not 0 < self.farthest < math.inf:
            return False
        # With few draws, their spread is itself uncertain. These are about one in a million.
        deviations = 8 if len(self.means) > 15 else 16
        size = fmean(self.sizes)
        slack = q.absolute + q.relative * size

        def spread(values: list[float]) -> float:
            return deviations * stdev(values)

        factor = 2 if q.got.numel() >= _SMALL and q.largest_gradient is None else 8
        product = measures.mean_product(q.got, q.want)
        # Noise can be larger than a mistake. The mistake then shows only in an average: an offset
        # in the mean, a scale in the size, and a shuffle or a sign in the product with eager's.
        return (
            q.distance.rms <= factor * self.farthest + q.absolute
            and abs(measures.mean(q.got) - fmean(self.means)) <= spread(self.means) + slack
            and abs(measures.rms(q.got) - size) <= spread(self.sizes) + slack
            and product >= fmean(self.products) - spread(self.products) - slack * size
        )


@dataclass
class Float64:
    """The result in float64. A fuser may round differently, if it is about as exact as eager."""

    exact: Tensor
    uses_tf32: bool = False  # whether float32 kernels may round to TF32 on this device

    def explains(self, q: Question) -> bool:
        if not measures.is_inexact(q.got):
            return self._explains_integers(q)
        eager, fuser = measures.distance(q.want, self.exact), measures.distance(q.got, self.exact)
        if eager.rms == math.inf:  # eager overflows, so its error is no yardstick
            return False
        if q.largest_gradient is not None and eager.rms >= measures.rms(self.exact):
            # It is zero on paper, as the gradient of a bias before a normalisation is.
            return fuser.rms <= max(10 * eager.rms, q.relative * q.largest_gradient / 10)
        if fuser.rms > self.allowed_rms(q) or not q.keeps_its_size:
            return False
        # A mistake in a few elements, such as a kernel's last block, hardly moves the RMS.
        # Single elements of a gradient may jump, though; see `Nudges`.
        allowed = 8 * eager.largest + q.absolute + self._tf32_error(measures.largest(self.exact))
        return q.largest_gradient is not None or fuser.largest <= allowed

    def allowed_rms(self, q: Question) -> float:
        is_noisy = q.got.numel() < _SMALL or q.got.element_size() <= 2 or q.relative >= 0.01
        eager_error = measures.distance(q.want, self.exact).rms
        rounding = (3 if is_noisy else 2) * eager_error + q.absolute / 10
        return rounding + self._tf32_error(measures.rms(self.exact))

    def _tf32_error(self, size: float) -> float:
        return _TF32_ERROR * size if self.uses_tf32 else 0.0

    def _explains_integers(self, q: Question) -> bool:
        """Rounding flips a comparison or an argmax now and then, in eager too."""
        if not bool(((q.got != q.want) & (q.got != self.exact)).any()):
            return True
        eager_flips = measures.count_unequal(q.want, self.exact)
        allowed = min(3 * eager_flips, eager_flips + q.got.numel() // 10)
        return measures.count_unequal(q.got, self.exact) <= allowed


@dataclass
class Nudges:
    """How far eager's own result moves when its weights and inputs move as rounding moves them.

    Rounding can put a value on the other side of a ReLU's kink, a maximum or a threshold. The
    result then jumps, and whether eager's jumped in float64 as well is only luck.
    """

    rms: float = 0.0
    largest: float = 0.0
    flips: int = 0

    def add(self, nudged: Tensor, first: Tensor) -> None:
        moved = measures.distance(nudged, first)
        if moved.largest < math.inf:
            self.rms, self.largest = max(self.rms, moved.rms), max(self.largest, moved.largest)
            if not measures.is_inexact(first):
                self.flips = max(self.flips, measures.count_unequal(nudged, first))

    def explains(self, q: Question) -> bool:
        if not measures.is_inexact(q.got):
            # Many flips mean ties, which a nudge breaks at random. That says nothing of the fuser.
            allowed = min(2 * self.flips, max(1, q.got.numel() // 50))
            return measures.count_unequal(q.got, q.want) <= allowed
        few_jumps = q.largest_gradient is not None or q.distance.largest <= 4 * self.largest
        return q.distance.rms <= 2 * self.rms and few_jumps and q.keeps_its_size
