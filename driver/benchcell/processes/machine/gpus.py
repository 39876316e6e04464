"""Names an accelerator in the same way for every process on a machine, so that it can be locked."""

from __future__ import annotations

import functools
import os
import subprocess
from collections.abc import Mapping

_QUERY = ("nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader")
_QUERY_TIMEOUT_S = 20.0


def physical_name(device: str, variables: Mapping[str, str] = os.environ) -> str:
    """Returns a CUDA device's UUID, or its kind and number if the UUID is not known.

    A number is not enough: under Slurm or in a container, every job calls its own GPU number 0.
    """
    kind, _, index = device.partition(":")
    number = int(index or 0)
    if kind != "cuda":
        return f"{kind}-{number}"
    visible = variables.get("CUDA_VISIBLE_DEVICES", "").split(",")
    entry = (visible[number].strip() if number < len(visible) else "") or str(number)
    for position, uuid in enumerate(_uuids()):
        if entry == str(position) or uuid.startswith(entry):  # CUDA accepts the start of a UUID
            return f"cuda-{uuid}"
    return f"cuda-{entry}"


@functools.cache
def _uuids() -> list[str]:
    """Returns the UUIDs of the NVIDIA GPUs that this process can reach, in the order of the bus."""
    try:
        answer = subprocess.run(
            _QUERY, capture_output=True, text=True, check=True, timeout=_QUERY_TIMEOUT_S
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return answer.stdout.split()
