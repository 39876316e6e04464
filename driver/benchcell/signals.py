"""Turns a request to stop into an exception, at a moment when stopping damages nothing."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType

from .errors import Interrupted


@contextlib.contextmanager
def _handled(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    before = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                before[number] = signal.signal(number, handler)
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)


def raising() -> contextlib.AbstractContextManager[None]:
    def stop(number: int, frame: FrameType | None) -> None:
        raise Interrupted(number)

    return _handled(stop)


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    held: list[int] = []
    try:
        with _handled(lambda number, frame: held.append(number)):
            yield
    finally:
        if held:
            signal.raise_signal(held[0])
