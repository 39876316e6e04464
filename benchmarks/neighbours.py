"""Makes the machine busy, like a shared CI runner, with three processes that copy memory."""

from __future__ import annotations

import contextlib
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator


@contextlib.contextmanager
def neighbours() -> Iterator[None]:
    """Runs the three processes for the length of a `with` block."""
    command = [sys.executable, __file__, str(os.getpid())]
    started = [subprocess.Popen([*command, str(seed)]) for seed in range(3)]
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


if __name__ == "__main__":
    _churn(int(sys.argv[1]), int(sys.argv[2]))
