"""The private names of torch.cuda.

They hold for torch 2.0 to 2.14. Importing this file does not import torch.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .names import lookup

_MISSING = object()


def is_built() -> bool:
    """Returns whether this torch was built for CUDA or ROCm."""
    return hasattr(lookup("torch:_C"), "_cuda_getDeviceCount")


@contextlib.contextmanager
def answering_with(count: Callable[[], int], properties: Callable[[int], Any]) -> Iterator[None]:
    """Makes torch.cuda use these functions for the number of GPUs and for their properties.

    The public functions stay as they are, because dynamo recognises them by identity. Anything
    that needs more than those answers, such as making a tensor, still starts CUDA.
    """
    cuda, bindings = lookup("torch.cuda"), lookup("torch:_C")
    start_cuda, current_device = cuda._lazy_init, bindings._cuda_getDevice
    questions = (cuda.get_device_properties.__code__, cuda.current_device.__code__)

    def start_unless_only_asked() -> None:
        if sys._getframe(1).f_code not in questions:
            start_cuda()

    def device_in_use() -> int:
        return int(current_device()) if cuda.is_initialized() else 0

    replacements: list[tuple[Any, str, Any]] = [
        (bindings, "_cuda_getDeviceCount", count),
        (bindings, "_cuda_getDevice", device_in_use),
        (cuda, "_device_count_nvml", lambda: -1),  # -1 means "ask CUDA"
        (cuda, "_device_count_amdsmi", lambda: -1),
        (cuda, "_get_device_properties", properties),
        (cuda, "_lazy_init", start_unless_only_asked),
    ]
    with contextlib.ExitStack() as stack:
        for replacement in replacements:
            stack.enter_context(_replaced(*replacement))
        yield


@contextlib.contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Sets an attribute for the length of the block, unless the block sets it again."""
    original = getattr(owner, name, _MISSING)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if getattr(owner, name) is value:
            if original is _MISSING:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
