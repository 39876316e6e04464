"""Finds the operators that each line calls, with torch's profiler."""

from __future__ import annotations

import bisect
import collections
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean, median
from typing import Any, Optional

import torch

from ..compilers import dynamo_frames
from ..contract.profiles import OperatorUse
from .line_tracer import OUTSIDE, LineTracer

_MARK, _NEW_CALL, _NOWHERE = "benchcell place ", -1, -2
_BACKWARD = "autograd::engine::evaluate_function: "
# A line that has called no operator in this many visits gets no more marks. They would swamp the
# profile of a long Python loop.
_VISITS_WITHOUT_OPERATORS = 64
_FUNCTION_SCOPE = 0  # an operator or a fused kernel, and not a label or a TorchScript function
_MOST_SHAPES = 4
_USUAL_TYPES = ("float", "Scalar", "ScalarList", "TensorList", "")

# The seconds of each call of an operator, by its place, name, shapes and forward pass's place.
_Call = dict[tuple[int, str, str, Optional[int]], list[float]]


def new_profile(on_accelerator: bool) -> Any:
    """Returns torch's profiler. Its newer interface sees kernels, but takes seconds to start."""
    module: Any = torch.profiler if on_accelerator else torch.autograd.profiler
    return module.profile(record_shapes=True)


def events_of(profile: Any) -> Any:
    return (
        profile.events() if isinstance(profile, torch.profiler.profile) else profile.function_events
    )


class OperatorFinder:
    """Leaves a mark in the profile whenever the tracer moves to another place."""

    def __init__(self, tracer: LineTracer, on_accelerator: bool) -> None:
        self._tracer, self._on_accelerator = tracer, on_accelerator
        self._visits: collections.Counter[int | None] = collections.Counter()
        self._with_operators: set[int] = set()
        self._marked = _NOWHERE
        self._place_times: list[Sequence[float]] = []  # in each call under the profiler

    def find(
        self, sample: Callable[[Any], object], samples: int, as_mean: bool
    ) -> tuple[OperatorUse, ...]:
        """Returns the operators of a call. `sample` makes calls through the clock that it gets."""
        self._with_operators = {key[0] for call in self._profile(sample, 1) for key in call}
        calls, places = self._profile(sample, samples), self._tracer.places

        def per_call(values: Iterable[float]) -> float:
            present = [value for value in values if value]
            return (fmean if as_mean else median)(present or [0.0]) * len(present) / len(calls)

        uses = []
        for key in dict.fromkeys(key for call in calls for key in call):
            place, name, shapes, forward = key
            count = fmean(len(call.get(key, ())) for call in calls)
            seconds = per_call(sum(call.get(key, ())) for call in calls)
            whole_s = per_call(times[place] for times in self._place_times if place < len(times))
            share = seconds / whole_s if whole_s else 0.0
            origin = None if forward is None else places[forward]
            uses.append(OperatorUse(places[place], name, shapes, count, share, origin, seconds))
        return tuple(uses)

    def _profile(self, sample: Callable[[Any], object], samples: int) -> list[_Call]:
        """Returns the operators of each call of the model."""
        self._place_times = []

        def clock(call: Callable[[], Any], calls: int) -> float:
            for _ in range(calls):
                self._mark(_NEW_CALL)
                self._mark(OUTSIDE)
                self._tracer.time(call, 1)
                self._mark(_NOWHERE)  # restoring the inputs is no part of a call
                self._place_times.append(self._tracer.take()[0])
            return 0.0

        self._tracer.on_move = self._move_to
        with new_profile(self._on_accelerator) as profile:
            for _ in range(samples):
                sample(clock)
        self._tracer.on_move = None
        return _by_call([event for event in events_of(profile) if event.device_type.name == "CPU"])

    def _move_to(self, place: int | None) -> None:
        self._visits[place] += 1
        is_quiet = self._visits[place] > _VISITS_WITHOUT_OPERATORS
        if place is None or (is_quiet and place not in self._with_operators):
            place = _NOWHERE
        self._mark(place)

    def _mark(self, place: int) -> None:
        if place != self._marked:
            self._marked = place
            with torch.autograd.profiler.record_function(f"{_MARK}{place}"):
                pass


def _by_call(events: Sequence[Any]) -> list[_Call]:
    """Gives each outermost operator to the place of the last mark before it."""
    marks = sorted(
        (event.time_range.start, int(event.name.removeprefix(_MARK)))
        for event in events
        if event.name.startswith(_MARK)
    )
    starts = [start for start, _ in marks]
    call_starts = [start for start, place in marks if place == _NEW_CALL]
    calls: list[_Call] = [{} for _ in call_starts]
    roots = [event for event in events if event.cpu_parent is None]
    forward_places: dict[int, int] = {}  # by autograd's sequence number
    for event in sorted(_operators(roots, starts), key=lambda event: event.time_range.start):
        start = event.time_range.start
        place = marks[bisect.bisect(starts, start) - 1][1]
        if place < 0:
            continue
        name, forward = event.name.removeprefix(_BACKWARD), None
        if event.name.startswith(_BACKWARD):
            forward = forward_places.get(event.sequence_nr)
        else:
            forward_places.update((inner.sequence_nr, place) for inner in _within(event))
            forward_places.pop(-1, None)
        call = calls[bisect.bisect(call_starts, start) - 1]
        call.setdefault((place, name, _shapes(event), forward), []).append(_seconds(event))
    return calls


def _operators(events: Sequence[Any], mark_starts: Sequence[float]) -> Iterator[Any]:
    """Yields the outermost operators, but looks inside one that runs the project's own code."""
    for event in events:
        span = event.time_range
        holds_mark = bisect.bisect(mark_starts, span.start) < bisect.bisect_left(
            mark_starts, span.end
        )
        is_label = event.scope != _FUNCTION_SCOPE or " " in event.name.removeprefix(_BACKWARD)
        if (event.name == dynamo_frames.GUARD_EVENT or not is_label) and not holds_mark:
            yield event
        else:
            yield from _operators(event.cpu_children, mark_starts)


def _within(event: Any) -> Iterator[Any]:
    yield event
    for child in event.cpu_children:
        yield from _within(child)


def _shapes(event: Any) -> str:
    """Describes an operator's tensors, as in `8x64, 64x64 double`."""
    if event.name.startswith(_BACKWARD) and event.cpu_children:
        event = event.cpu_children[0]
    shapes = event.input_shapes or ()
    types = getattr(event, "input_dtypes", None) or [""] * len(shapes)  # not in older versions
    texts = [
        "x".join(map(str, shape)) + ("" if kind in _USUAL_TYPES else f" {kind.split(':')[-1]}")
        for shape, kind in zip(shapes, types)
        if shape and isinstance(shape[0], int)
    ]
    return ", ".join(texts[:_MOST_SHAPES])


def _seconds(event: Any) -> float:
    """Returns the time that an operator took on the host, or its kernels' if that is longer."""
    kernels_us = sum(kernel.duration for inner in _within(event) for kernel in inner.kernels)
    return float(max(event.cpu_time_total, kernels_us) / 1e6)
