"""Keeps libraries from starting CUDA in a template, since CUDA does not survive a fork.

Importing dynamo, or transformers together with torchao, asks how many GPUs there are and what they
can do. Asking CUDA starts it, and asking NVML starts a thread. So a short-lived fork asks instead.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import types
from collections.abc import Callable, Iterator
from typing import Any

from ..compilers import cuda_internals, dynamo_internals
from ..contract import system


@contextlib.contextmanager
def without_starting_cuda() -> Iterator[None]:
    """Answers torch.cuda's questions about the GPUs without starting CUDA in this process."""
    if not cuda_internals.is_built() or len(system.thread_ids()) != 1:
        yield
        return
    with contextlib.ExitStack() as stack:

        def ask(question: Callable[[], Any]) -> Any:
            """Answers in a fork if that is still possible, and otherwise in this process."""
            if len(system.thread_ids()) == 1:
                with contextlib.suppress(OSError, ValueError):
                    return _in_a_fork(question, first=stack.close)
            stack.close()
            return question()

        count = functools.cache(lambda: ask(_count_gpus))
        properties = functools.cache(lambda index: ask(lambda: _properties_of(index)))
        stack.callback(dynamo_internals.forget_device_properties)
        stack.enter_context(
            cuda_internals.answering_with(
                count, lambda index: types.SimpleNamespace(**properties(index))
            )
        )
        yield


def _count_gpus() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _properties_of(index: int) -> dict[str, Any]:
    """Returns those properties of a GPU that are numbers or text."""
    import torch

    properties = torch.cuda.get_device_properties(index)
    values = {name: getattr(properties, name) for name in dir(properties) if name[0] != "_"}
    return {name: value for name, value in values.items() if isinstance(value, (int, str))}


def _in_a_fork(question: Callable[[], Any], first: Callable[[], None]) -> Any:
    """Calls `first` and then `question` in a fork. Raises ValueError if no answer comes."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            first()
            os.write(writer, json.dumps(question()).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(pid, 0)
    return json.loads(answer)
