"""Accepts a result that is outside the tolerance, if randomness or rounding can explain that.

`Draws`, `Float64` and `Nudges` each hold extra eager results for one tensor. Their `explains`
methods say whether a fuser's value of that tensor is in line with those results.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from statistics import fmean, stdev

import torch
from torch import Tensor

from ..state.contents import digest, sample
from . import mask_values, measures

_SMALL = 1000  # elements; averages over fewer are noisy
_IDS_KEPT = 4096  # of each draw of an integer tensor
# The error that TF32 leaves, as a share of a tensor's size. It has 10 bits of mantissa, and some
# kernels truncate to them.
_TF32_ERROR = 4e-3


@dataclass(frozen=True)
class Pair:
    """A fuser's value of one tensor, eager's value of it, and the bounds between them."""

    got: Tensor
    want: Tensor  # eager's
    distance: measures.Distance
    absolute: float  # the two bounds of the tolerance
    relative: float
    largest_gradient: float | None  # of any gradient; None if this tensor is not a gradient
    masked: Tensor | None = None  # where both held the same mask value, which is now zero

    @property
    def keeps_its_size(self) -> bool:
        """Whether the fuser's tensor is about as large as eager's.

        Without this test, a tensor of zeros would pass wherever an allowance is large.
        """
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
    digests: set[int] = field(default_factory=set)
    ids: list[Tensor] = field(default_factory=list)  # a sample of each draw, if it holds integers

    def add(self, draw: Tensor, first: Tensor) -> None:
        self.farthest = max(self.farthest, measures.distance(draw, first).rms)
        self.means.append(measures.mean(draw))
        self.sizes.append(measures.rms(draw))
        self.products.append(measures.mean_product(draw, first))
        self.digests.add(digest([draw]))
        if not measures.is_inexact(draw):
            self.ids.append(_sample_of_ids(draw))

    def always_vary(self, relative: float) -> bool:
        """Whether random numbers make every draw different, and by more than rounding would."""
        all_differ = len(self.digests) == len(self.sizes)
        return self.from_generator and all_differ and self.farthest > 3 * relative * max(self.sizes)

    @property
    def _deviations(self) -> int:
        """How many standard deviations a sound result stays within, but for one in a million.

        It takes more with few draws, because their standard deviation is then uncertain too.
        """
        return 8 if len(self.means) > 15 else 16

    def explains(self, pair: Pair) -> bool:
        if not 0 < self.farthest < math.inf:
            return False
        if self.ids and not self._agrees_as_often(pair.got):
            return False
        size = fmean(self.sizes)
        slack = pair.absolute + pair.relative * size

        def spread(values: list[float]) -> float:
            return self._deviations * stdev(values)

        factor = 2 if pair.got.numel() >= _SMALL and pair.largest_gradient is None else 8
        product = measures.mean_product(pair.got, pair.want)
        # The distance alone misses a mistake that is smaller than the noise, so three averages
        # are tested too. An offset changes the mean, a wrong scale changes the size, and a wrong
        # order or sign lowers the product with eager's result.
        return (
            pair.distance.rms <= factor * self.farthest + pair.absolute
            and abs(measures.mean(pair.got) - fmean(self.means)) <= spread(self.means) + slack
            and abs(measures.rms(pair.got) - size) <= spread(self.sizes) + slack
            and product >= fmean(self.products) - spread(self.products) - slack * size
        )

    def _agrees_as_often(self, got: Tensor) -> bool:
        """Whether sampled ids equal those of the draws about as often as the draws' own do.

        The distance between two ids means nothing. Uniform ids agree too rarely, and the most
        likely ids too often.
        """
        usual, margin = self._agreement()
        agreement = float((torch.stack(self.ids) == _sample_of_ids(got)).double().mean())
        return abs(agreement - usual) <= margin

    def _agreement(self) -> tuple[float, float]:
        """Returns the share of ids on which a draw agrees with the others, and how it may vary."""
        ids = torch.stack(self.ids)
        draws, count = ids.shape
        shares = [(int((ids == one).sum()) - count) / (count * (draws - 1)) for one in ids]
        return fmean(shares), self._deviations * stdev(shares) + 1 / count

    @property
    def has_too_few_ids(self) -> bool:
        """Whether it is a small integer tensor, for which uniformly random ids could pass."""
        if not self.ids or self.ids[0].numel() >= _SMALL:
            return False
        usual, margin = self._agreement()
        ids = torch.stack(self.ids)
        by_chance = 1 / (int(ids.max()) - int(ids.min()) + 1)
        return usual - margin <= by_chance


def _sample_of_ids(tensor: Tensor) -> Tensor:
    return sample(tensor, _IDS_KEPT).to(torch.int64, copy=True)


@dataclass
class Float64:
    """The result in float64. A fuser may round differently, if it is about as exact as eager."""

    exact: Tensor
    uses_tf32: bool = False  # whether float32 kernels may round to TF32 on this device

    def explains(self, pair: Pair) -> bool:
        if not measures.is_inexact(pair.got):
            return self._explains_integers(pair)
        exact = mask_values.zeroed(self.exact, pair.masked)
        eager, fuser = measures.distance(pair.want, exact), measures.distance(pair.got, exact)
        if eager.rms == math.inf:  # eager overflows, so there is no error to compare with
            return False
        if pair.largest_gradient is not None and eager.rms >= measures.rms(exact):
            # The true gradient is zero and eager's is only rounding noise. That happens, for
            # example, to a bias that comes before a normalisation.
            return fuser.rms <= max(10 * eager.rms, pair.relative * pair.largest_gradient / 10)
        if fuser.rms > self.allowed_rms(pair) or not pair.keeps_its_size:
            return False
        # A mistake in a few elements, such as a kernel's last block, hardly moves the RMS, so the
        # worst element has a limit too. Gradients are exempt, for the reason given in `Nudges`.
        allowed = 8 * eager.largest + pair.absolute + self._tf32_error(measures.largest(exact))
        return pair.largest_gradient is not None or fuser.largest <= allowed

    def is_only_noise(self, pair: Pair) -> bool:
        """Whether this is a gradient that all but vanishes in float64."""
        is_gradient = pair.largest_gradient is not None and measures.is_inexact(pair.want)
        return is_gradient and measures.rms(self.exact) < 1e-3 * measures.rms(pair.want)

    def allowed_rms(self, pair: Pair) -> float:
        is_low_precision = pair.got.element_size() <= 2 or pair.relative >= 0.01
        is_noisy = is_low_precision or pair.got.numel() < _SMALL
        exact = mask_values.zeroed(self.exact, pair.masked)
        eager_error = measures.distance(pair.want, exact).rms
        rounding = (3 if is_noisy else 2) * eager_error + pair.absolute / 10
        return rounding + self._tf32_error(measures.rms(exact))

    def _tf32_error(self, size: float) -> float:
        return _TF32_ERROR * size if self.uses_tf32 else 0.0

    def _explains_integers(self, pair: Pair) -> bool:
        """Allows about as many flipped comparisons or indices as rounding causes in eager."""
        if not bool(((pair.got != pair.want) & (pair.got != self.exact)).any()):
            return True
        eager_flips = measures.count_unequal(pair.want, self.exact)
        allowed = min(3 * eager_flips, eager_flips + pair.got.numel() // 10)
        return measures.count_unequal(pair.got, self.exact) <= allowed


@dataclass
class Nudges:
    """How far eager's result moves when its weights and inputs change by a rounding error.

    Rounding can put a value on the other side of a ReLU's kink, a maximum or a threshold. The
    result then jumps. The float64 run may miss such a jump, because it is only one run.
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

    def explains(self, pair: Pair) -> bool:
        if not measures.is_inexact(pair.got):
            # At most 2% may differ. If nudges flip more, the values are tied, and the number of
            # flips does not show how much rounding can change.
            allowed = min(2 * self.flips, max(1, pair.got.numel() // 50))
            return measures.count_unequal(pair.got, pair.want) <= allowed
        few_jumps = pair.largest_gradient is not None or pair.distance.largest <= 4 * self.largest
        return pair.distance.rms <= 2 * self.rms and few_jumps and pair.keeps_its_size
