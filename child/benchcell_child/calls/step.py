"""The call that is timed: a fused model in its mode, with its inputs kept as they were built."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from ..building.model import BuiltModel
from ..failures import BadModel
from ..tensors import nested
from ..tensors.snapshot import digest
from .flat import flat_inputs

# Small enough that thousands of steps on one batch leave the weights, and so the time, alike.
LEARNING_RATE = 1e-4


def _output_leaves(output: Any) -> dict[str, Any]:
    return nested.leaves(output, "output")


@dataclass(frozen=True)
class Fused:
    call: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    leaves: Callable[[Any], dict[str, Any]] = _output_leaves
    flat: bool = False  # whether it takes only the inputs' tensors

    def on(self, built: BuiltModel) -> Fused:
        """The same callable, for other inputs."""
        if self.flat:
            return replace(self, args=flat_inputs(built.args, built.kwargs))
        return replace(self, args=built.args, kwargs=built.kwargs)


def trainable(built: BuiltModel) -> dict[str, torch.Tensor]:
    """What gets gradients. A model with no weights to train is differentiated by its inputs."""
    if built.workload.mode == "eval":
        return {}
    found = {name: w for name, w in built.weights().items() if w.requires_grad and w.is_leaf}
    inputs = nested.tensors(built.inputs, "input")
    if not found and not any(tensor.requires_grad for tensor in inputs.values()):
        for tensor in inputs.values():
            tensor.requires_grad_(tensor.is_floating_point() or tensor.is_complex())
    found.update({path: x for path, x in inputs.items() if x.requires_grad and x.is_leaf})
    return found


class Inputs:
    """Notices a model that writes to its inputs, and puts them back."""

    def __init__(self, built: BuiltModel) -> None:
        self._tensors = nested.tensors(built.inputs, "input")
        self._copies = {path: x.detach().clone() for path, x in self._tensors.items()}
        self._digests = {path: digest([x]) for path, x in self._tensors.items()}
        self.mutated: set[str] = set()

    def changed(self) -> dict[str, torch.Tensor]:
        found = {p: x for p, x in self._tensors.items() if digest([x]) != self._digests[p]}
        self.mutated.update(found)
        return found

    def restore(self) -> None:
        with torch.no_grad():
            for path in self.mutated & self._copies.keys():
                tensor, copy = self._tensors[path], self._copies[path]
                if tensor.shape == copy.shape:
                    tensor.copy_(copy)
                else:
                    tensor.data = copy.clone()

    def drop_spare_copies(self) -> None:
        self._copies = {path: self._copies[path] for path in self.mutated}


class Step:
    def __init__(self, built: BuiltModel, fused: Fused) -> None:
        self.fused = fused
        self.trainable = trainable(built)
        self._built = built
        self.forward: Callable[[], Any] = functools.partial(fused.call, *fused.args, **fused.kwargs)
        self._bare_forward = self.forward
        if built.workload.dtype.startswith("amp-"):
            self.forward = self._autocast_forward
        self.without_update = self.forward if built.workload.mode == "eval" else self._backward
        self.call = self.without_update
        if built.workload.mode == "train":
            weights = [w for w in built.weights().values() if w.requires_grad and w.is_leaf]
            if weights:
                self._optimizer = torch.optim.SGD(weights, lr=LEARNING_RATE)
                self.call = self._train

    def _autocast_forward(self) -> Any:
        with self._built.autocast():
            return self._bare_forward()

    def _backward(self) -> Any:
        for tensor in self.trainable.values():
            tensor.grad = None
        output = self.forward()
        _loss(self.fused.leaves(output)).backward()
        return output

    def _train(self) -> Any:
        output = self._backward()
        self._optimizer.step()
        return output


def _loss(leaves: dict[str, Any]) -> Any:
    loss = leaves.get("output.loss")
    if isinstance(loss, torch.Tensor):
        return loss.mean() if loss.dim() else loss
    means = [
        leaf.mean().real if leaf.is_complex() else leaf.mean()
        for leaf in leaves.values()
        if isinstance(leaf, torch.Tensor) and leaf.requires_grad
    ]
    if not means:
        raise BadModel("no output has a gradient, so there is no backward pass; use mode `eval`")
    return sum(means[1:], means[0])
