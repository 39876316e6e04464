"""The call that is timed: a fused model's forward pass and, by its mode, the training step."""

from __future__ import annotations

import copy
import functools
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from ..failures import BadModel
from ..recipes.graph import flat_inputs
from ..state import layouts, nested
from .flat import Layout
from .model import BuiltModel
from .unfinished import Finisher

# The rates are so small that thousands of steps on one batch hardly change the weights or the time.
# Adam moves every weight by about its learning rate, however small the gradient is.
_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "sgd": functools.partial(torch.optim.SGD, lr=1e-4),
    "adam": functools.partial(torch.optim.Adam, lr=1e-6),
    "adamw": functools.partial(torch.optim.AdamW, lr=1e-6),
}


@dataclass(frozen=True)
class Fused:
    """The callable that a fuser made, and the arguments to call it with."""

    call: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    layout: Layout | None = None  # set if the callable takes and returns only flat tensors

    def on(self, built: BuiltModel) -> Fused:
        """Returns the same callable, with another model's inputs."""
        if self.layout:
            return replace(self, args=flat_inputs(built.inputs))
        return replace(self, args=built.args, kwargs=built.kwargs)

    def outputs(self, returned: Any) -> dict[str, Any]:
        """Returns the values in what the callable returned, by their paths."""
        if self.layout:
            return self.layout.outputs(returned, self.args)
        return nested.leaves(returned, "output")


def trainable(built: BuiltModel) -> dict[str, torch.Tensor]:
    """Returns the tensors that get gradients: the weights, or the inputs if there are none."""
    if not built.workload.step.grad:
        return {}
    weights, inputs = built.trainable_weights(), nested.tensors(built.inputs, "input")
    has_none = not weights and not any(tensor.requires_grad for tensor in inputs.values())
    if has_none and not built.workload.step.is_users_step:
        for tensor in inputs.values():
            tensor.requires_grad_(tensor.is_floating_point() or tensor.is_complex())
    return {**weights, **{path: x for path, x in inputs.items() if x.requires_grad and x.is_leaf}}


def _stored_values(output: torch.Tensor) -> torch.Tensor:
    """Returns the values of a nested or sparse tensor, and any other tensor as it is."""
    if output.is_nested:
        return output.values()
    return output.to_sparse_coo().coalesce().values() if layouts.is_sparse(output) else output


def _mean(path: str, output: torch.Tensor) -> torch.Tensor:
    return _stored_values(output).mean()


class Step:
    """Builds `call`, the function that is timed, with as little overhead as its mode allows."""

    def __init__(self, built: BuiltModel, fused: Fused) -> None:
        # None once nothing is left unfinished. A test is timed as it is written.
        self.finisher = None if built.workload.test else Finisher(built.model, built.samples)
        self._optimizer = None
        if built.workload.step.adds_update and (weights := built.trainable_weights()):
            self._optimizer = _OPTIMIZERS[built.workload.optimizer](weights.values())
        self.bind(built, fused)

    def bind(self, built: BuiltModel, fused: Fused) -> None:
        self.fused, self._built = fused, built
        self.trainable = trainable(built)
        self._adds_backward = built.workload.step.adds_backward
        self.forward: Callable[[], Any] = functools.partial(fused.call, *fused.args, **fused.kwargs)
        if fused.layout and any(tensor.is_inference() for tensor in fused.args):
            # A trace forgets that the model entered inference mode, which writing to these needs.
            self.forward = torch.inference_mode()(self.forward)
        self._bare_forward = self.forward
        if built.workload.autocasts or self.finisher:
            self.forward = functools.partial(self._whole_forward, self._adds_backward)
        self.without_update = self._backward if self._adds_backward else self.forward
        self.call = self._train if self._optimizer else self.without_update

    def on(self, other: BuiltModel) -> Step:
        """Returns a step that calls the same compiled model on another model's inputs."""
        step = copy.copy(self)
        step.bind(other, self.fused.on(other))
        return step

    def drop_idle_finisher(self) -> None:
        """Stops looking for unfinished work in each call, if the calls so far returned none."""
        if self.finisher and not self.finisher.found_work:
            self.finisher = None
            self.bind(self._built, self.fused)

    def checked_call(self, hide: Callable[[torch.Tensor], torch.Tensor] = lambda x: x) -> Any:
        """Makes a call for the output check: with a random incoming gradient, and no update.

        The timed loss is a mean, whose incoming gradient is constant. That hides mistakes: a
        softmax or a normalisation then has a gradient of zero, whatever its backward pass does.
        `hide` zeroes the part of an output from which no gradient may come.
        """
        if not self._adds_backward:
            return self._whole_forward(keeps_results=True)
        return self._backward(lambda path, output: _random_projection(path, hide(output)))

    def _whole_forward(self, keeps_results: bool) -> Any:
        # A whole step updates its weights inside the context, which makes cached casts stale.
        with self._built.autocast(cache=not self._built.workload.step.is_users_step):
            returned = self._bare_forward()
            return self.finisher.finish(returned, keeps_results) if self.finisher else returned

    def _backward(self, reduce: Callable[[str, Any], Any] = _mean) -> Any:
        for tensor in self.trainable.values():
            tensor.grad = None
        returned = self.forward()
        outputs = self.fused.outputs(returned)
        if isinstance(loss := outputs.get("output.loss"), torch.Tensor):
            outputs = {"output.loss": loss}
        terms = [
            reduce(path, x).real if x.is_complex() else reduce(path, x)
            for path, x in outputs.items()
            if isinstance(x, torch.Tensor) and x.requires_grad
        ]
        if not terms:
            raise BadModel(
                "no output has a gradient, so there is no backward pass; do not detach the "
                "outputs, or use mode `eval`"
            )
        sum(terms[1:], terms[0]).backward()
        return returned

    def _train(self) -> Any:
        returned = self._backward()
        assert self._optimizer is not None
        self._optimizer.step()
        return returned


def _random_projection(path: str, output: torch.Tensor) -> torch.Tensor:
    """Returns a weighted sum of an output. Every process draws the same weights for a path."""
    output = _stored_values(output)
    generator = torch.Generator().manual_seed(zlib.crc32(path.encode()))
    drawn_as = torch.complex64 if output.is_complex() else torch.float32
    if output.numel() == 1:
        # A weight near 0 would hide every gradient, and a weight near 1 would hide a backward
        # pass that ignores its incoming gradient.
        weights = torch.rand(output.shape, generator=generator) / 4 + 0.5
    else:
        weights = torch.randn(output.shape, generator=generator, dtype=drawn_as)
        weights /= math.sqrt(max(output.numel(), 1))
    if not output.is_complex():  # so that a float64 reference gets the same numbers
        weights = weights.to(torch.bfloat16)
    return (output * weights.to(output.device, output.dtype)).sum()
