"""Makes the machine busy, like a shared CI runner, with processes that copy memory or spin."""

from __future__ import annotations

import contextlib
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Case = TypeVar("Case")
Result = TypeVar("Result")


def neighbours() -> contextlib.AbstractContextManager[None]:
    """Runs three processes that copy memory, for the length of a `with` block."""
    return _running([("churn", seed) for seed in range(3)])


def busy_loops(per_cpu: int = 3) -> contextlib.AbstractContextManager[None]:
    """Runs this many loops that never rest on each CPU, for the length of a `with` block."""
    return _running([("spin", cpu) for cpu in os.sched_getaffinity(0) for _ in range(per_cpu)])


def two_at_a_time(job: Callable[[Case], Result], cases: Iterable[Case]) -> list[Result]:
    """Runs jobs that are meant for a busy machine in pairs, which nearly halves their time."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(job, cases))


@contextlib.contextmanager
def _running(jobs: list[tuple[str, int]]) -> Iterator[None]:
    command = [sys.executable, __file__, str(os.getpid())]
    started = [subprocess.Popen([*command, name, str(number)]) for name, number in jobs]
    try:
        yield
    finally:
        for process in started:
            process.kill()
            process.wait()


def _churn(parent: int, seed: int) -> None:
    """Copies 64 MB repeatedly for 20 to 400 ms, rests for 20 to 400 ms, and starts again."""
    generator = random.Random(seed)
    source, target = bytearray(b"x" * (64 << 20)), bytearray(64 << 20)
    while os.getppid() == parent:
        end = time.monotonic() + generator.uniform(0.02, 0.4)
        while time.monotonic() < end:
            target[:] = source
        time.sleep(generator.uniform(0.02, 0.4))


def _spin(parent: int, cpu: int) -> None:
    os.sched_setaffinity(0, {cpu})
    while os.getppid() == parent:
        sum(range(100_000))


if __name__ == "__main__":
    {"churn": _churn, "spin": _spin}[sys.argv[2]](int(sys.argv[1]), int(sys.argv[3]))
