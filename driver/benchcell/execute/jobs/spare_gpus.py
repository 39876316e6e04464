"""Finds the GPUs to which a group on plain `cuda` can be moved without changing its times."""

from __future__ import annotations

import itertools
import os
import subprocess

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
_QUERY = ("nvidia-smi", "--query-gpu=uuid,name,mig.mode.current", "--format=csv,noheader")
_QUERY_TIMEOUT_S = 20.0


def alike_gpus() -> list[str]:
    """Returns a value of CUDA_VISIBLE_DEVICES for each visible GPU, in the order of their numbers.

    It returns none unless all of the machine's GPUs are of one model, and none is split by MIG.
    """
    try:
        answer = subprocess.run(
            _QUERY, capture_output=True, text=True, check=True, timeout=_QUERY_TIMEOUT_S
        )
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [line.split(", ") for line in answer.stdout.splitlines()]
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
