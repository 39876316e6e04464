"""Names accelerators so that they can be locked, and finds those that can stand for each other."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
_DRIVER_FOLDER, _DEVICE_FILE = Path("/proc/driver/nvidia/gpus"), "/dev/nvidia"
_QUERY_TIMEOUT_S = 20.0


def physical_name(device: str, variables: Mapping[str, str] = os.environ) -> str:
    """Returns a CUDA device's UUID, or its kind and number if the UUID is not known.

    A number is not enough: under Slurm or in a container, every job calls its own GPU number 0.
    """
    kind, _, index = device.partition(":")
    number = int(index or 0)
    if kind != "cuda":
        return f"{kind}-{number}"
    visible = variables.get(VISIBLE_GPUS, "").split(",")
    entry = (visible[number].strip() if number < len(visible) else "") or str(number)
    for position, uuid in enumerate(_uuids()):
        if entry == str(position) or uuid.startswith(entry):  # CUDA accepts the start of a UUID
            return f"cuda-{uuid}"
    return f"cuda-{entry}"


def device_file(name: str) -> str | None:
    """Returns the file in /dev of the GPU with this physical name, if the driver says which."""
    for about in _DRIVER_FOLDER.glob("*/information"):
        with contextlib.suppress(OSError):
            facts = dict(re.findall(r"^([^:\n]+):\s*(\S+)", about.read_text(), re.MULTILINE))
            if name == f"cuda-{facts.get('GPU UUID')}" and "Device Minor" in facts:
                return f"{_DEVICE_FILE}{facts['Device Minor']}"
    return None


def alike_gpus() -> list[str]:
    """Returns a value of CUDA_VISIBLE_DEVICES for each visible GPU, in the order of their numbers.

    It returns none unless all of the machine's GPUs are of one model, and none is split by MIG.
    """
    rows = _query("uuid,name,mig.mode.current")
    if len({tuple(row[1:]) for row in rows}) != 1 or rows[0][-1] == "Enabled":
        return []
    numbers = [str(number) for number in range(len(rows))]
    if VISIBLE_GPUS not in os.environ:
        return numbers

    def exists(entry: str) -> bool:
        is_uuid = entry.startswith("GPU-") and any(row[0].startswith(entry) for row in rows)
        return is_uuid or entry in numbers

    # CUDA ignores the first entry that names no GPU, and all that follow it.
    return list(itertools.takewhile(exists, map(str.strip, os.environ[VISIBLE_GPUS].split(","))))


@functools.cache
def _uuids() -> list[str]:
    """Returns the UUIDs of the NVIDIA GPUs that this process can reach, in the order of the bus."""
    return [uuid for uuid, *_ in _query("uuid")]


def _query(fields: str) -> list[list[str]]:
    """Returns a row of nvidia-smi's fields for each GPU, or none if it does not answer."""
    words = ("nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader")
    try:
        answer = subprocess.run(
            words, capture_output=True, text=True, check=True, timeout=_QUERY_TIMEOUT_S
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.split(", ") for line in answer.stdout.splitlines()]
