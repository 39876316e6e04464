"""What CUDA and ROCm devices add to other accelerators: CUDA graphs, TF32 and compute modes."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from time import perf_counter
from typing import Any

import torch

from ..contract.messages import DeviceReport
from .accelerator import Accelerator
from .nvml import GpuWatch

_ATTRIBUTE_COMPUTE_MODE = 20  # CU_DEVICE_ATTRIBUTE_COMPUTE_MODE; mode 0 allows sharing
_DEFAULT_POOL = (0, 0)
_READING_EVERY_S = 0.02  # NVML updates its values no more often
_FIRST_WITH_TF32 = (8, 0)  # the compute capability of Ampere
_USE_CUDNN = (torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d, torch.nn.RNNBase)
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

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._watch = GpuWatch(self._uuid())
        self._next_reading_at = 0.0
        self._retries_before = self._scratch_bytes = 0
        self._with_backward = self._has_hidden_pools = False
        if not self._lists_segments():
            self._watch_for_graphs()

    def _watch_for_graphs(self) -> None:
        """Notes if a CUDA graph is recorded, since this allocator does not report its pool."""
        graph_class: Any = self.module.CUDAGraph
        begin = graph_class.capture_begin

        def note_and_begin(*args: Any, **kwargs: Any) -> Any:
            self._has_hidden_pools = True
            return begin(*args, **kwargs)

        graph_class.capture_begin = note_and_begin

    def shareable(self) -> bool:
        try:
            driver = ctypes.CDLL("libcuda.so.1")
        except OSError:
            return True
        mode, index = ctypes.c_int(0), self.module.current_device()
        driver.cuDeviceGetAttribute(ctypes.byref(mode), _ATTRIBUTE_COMPUTE_MODE, index)
        return mode.value == 0

    def _uuid(self) -> str | None:
        """Returns the GPU's UUID as NVML writes it, or None in a torch that does not give it."""
        uuid = getattr(self._properties(), "uuid", None)
        return f"GPU-{uuid}" if uuid else None

    def _allocation_retries(self) -> int:
        return int(self.module.memory_stats().get("num_alloc_retries", 0))

    def load_libraries(self, modules: Iterable[torch.nn.Module]) -> None:
        square = torch.ones(8, 8, device=self.torch_device)
        parts = (part for module in modules for part in module.modules())
        with contextlib.suppress(RuntimeError):  # the model may not need the library that fails
            if any(isinstance(part, _USE_CUDNN) for part in parts):
                torch.conv2d(square[None, None], square[None, None])
        self.synchronize()

    def reserve_scratch(self, with_backward: bool) -> None:
        before = self.module.memory_allocated()
        self._with_backward |= with_backward
        self._multiply()
        self._scratch_bytes += self.module.memory_allocated() - before

    def _multiply(self) -> None:
        """Makes torch take cuBLAS's workspace. A backward pass has its own thread, and another."""
        with contextlib.suppress(RuntimeError), torch.inference_mode(False), torch.enable_grad():
            square = torch.ones(8, 8, device=self.torch_device, requires_grad=self._with_backward)
            product = torch.addmm(square[0], square, square @ square)
            if self._with_backward:
                product.sum().backward()

    def reset_peak_memory(self) -> None:
        if self._scratch_bytes:  # recording a CUDA graph frees the workspaces
            self._multiply()
        super().reset_peak_memory()

    def start_watching(self) -> None:
        self._watch.connect()
        self._retries_before = self._allocation_retries()

    def after_steady_load(self) -> None:
        self._watch.read_under_load()

    def after_turn(self) -> None:
        if perf_counter() >= self._next_reading_at:
            self._watch.read()
            self._next_reading_at = perf_counter() + _READING_EVERY_S

    def report(self) -> DeviceReport:
        retries = self._allocation_retries() - self._retries_before
        return dataclasses.replace(self._watch.report(), allocation_retries=retries)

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
        """Returns the allocator's peak, plus what the private pools of CUDA graphs hold."""
        if self._has_hidden_pools:
            return None
        peak = int(self.module.max_memory_allocated()) + self._held_by_graphs()
        return peak - self._flush_bytes - self._scratch_bytes

    def _lists_segments(self) -> bool:
        """Whether it is torch's own allocator, and not `cudaMallocAsync` or a user's."""
        return self._call_if_present("get_allocator_backend") in (None, "native")

    def _held_by_graphs(self) -> int:
        """Returns the bytes that the allocator counts as free, although replays use them."""
        if not self._lists_segments():
            return 0
        return sum(
            segment["total_size"] - segment["allocated_size"]
            for segment in self.module.memory_snapshot()
            if tuple(segment.get("segment_pool_id", _DEFAULT_POOL)) != _DEFAULT_POOL
        )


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
