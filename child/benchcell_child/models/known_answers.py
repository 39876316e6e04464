"""Models and fusers whose time, memory or verdict is known, for `benchcell doctor --self-test`.

The self-test loads this file as it would a user's, so it imports nothing from benchcell.
"""

from __future__ import annotations

import os
import threading
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

Function = Callable[..., Any]
Built = tuple[Function, Any]

_CALIBRATION_CYCLES, _CALIBRATIONS = 20_000_000, 20


def known_length(seconds: float, device: torch.device) -> Built:
    """Keeps the device busy for this long."""
    if device.type == "cpu":

        def spin(x: torch.Tensor) -> torch.Tensor:
            end = time.thread_time() + seconds
            while time.thread_time() < end:
                pass
            return x

        return spin, torch.ones(1)
    cycles = _gpu_cycles_in(seconds, device)

    def spin_on_the_gpu(x: torch.Tensor) -> torch.Tensor:
        torch.cuda._sleep(cycles)
        return x

    return spin_on_the_gpu, torch.ones(1, device=device)


def _gpu_cycles_in(seconds: float, device: torch.device) -> int:
    """Measures the GPU's clock with CUDA events, which benchcell's own timer does not use."""
    if device.type != "cuda":
        raise unittest.SkipTest(f"torch has no kernel of known length for {device.type}")
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in range(_CALIBRATIONS):  # only the last counts; the others bring the clock up
        start.record()
        torch.cuda._sleep(_CALIBRATION_CYCLES)
        end.record()
    end.synchronize()
    return int(_CALIBRATION_CYCLES * seconds * 1000 / start.elapsed_time(end))


def on_a_side_stream(seconds: float, device: torch.device) -> Built:
    """Does the work of `known_length` on a stream that its output does not wait for."""
    spin, x = known_length(seconds, device)
    stream = torch.cuda.Stream()

    def forward(x: torch.Tensor) -> Any:
        with torch.cuda.stream(stream):
            return spin(x)

    return forward, x


def on_a_side_thread(model: Function, inputs: Any) -> Function:
    """A fuser that leaves the work to a thread, and returns at once."""
    pool = ThreadPoolExecutor(1)
    pending: list[Any] = []

    def forward(x: torch.Tensor) -> torch.Tensor:
        pending[:] = [work for work in pending if not work.done()]
        if len(pending) < 16:  # or the queue would grow for as long as it is timed
            pending.append(pool.submit(model, x))
        return x

    return forward


def products(size: int, repeats: int) -> Built:
    """Computes one matrix product several times."""

    def forward(x: torch.Tensor, repeats: int = repeats) -> torch.Tensor:
        for _ in range(repeats - 1):
            x @ x
        return x @ x

    return forward, torch.randn(size, size)


def repeated(model: Function, inputs: Any, repeats: int) -> Function:
    """A fuser for `products` that repeats the product this many times."""
    return lambda x: model(x, repeats)


def two_percent_off(model: Function, inputs: Any) -> Function:
    return lambda x: model(x) * 1.02


def allocates(size_bytes: int) -> Built:
    """Fills a temporary tensor of this size."""
    return lambda x: x.new_ones(size_bytes // 4)[:1] + x, torch.ones(1)


def listens(path: str, seconds: float, penalty_s: float) -> Built:
    """Sleeps for `seconds`, and for `penalty_s` more if a file has grown meanwhile."""
    file = os.open(path, os.O_RDONLY | os.O_CREAT)

    def forward(x: torch.Tensor) -> torch.Tensor:
        size = os.fstat(file).st_size
        time.sleep(seconds)
        if os.fstat(file).st_size != size:
            time.sleep(penalty_s)
        return x

    return forward, torch.ones(1)


def keeps_writing(model: Function, inputs: Any, path: str) -> Function:
    """A fuser for `listens`. It starts a thread that makes the file grow whenever it can run."""

    def write() -> None:
        with open(path, "ab", buffering=0) as file:
            while file.write(b"."):
                end = time.thread_time() + 0.0001  # so that it is clearly busy before any call
                while time.thread_time() < end:
                    pass
                time.sleep(0.0002)

    threading.Thread(target=write, daemon=True).start()
    return model
