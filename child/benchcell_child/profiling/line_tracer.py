"""Times each line of the project's code, with Python's own tracing hook.

A sampling profiler cannot do this job. One that runs in the process gets control only some lines
after an operator has returned, and none takes enough samples in a turn of a few milliseconds.
"""

from __future__ import annotations

import collections
import itertools
import os
import sys
from collections.abc import Callable, Collection
from enum import Enum, auto
from time import perf_counter  # bound now, so that a model cannot replace it
from types import CodeType, FrameType
from typing import Any

from ..compilers import dynamo_frames
from ..contract import system
from ..contract.catalogue import INDUCTOR_CACHE_VARIABLE
from ..contract.paths import is_inside
from ..contract.profiles import Part, Place
from ..devices import Device
from .own_code import OwnCode

OUTSIDE, WRAPPER, GRAPH = range(3)  # their positions in `LineTracer.places`

_MAY_HOLD_LOST_TIME_S = 0.0002  # another process that gets the CPU keeps it for longer than this
_TENSOR_FORMATTING_FILE = "/torch/_tensor_str.py"


class _Role(Enum):
    """What the time in a function's frames counts as."""

    LIBRARY = auto()  # its caller's
    OWN = auto()
    REWRITTEN = auto()  # by dynamo
    WRAPPER = auto()
    GRAPH = auto()
    FORMATTING = auto()  # its caller's, but the operators that it calls are not worth naming


