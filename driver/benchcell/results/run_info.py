"""The contents of run.json."""

from __future__ import annotations

import dataclasses
import datetime
import subprocess
from collections.abc import Sequence
from typing import Any

from .. import __version__
from ..machine import description
from ..machine.environment import is_recordable, torch_variables
from ..manifest.benchmarks import Benchmark
from .records import FORMAT


def _git_commit() -> str | None:
    try:
        done = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True)
    except OSError:
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def _resolved(benchmark: Benchmark) -> dict[str, Any]:
    data = dataclasses.asdict(benchmark)
    data["skip_lists"] = [skip_list.name for skip_list in benchmark.skip_lists]
    del data["model"]["entry"]
    for holder in (data, *data["variants"]):
        env = dict(holder["env"])
        holder["env"] = {k: v if is_recordable(k) else "(not recorded)" for k, v in env.items()}
    return data


def describe_run(command: Sequence[str], benchmarks: Sequence[Benchmark] = ()) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "benchcell": __version__,
        "started": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        "command": list(command),
        "git_commit": _git_commit(),
        "machine": description.hardware(),
        "environment": torch_variables(),
        "benchmarks": [_resolved(benchmark) for benchmark in benchmarks],
    }
