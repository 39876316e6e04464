"""What CUDA and ROCm devices add to other accelerators: CUDA graphs, TF32 and compute modes."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .accelerator import Accelerator

_ATTRIBUTE_COMPUTE_MODE = 20  # CU_DEVICE_ATTRIBUTE_COMPUTE_MODE; mode 0 allows sharing
_DEFAULT_POOL = (0, 0)
_FIRST_WITH_TF32 = (8, 0)  # the compute capability of Ampere
# The operators that each TF32 flag applies to, by their names in torch's profiler.
_TF32_OPERATORS = {
    "matmul": {
        "aten::mm", "aten::addmm", "aten::addmm_", "aten::_addmm_activation",
        "aten::bmm", "aten::baddbmm", "aten::baddbmm_", "aten::addbmm", "aten::addbmm_",
    },
    "cudnn": {"aten::_convolution", "aten::convolution_backward", "aten::_cudnn_rnn"},
}  # fmt: skip


class Cuda(Accelerator):
    """An NVIDIA or AMD GPU.

    It is timed by the wall clock, between two waits for the whole device. A CUDA event belongs to
    one stream, and would miss the work that a model puts on another.
    """

    def shareable(self) -> bool:
        try:
            driver = ctypes.CDLL("libcuda.so.1")
        except OSError:
            return True
        mode, index = ctypes.c_int(0), self.module.current_device()
        driver.cuDeviceGetAttribute(ctypes.byref(mode), _ATTRIBUTE_COMPUTE_MODE, index)
        return mode.value == 0

    def evidence(self) -> dict[str, Any]:
        return {"allow_tf32": self._tf32_flags()}

    def _tf32_flags(self) -> dict[str, bool]:
        """Returns whether float32 matrix products, and cuDNN's operators, may round to TF32."""
        if self.module.get_device_capability() < _FIRST_WITH_TF32:
            return dict.fromkeys(_TF32_OPERATORS, False)
        matmul: Any = torch.backends.cuda.matmul
        cudnn: Any = torch.backends.cudnn
        if hasattr(cudnn, "conv"):  # from torch 2.9, reading `allow_tf32` may raise
            return {
                "matmul": matmul.fp32_precision == "tf32",
                "cudnn": "tf32" in (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision),
            }
        return {"matmul": matmul.allow_tf32, "cudnn": cudnn.allow_tf32}

    @contextlib.contextmanager
    def watch_for_tf32(self) -> Iterator[Callable[[], bool]]:
        # Unlike a dispatch mode, the profiler does not change how a model runs.
        profile = torch.autograd.profiler.profile()

        def may_have_used_tf32() -> bool:
            ran = {event.name for event in profile.function_events}
            flags = self._tf32_flags()
            return any(flags[flag] and ran & names for flag, names in _TF32_OPERATORS.items())

        with profile:
            yield may_have_used_tf32

    def peak_memory(self) -> int | None:
        """Returns the allocator's peak, plus what the private pools of CUDA graphs hold.

        Replaying a graph allocates nothing, so the allocator counts its activations as free.
        """
        held_by_graphs = sum(
            segment["total_size"] - segment["allocated_size"]
            for segment in self.module.memory_snapshot()
            if tuple(segment.get("segment_pool_id", _DEFAULT_POOL)) != _DEFAULT_POOL
        )
        return int(self.module.max_memory_allocated() + held_by_graphs)


def count_graph_replays(call: Callable[[], object]) -> int:
    """Makes one call, and returns how many CUDA graphs it replayed."""
    graph_class: Any = torch.cuda.CUDAGraph
    replay, replays = graph_class.replay, 0

    def counted_replay(graph: Any) -> None:
        nonlocal replays
        replays += 1
        replay(graph)

    graph_class.replay = counted_replay
    try:
        call()
    finally:
        graph_class.replay = replay
    return replays
