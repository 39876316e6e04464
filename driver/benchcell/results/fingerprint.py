"""A hash of all that a record depends on, in three parts so that a change can be named."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Mapping

from benchcell_child.contract.catalogue import split_file_reference
from benchcell_child.contract.channel import Message
from benchcell_child.contract.paths import file_digest

from .. import __version__
from ..cells import Member, Stopping
from ..machine.environment import torch_variables

_PARTS = ("the settings", "the model's source", "a library, torch or Python")


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def fingerprint(
    member: Member,
    baseline: Member,
    stopping: Stopping,
    build: Message | None,
    sources: Mapping[str, str],
) -> str:
    # A child that was skipped has reported no files.
    named = map(split_file_reference, (member.cell.workload.model, member.cell.fuser.use))
    paths = [*(path for path, _ in filter(None, named)), *member.cell.workload.files.values()]
    sources = {**{path: file_digest(path) for path in paths}, **sources}
    settings = [dataclasses.asdict(member), dataclasses.asdict(stopping), baseline.cell.id]
    # How long a cell may take does not change what a finished one measured.
    settings[0]["cell"].update(timeout_s=None, memory_limit_bytes=None)  # type: ignore[index]
    return "-".join(map(_hash, ([*settings, torch_variables(), __version__], sources, build)))


def what_changed(old: str | None, new: str) -> str | None:
    changed = [part for part, a, b in zip(_PARTS, (old or "").split("-"), new.split("-")) if a != b]
    return " and ".join(changed) + " changed" if changed else None
