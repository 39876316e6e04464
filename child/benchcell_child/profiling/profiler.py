"""Answers the driver's requests to profile a prepared cell."""

from __future__ import annotations

import dataclasses
import inspect
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ..cell.benchmarked import Benchmarked
from ..cell.model import BuiltModel
from ..compilers import dynamo_frames, dynamo_internals, graph_capture, inductor_internals
from ..compilers.dynamo_frames import Remark
from ..contract.model_catalogue import model_entry
from ..contract.profiles import (
    CompilerNotes,
    Kernel,
    LinesTraced,
    Note,
    OperatorsProfiled,
    Part,
    Place,
    ProfileOperators,
    TraceLines,
)
from ..contract.workload import Tree
from ..preparation import PreparedCell
from ..timing.timer import COLD_CACHE_MATTERS_S, Timer
from ..user_code import loading
from .kernels import kernel_seconds, seconds_without_kernels
from .line_tracer import WRAPPER, LineTracer
from .operators import OperatorFinder
from .own_code import OwnCode

_OPERATOR_PROFILE_S = 0.02
_MOST_SAMPLES_OF_OPERATORS = 5  # the profiler is slow to list its events


class Profiler:
    """Create it before the cell is compiled."""

    def __init__(self, cell: PreparedCell, tree: Tree | None, names_kernels: bool) -> None:
        self._cell = cell
        self._root = tree.root if tree else os.path.realpath(os.getcwd())
        self._nodes = dynamo_frames.watch_graph_nodes()
        self._lowered = inductor_internals.watch_lowering() if names_kernels else []
        self._started: tuple[OwnCode, LineTracer] | None = None

    def trace_lines(self, request: TraceLines, timer: Timer) -> LinesTraced:
        """Takes a turn: some plain calls, and then as many that are traced."""
        if self._started is None:
            own_code = OwnCode(self._root, request.packages)
            breaks = [note.place for note in _notes(_graph_breaks(), own_code)]
            self._started = own_code, LineTracer(own_code, self._cell.device, breaks)
        _, tracer = self._started
        calls, rewarms = timer.calls_in(request.seconds), timer.call_s < COLD_CACHE_MATTERS_S
        if rewarms:
            timer.sample(calls)
        plain_s = timer.sample(calls)
        if rewarms:
            timer.sample(calls, tracer.time)
            tracer.take()
        timer.sample(calls, tracer.time)
        return LinesTraced(plain_s, *tracer.take())

    def profile_operators(self, request: ProfileOperators, timer: Timer) -> OperatorsProfiled:
        assert self._started is not None
        own_code, tracer = self._started
        samples = min(timer.calls_in(_OPERATOR_PROFILE_S), _MOST_SAMPLES_OF_OPERATORS)
        uses = OperatorFinder(tracer, self._cell.device.asynchronous).find(
            lambda clock: timer.sample(1, clock), max(samples, request.calls), request.calls > 0
        )
        guards = [use for use in uses if use.name == dynamo_frames.GUARD_EVENT]
        return OperatorsProfiled(
            places=tuple(tracer.places),
            operators=tuple(use for use in uses if use not in guards),
            guards_share=sum(use.share for use in guards if use.place == tracer.places[WRAPPER]),
            formatting=tuple(tracer.places[position] for position in sorted(tracer.formatting)),
            entry=entry_of(self._cell.built, own_code),
            compiler=CompilerNotes(
                _notes(_graph_breaks(), own_code),
                _notes(dynamo_frames.failed_guards(tracer.codes), own_code),
                _notes(self._nodes, own_code),
                tuple(self._kernels(timer, own_code)),
                seconds_without_kernels(lambda: timer.sample(1)) if self._lowered else None,
            ),
        )

    def _kernels(self, timer: Timer, own_code: OwnCode) -> Iterator[Kernel]:
        work: Counter[Note] = Counter()
        for node, operator, elements in self._lowered:
            work[_notes([Remark(graph_capture.stack_of(node), operator)], own_code)[0]] += elements
        if not work:
            return
        times = kernel_seconds(lambda clock: timer.sample(1, clock), self._cell.device)
        for name, seconds in times.items():
            notes = (x for x, _ in work.most_common() if f"_{x.text.partition('.')[2]}_" in name)
            yield Kernel(seconds, tuple(notes))


def _graph_breaks() -> list[Remark]:
    return [Remark(*entry) for entry in dynamo_internals.graph_break_stacks()]


def _notes(remarks: Iterable[Remark], own_code: OwnCode) -> tuple[Note, ...]:
    """Puts each remark at its innermost line of the project's, or else at its innermost line."""
    return tuple(
        Note(own_code.innermost(remark.stack) or _foreign_place(remark.stack), remark.text)
        for remark in remarks
    )


def _foreign_place(stack: Sequence[tuple[str, int]]) -> Place:
    path, line = stack[-1] if stack else ("", 0)
    return Place(Part.LINE, os.path.basename(path), line)


def entry_of(built: BuiltModel, own_code: OwnCode) -> Place | None:
    """Returns the first line of the model's function, or else of its factory."""
    functions = [getattr(built.model, "forward", built.model)]
    if test := Benchmarked.current:
        functions = [getattr(test.function, "forward", test.function)]
    elif not model_entry(built.workload.model):
        functions.append(loading.load_function(built.workload.model))
    for function in functions:
        code = getattr(inspect.unwrap(function), "__code__", None)
        if code and (place := own_code.place(code.co_filename, code.co_firstlineno)):
            return dataclasses.replace(place, function=code.co_name)
    return None
