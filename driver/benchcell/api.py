"""benchcell from Python. docs/python.md describes it."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .errors import InputError
from .results.records import Record

StrPath = str | os.PathLike[str]


def run(
    target: StrPath | Sequence[StrPath] = "default",
    *,
    out: StrPath | None = None,
    shape: str | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    fusers: str | Sequence[str] | None = None,
    modes: str | Sequence[str] | None = None,
    dtypes: str | Sequence[str] | None = None,
    devices: str | Sequence[str] | None = None,
    threads: int | str | Sequence[int | str] | None = None,
    dynamic: str | Sequence[str] | None = None,
    timeout: float | str | None = None,
    precision: float | str | None = None,
    budget: float | str | None = None,
    python: StrPath | None = None,
    launch: str | None = None,
    k: str | Sequence[str] | None = None,
    x: str | Sequence[str] | None = None,
    cell: str | Sequence[str] | None = None,
    quick: bool = False,
    resume: bool = False,
    no_skip: bool = False,
    profile: bool = False,
    dump_code: bool = False,
    shard: str | None = None,
    cluster: str | None = None,
) -> list[Record]:
    """Does what `benchcell run` does, and returns a record for each planned cell.

    Each keyword is the option of that name. A cell that fails is a record, not an exception; bad
    input raises ValueError before anything runs. Progress goes to stderr.
    """
    options = {name: value for name, value in locals().items() if name != "target"}
    if sys.platform == "win32":
        raise OSError("Windows cannot freeze processes as benchcell needs; use WSL")
    from .cli.dispatch import parse
    from .cli.sweep import Sweep
    from .reports.console import Console

    if shape is not None and not isinstance(shape, str):
        options["shape"] = json.dumps(shape)
    words = ["run", *map(str, _listed(target))]
    for name, value in options.items():
        flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            words += [flag] * value
        elif value is not None:
            if not _listed(value):
                raise InputError(f"{name} is empty; give it a value, or leave it out")
            words += [f"{flag}={one}" for one in _listed(value)]
    _, args = parse(words)
    console = Console()
    with contextlib.closing(Sweep(args, console)) as sweep:
        try:
            sweep.measure()
        finally:
            console.clear()
        saved = {record.id: record for record in load(sweep.folder.path)}
        return [saved[record.id] for record in sweep.records()]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def load(directory: StrPath) -> list[Record]:
    """The records of a saved run. Raises ValueError if the folder holds none."""
    from .reports.console import Console
    from .results.reading import read_records

    return read_records(Path(directory), Console().notice)