class LineTracer:
    """Adds up the time of each place, and the trace events there, each of which costs a little.

    After a graph break, the time in torch.compile's wrappers counts as that of the break's line.
    """

    def __init__(self, own_code: OwnCode, device: Device, graph_breaks: Collection[Place]) -> None:
        self.places = [Place(Part.OUTSIDE), Place(Part.WRAPPER), Place(Part.GRAPH)]
        self.formatting: set[int] = set()  # the places that turn a tensor into text
        # Called whenever the place changes, with None while a tensor is formatted.
        self.on_move: Callable[[int | None], None] | None = None
        self._own_code, self._device = own_code, device
        self._break_locations = {place.location for place in graph_breaks}
        self._breaks: set[int] = set()
        self._is_compiled = dynamo_frames.has_run()
        # By the id of the code, which is kept alive. Equal code can come from two files.
        self._roles: dict[int, tuple[_Role, dict[int, int | None], CodeType]] = {}
        self._positions: dict[tuple[str, int], int] = {}
        self._seconds: dict[int, float] = collections.defaultdict(float)
        self._events: dict[int, int] = collections.defaultdict(int)
        self._calls = 0
        self._callers: list[tuple[int, int, bool]] = []  # the next three, before each traced frame
        self._place, self._overhead_place, self._is_formatting = OUTSIDE, OUTSIDE, False
        self._resumed_at = self._queued_s = 0.0
        self._trace = dynamo_frames.hidden(self._on_event) if self._is_compiled else self._on_event

    @property
    def codes(self) -> list[CodeType]:
        """The code of every function that has run while it was tracing."""
        return [code for _, _, code in self._roles.values()]

    def time(self, call: Callable[[], Any], calls: int) -> float:
        """Traces this many calls, and returns the seconds that they took with the tracing."""
        repeats, previous = itertools.repeat(None, calls), sys.gettrace()
        self._calls += calls
        self._device.synchronize()
        self._queued_s = system.queued_seconds()
        started = self._resumed_at = perf_counter()
        sys.settrace(self._trace)
        try:
            for _ in repeats:
                call()
        finally:
            sys.settrace(previous)
        self._device.synchronize()
        self._seconds[self._place] += self._own_seconds(perf_counter() - self._resumed_at)
        return perf_counter() - started

    def take(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Returns the seconds and the events of each place in one call, and starts again."""
        positions, calls = range(len(self.places)), self._calls
        seconds = tuple(self._seconds.pop(position, 0.0) / calls for position in positions)
        events = tuple(self._events.pop(position, 0) / calls for position in positions)
        self._calls = 0
        return seconds, events

    def _on_event(self, frame: FrameType, event: str, arg: Any) -> Any:
        elapsed_s = perf_counter() - self._resumed_at
        place, was_formatting, goes_on = self._place, self._is_formatting, True
        if event == "line":
            self._start_line(frame)
        elif event == "call":
            goes_on = self._enter(frame)
        elif event == "return":
            self._leave()
        if self._place != place and self._device.asynchronous:
            started = perf_counter()
            self._device.synchronize()  # so that a line's kernels count as that line's
            elapsed_s += perf_counter() - started
        self._seconds[place] += self._own_seconds(elapsed_s)
        self._events[place] += 1
        if self.on_move and (self._place != place or self._is_formatting != was_formatting):
            self.on_move(None if self._is_formatting else self._place)
        trace = self._trace if goes_on else None
        self._resumed_at = perf_counter()
        return trace

    def _own_seconds(self, elapsed_s: float) -> float:
        """Leaves out the time for which another process had the CPU."""
        if elapsed_s < _MAY_HOLD_LOST_TIME_S:
            return elapsed_s
        before_s, self._queued_s = self._queued_s, system.queued_seconds()
        lost_s = self._queued_s - before_s
        return elapsed_s - lost_s if lost_s < elapsed_s else elapsed_s

    def _enter(self, frame: FrameType) -> bool:
        """Notes a new frame. Returns whether its further events are wanted."""
        code = frame.f_code
        if id(code) not in self._roles:
            self._roles[id(code)] = (self._role_of(code), {}, code)
        role = self._roles[id(code)][0]
        if role is _Role.LIBRARY:
            return False
        self._callers.append((self._place, self._overhead_place, self._is_formatting))
        frame.f_trace_lines = role is _Role.OWN or role is _Role.REWRITTEN
        if role is _Role.FORMATTING:
            self.formatting.add(self._place)
            self._is_formatting = True
        elif role is _Role.GRAPH:
            self._place = GRAPH
        elif role is not _Role.OWN and self._place != GRAPH:
            self._place = self._overhead_place = self._overhead_place or WRAPPER
        return True

    def _leave(self) -> None:
        if not self._callers:
            return  # a generator that an earlier call left unfinished
        place, overhead_place, self._is_formatting = self._callers.pop()
        if overhead_place == OUTSIDE:  # the compiled model has returned
            self._overhead_place = OUTSIDE
        self._place = place

    def _start_line(self, frame: FrameType) -> None:
        role, positions, code = self._roles[id(frame.f_code)]
        line = frame.f_lineno or code.co_firstlineno
        if line not in positions:
            positions[line] = self._position_of(code, line)
        position = positions[line]
        if position in self._breaks and self._overhead_place != OUTSIDE:
            self._place = self._overhead_place = position
        elif role is _Role.REWRITTEN:
            self._place = self._overhead_place or WRAPPER
        elif position is not None:
            self._place = position

    def _position_of(self, code: CodeType, line: int) -> int | None:
        if (code.co_filename, line) not in self._positions:
            place = self._own_code.place(code.co_filename, line, dynamo_frames.function_name(code))
            if place is None:
                return None
            self._positions[code.co_filename, line] = len(self.places)
            if place.location in self._break_locations:
                self._breaks.add(len(self.places))
            self.places.append(place)
        return self._positions[code.co_filename, line]

    def _role_of(self, code: CodeType) -> _Role:
        path = code.co_filename
        if self._is_compiled:
            if dynamo_frames.is_fx_graph(code) or is_inside(path, _inductor_cache()):
                return _Role.GRAPH
            if dynamo_frames.is_rewritten(code):
                return _Role.REWRITTEN
            if dynamo_frames.is_wrapper(code):
                return _Role.WRAPPER
        if path.endswith(_TENSOR_FORMATTING_FILE):
            return _Role.FORMATTING
        return _Role.OWN if self._own_code.short_path(path) else _Role.LIBRARY


def _inductor_cache() -> str:
    return os.environ[INDUCTOR_CACHE_VARIABLE]
