"""The first child's checks of a test that runs as it does in pytest.

The test's assertions stand for the output check. What the first call returns is saved, so that a
comparison can set it beside the other side's.
"""

from __future__ import annotations

import concurrent.futures
import inspect
from typing import Any

from ..contract import system
from ..contract.messages import ModelFacts, NewValuesTried, Recording
from ..failures import BadModel, is_out_of_memory
from ..preparation import PreparedCell
from ..state import nested
from ..state.snapshot import save
from ..timing.background_work import BackgroundWork
from ..timing.of_tests import CountedTimer
from ..timing.threads import other_python_threads
from ..timing.timer import Timer
from .cases import collect
from .repeating import CallsState
from .results import Kind, Results
from .trials import Case

_FAULT_S = 4e-6  # about the most that copying a page of the template costs
_ONCE_ONLY, _LEAST_ONCE_ONLY_S = 2.0, 0.002  # how much slower a first call is, if it does more


class OpaqueRecorder:
    """Has the methods of `Recorder`."""

    not_finite, compile_s = None, 0.0

    def __init__(self, cell: PreparedCell, recording: Recording | None) -> None:
        assert cell.test is not None
        self._cell, self._test, self._recording = cell, cell.test, recording
        self._first_s = 0.0

    def before_timing(self) -> ModelFacts:
        if self._cell.workload.counted:
            return ModelFacts()
        test, background, returned = self._test, BackgroundWork(), list[Any]()
        self._state = CallsState(test, self._time_call)
        background.note_busy_threads()
        test.restore()
        faults, started = system.page_faults(), system.own_clock()
        self._cell.device.time(lambda: returned.append(test.call()), 1)
        self._first_s = system.own_clock() - started - _FAULT_S * (system.page_faults() - faults)
        self._save(returned[0])
        unfinished = type(returned[0]).__name__ if _is_unfinished(returned[0]) else None
        has_output = returned.pop() is not None
        self._state.refuse_used_up_input()
        try:
            share = background.share(test.call_once) if other_python_threads() else 0.0
        except BadModel:  # the test may be about how soon the call returns
            share = 1.0
        return ModelFacts(has_output=has_output, work_after_call=share, left_unfinished=unfinished)

    def _time_call(self) -> float:
        queued_s = system.queued_seconds()
        seconds = self._cell.device.time(self._test.call, 1)
        waited_s = system.queued_seconds() - queued_s
        return seconds - waited_s if waited_s < seconds else seconds

    def _save(self, returned: Any) -> None:
        if self._recording is None:
            return
        try:
            results = collect(returned, self._cell.step, self._cell.inputs, whole_gradients=False)
        except Exception as error:  # a test may return anything
            if is_out_of_memory(error):
                raise
            results = Results()
            results.add(Kind.OUTPUT, "output", nested.Opaque(type(returned).__qualname__))
        save(results, Case.BEFORE_TIMING.results_file(self._recording.folder))

    def after_timing(self, timer: Timer) -> None:
        if isinstance(timer, CountedTimer):
            self._save(timer.returned)
            return
        asked = self._test.pedantic
        if asked and not asked.warmup_rounds and asked.rounds <= 2:  # the first call is its time
            calls = asked.rounds * asked.iterations
            if self._first_s / calls > _ONCE_ONLY * timer.call_s + _LEAST_ONCE_ONLY_S:
                raise BadModel("the first call does work that later calls do not")
        self._state.refuse_growth(timer.call_s)

    def try_new_values(self, timer: Timer) -> NewValuesTried:
        return NewValuesTried()


def _is_unfinished(value: Any) -> bool:
    is_lazy = inspect.isgenerator(value) or inspect.isasyncgen(value) or inspect.isawaitable(value)
    return is_lazy or isinstance(value, concurrent.futures.Future)
