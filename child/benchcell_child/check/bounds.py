"""The tolerance: how far an element may be from eager's before a closer look is needed."""

from __future__ import annotations

import torch

from . import mask_values, measures
from .results import WEIGHTS, Key, Kind, Results, optimizer_state_key

_BY_DTYPE = {"float64": 1e-7, "complex128": 1e-7, "float16": 1e-3, "bfloat16": 1e-2}
_SINGLE_PRECISION, _EIGHT_BIT = 1e-4, 0.125
# A gradient that is zero on paper holds only rounding noise, whose size follows the other
# gradients. So no gradient's scale is below this share of the largest element of any gradient.
_GRADIENT_FLOOR = 0.01
_NOISE_SHARE = (
    1e-5  # of the largest gradient; a weight whose gradient stays below it has only noise
)
_SLACK_FOR_LARGER_INPUTS = 10.0
_SQUARED_GRADIENTS = ("exp_avg_sq", "square_avg", "sum")  # in Adam, RMSprop and Adagrad


class Bounds:
    """Gives the relative and the absolute bound for each of eager's results."""

    def __init__(
        self, eager: Results, tolerance: float | None, dtype: str, is_larger: bool = False
    ) -> None:
        """`tolerance` is the user's, and `dtype` the cell's.

        With `is_larger`, the inputs were scaled up, and so were the rounding errors.
        """
        self._is_larger = is_larger
        self._tensors = eager.tensors()
        self._tolerance, self._dtype = tolerance, dtype.removeprefix("amp-")
        self._masks: dict[Key, torch.Tensor | None] = {}
        self._largest: dict[tuple[Kind, str], float] = {}

    def mask_positions(self, key: Key) -> torch.Tensor | None:
        """Returns where eager's result holds mask values, which no scale may include."""
        if key not in self._masks:
            is_gradient = key.kind.is_from_backward
            self._masks[key] = None if is_gradient else mask_values.find(self._tensors[key])
        return self._masks[key]

    def relative(self, tensor: torch.Tensor) -> float:
        if not measures.is_inexact(tensor):
            return 0.0
        if self._tolerance is not None:
            return self._tolerance * self._slack
        by_tensor = _BY_DTYPE.get(str(tensor.dtype).removeprefix("torch."), _SINGLE_PRECISION)
        by_tensor = _EIGHT_BIT if tensor.element_size() == 1 else by_tensor
        return max(by_tensor, _BY_DTYPE.get(self._dtype, 0.0)) * self._slack

    @property
    def _slack(self) -> float:
        return _SLACK_FOR_LARGER_INPUTS if self._is_larger else 1.0

    def absolute(self, key: Key) -> float:
        """By default it shrinks with the tensor's values, so that zeros never pass for them.

        It does not grow beyond the relative bound, because a few large values would then excuse
        every other.
        """
        tensor = self._tensors[key]
        bound = self.relative(tensor)
        if not bound:
            return 0.0
        if self._amplifies_noise(key):
            return 2 * self.largest_like(key)
        if self._is_larger:
            return bound * (measures.rms(mask_values.zeroed(tensor, self.mask_positions(key))) or 1)
        if self._tolerance is not None:
            return bound * self._share_of_users_tolerance(key)
        scale = measures.rms(mask_values.zeroed(tensor, self.mask_positions(key)))
        if key.kind.is_from_backward:
            scale = max(scale, _GRADIENT_FLOOR * self.largest_like(key))
        limits = torch.finfo(tensor.dtype)
        # Below this, numbers have no precision left, and some kernels flush them to zero.
        underflow = limits.tiny * (2 * limits.eps if limits.tiny > 1e-30 else 1)
        return max(bound * min(scale or 1.0, 1.0), underflow)

    def largest_like(self, key: Key) -> float:
        """Returns the largest element of any gradient, or of any change in this one's family."""
        family = (key.kind, key.family)
        if family not in self._largest:
            alike = [x for one, x in self._tensors.items() if (one.kind, one.family) == family]
            self._largest[family] = max(map(measures.largest, alike))
        return self._largest[family]

    def _amplifies_noise(self, key: Key) -> bool:
        """Whether this is an update that an optimiser such as Adam makes from rounding noise.

        It is as large as any other, and has any sign. The optimiser's state is still compared.
        """
        names = _SQUARED_GRADIENTS if key.family == WEIGHTS else ()
        return any(
            measures.largest(self._tensors[state]) < _NOISE_SHARE**2 * self.largest_like(state)
            for state in (optimizer_state_key(name, key.path) for name in names)
            if state in self._tensors and self._tensors[state].any()
        )

    def _share_of_users_tolerance(self, key: Key) -> float:
        """Scales an absolute tolerance for gradients and changes, which may all be far below it."""
        if key.kind is Kind.CHANGE:
            return min(1.0, self.largest_like(key))
        if key.kind is not Kind.GRADIENT:
            return 1.0
        sizes = [x.numel() for one, x in self._tensors.items() if one.kind is Kind.OUTPUT]
        return min(1.0, max(self.largest_like(key), 1 / max([*sizes, 1])))
