"""Records the ATen operators that torch.compile's graphs call, each as a line of Python.

A tensor that no recorded operator made is saved in a file. So the lines can be run again, and each
graph's are independent of the others'.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.fx.node import map_aggregate
from torch.utils.weak import WeakIdKeyDictionary

from ..compilers import graph_capture
from ..contract.subgraphs import Operation
from ..import_log import sources
from ..profiling.own_code import OwnCode

# The values whose `repr` is code, given the names that a script imports.
_LITERALS = (bool, int, float, complex, str, type(None), torch.dtype, torch.device, torch.layout)


class _Name(str):
    """A tensor's name, which stands without quotes in the `repr` of a list."""

    __repr__ = str.__str__


def file_of(folder: Path, name: str) -> Path:
    return folder / f"{name}.pt"


def locate(stack: Sequence[tuple[str, int]], own_code: OwnCode) -> tuple[str, str]:
    """Returns the innermost line of the user's, and the innermost one that is not torch's."""
    path, line = next((x for x in reversed(stack) if not sources.is_in_torch(x[0])), ("", 0))
    short = own_code.short_path(path) or path.rpartition(f"-packages{os.sep}")[2] if path else ""
    site, own = short and f"{short}:{line}", own_code.innermost(stack)
    return own.location if own else site, site


class GraphRecorder:
    """Runs graphs for `graph_capture`, and records them while `is_on`."""

    def __init__(self, folder: Path, own_code: OwnCode, keeps_grad: bool) -> None:
        self.is_on = False
        self.results: set[str] = set()  # the names of what the graphs returned
        self._folder, self._own_code, self._keeps_grad = folder, own_code, keeps_grad
        self._recorded: list[tuple[Operation, bool]] = []  # with whether it writes to a tensor
        self._numbers = itertools.count()

    def operations(self) -> list[Operation]:
        """Returns those that have an effect. Autograd adds others, such as `detach`."""
        needed, kept = set(self.results), []
        for operation, is_mutating in reversed(self._recorded):
            if is_mutating or needed.intersection(operation.defines):
                needed.update(operation.reads)
                kept.append(operation)
        return kept[::-1]

    def run(self, graph: torch.fx.GraphModule, inputs: Sequence[Any], is_backward: bool) -> Any:
        if not self.is_on:
            return graph(*inputs)
        names, record = WeakIdKeyDictionary(), self._record

        class Recording(torch.fx.Interpreter):
            def run_node(self, node: torch.fx.Node) -> Any:
                if graph_capture.runs_other_graphs(node):
                    return super().run_node(node)
                with graph_capture.dispatch_mode(partial(record, node, names, is_backward)):
                    return super().run_node(node)

        returned = Recording(graph).run(*inputs)
        tensors = [x for x in returned if isinstance(x, torch.Tensor)]
        self.results.update(names[x] for x in tensors if x in names)
        return returned

    def _save(self, tensor: torch.Tensor, name: str) -> None:
        needs_grad = self._keeps_grad and tensor.requires_grad
        torch.save(tensor.detach().requires_grad_(needs_grad), file_of(self._folder, name))

    def _record(
        self, node: Any, names: Any, is_backward: bool, operator: Any, args: Any, kwargs: Any
    ) -> Any:
        reads, others = [], []

        def named(value: Any) -> Any:
            if not isinstance(value, torch.Tensor):
                others.append(value)
                return value
            if value not in names:
                names[value] = f"x{next(self._numbers)}"
                self._save(value, names[value])
            reads.append(names[value])
            return _Name(names[value])

        positional, keywords = map_aggregate((args, kwargs), named)
        result = operator(*args, **kwargs)
        if not all(isinstance(value, (*_LITERALS, torch.memory_format)) for value in others):
            return result  # it cannot be written, so what it returns is saved when it is read
        if operator is torch.ops.aten.detach.default and not args[0].requires_grad:
            names[result] = reads[0]  # torch adds it to some views, and it changes nothing
            return result
        is_list = isinstance(result, (list, tuple))
        values, new = result if is_list else [result], {}
        for position, value in enumerate(values):
            if isinstance(value, torch.Tensor) and value not in names:
                stem = operator.overloadpacket.__name__.strip("_")
                new[position] = names[value] = f"{stem}_{next(self._numbers)}"
        targets = ", ".join(new.get(position, "_") for position in range(len(values)))
        start = f"[{targets}] = " if is_list else f"{targets} = "
        words = [*map(repr, positional), *(f"{key}={x!r}" for key, x in keywords.items())]
        location, site = locate(graph_capture.stack_of(node), self._own_code)
        operation = Operation(
            operator=str(operator),
            code=f"{start if new else ''}torch.ops.{operator}({', '.join(words)})",
            reads=tuple(dict.fromkeys(reads)),
            defines=tuple(new.values()),
            elements=sum(values[position].numel() for position in new),
            location=location,
            site=site,
            in_backward=is_backward,
            function=graph_capture.function_of(node),
            module=graph_capture.module_of(node),
        )
        for position in new if operation.is_custom else ():  # the rest then runs without its code
            self._save(values[position], new[position])
        self._recorded.append((operation, graph_capture.is_mutating(operator)))
        return result
