"""Completes a `--resume` that names no target from the command that is saved in the folder.

Otherwise it would plan the default manifest, and drop every saved record as no longer planned.
"""

from __future__ import annotations

import dataclasses
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ..errors import InputError
from ..manifest.overrides import Overrides
from ..processes.machine.launch_context import Launch
from ..results.folder import LATEST
from ..results.run_info import read_info
from .requests import MeasureRequest, Selection, parse_jobs

_Request = TypeVar("_Request", bound=MeasureRequest)
_Holder = TypeVar("_Holder", bound=MeasureRequest | Selection)

# The options whose field has another name, and those whose field is not text.
_FIELDS = {"k": "keep", "x": "drop", "cell": "cells", "self": "against_itself"}
_PARSERS: dict[str, Callable[[str], Any]] = {"jobs": parse_jobs, "launch": Launch, "work_dir": Path}
_NEVER_TAKEN = ("out", "resume", "selection", "typed_command")


def with_saved_target(request: _Request, command: str, notice: Callable[[str], None]) -> _Request:
    """Returns a request to resume, with the saved target and options that it does not give."""
    folder = request.out or LATEST
    if request.selection.targets:
        return request
    if not folder.exists():
        raise InputError(f"--resume: there is no {folder}; name the folder with --out, or a target")
    info = read_info(folder)
    if not info.command:
        raise InputError(f"--resume: {folder} does not say what it ran; name the target")
    if info.command[0] != command:
        raise InputError(f"--resume: {folder} holds the results of `{info.command[0]}`")
    fields = (*dataclasses.fields(request), *dataclasses.fields(Selection))
    switches = {field.name for field in fields if field.default is False}
    targets, options = _split(info.command[1:], switches)
    if info.shard is None:  # a merged folder has the command of its first shard
        options.pop("shard", None)
    notice(f"resuming the saved command: {shlex.join(['benchcell', *info.command])}")
    given, saved = request.selection.overrides, Overrides.from_flags(options)
    selection = dataclasses.replace(
        _filled_in(request.selection, options),
        targets=tuple(targets),
        overrides=Overrides({**saved.words, **given.words}, given.data),
    )
    changes: dict[str, Any] = {"selection": selection, "typed_command": ()}
    return dataclasses.replace(_filled_in(request, options), **changes)


def _split(words: Sequence[str], switches: set[str]) -> tuple[list[str], dict[str, list[str]]]:
    """Returns a command's targets, and the values of each option by the name of its field."""
    targets: list[str] = []
    options, remaining = defaultdict(list), iter(words)
    for word in remaining:
        if word == "--":
            targets += remaining
        elif word.startswith("-"):
            if word.startswith("--"):
                flag, is_attached, value = word[2:].partition("=")
            else:
                flag, is_attached, value = word[1:2], word[2:], word[2:].removeprefix("=")
            name = _FIELDS.get(flag, flag.replace("-", "_"))
            options[name].append(value if is_attached or name in switches else next(remaining, ""))
        else:
            targets.append(word)
    return targets, options


def _filled_in(holder: _Holder, options: dict[str, list[str]]) -> _Holder:
    """Gives each field that is at its default the value of its saved option."""
    changes: dict[str, Any] = {}
    for field in dataclasses.fields(holder):
        values = options.get(field.name)
        if not values or field.name in _NEVER_TAKEN or getattr(holder, field.name) != field.default:
            continue
        if field.default is False:
            changes[field.name] = True
        elif field.default == ():
            changes[field.name] = tuple(values)
        else:
            changes[field.name] = _PARSERS.get(field.name, str)(values[-1])
    return dataclasses.replace(holder, **changes)
