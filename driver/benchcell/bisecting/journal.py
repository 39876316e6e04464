"""Reads and writes bisect.json. Each step is saved as it is taken, so that a bisect can resume."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ..errors import InputError
from ..results.folder import BISECT, Folder
from ..results.records import FORMAT
from .search import Finding, Question, Reading


class Task(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that the steps depend on. A bisect resumes only if none of it has changed."""

    good: str
    bad: str
    regression: str = msgspec.field(name="for")
    manifest_digests: list[str | None] = msgspec.field(name="manifest")  # None for a model target
    model_digests: list[str] = msgspec.field(name="model file")
    shapes: list[list[dict[str, Any]]] = msgspec.field(name="list of shapes")  # by benchmark
    options: dict[str, Any]


@dataclass(frozen=True)
class _Step(Question):
    """A question and its answer."""

    readings: dict[str, Reading]  # by cell id
    untestable: str | None = None  # why there are no readings

    @property
    def question(self) -> Question:
        return Question(self.purpose, self.base, self.head, self.cells, self.threshold)


class _Contents(Task, frozen=True, kw_only=True):
    """The whole of bisect.json."""

    format: int = FORMAT
    finished: bool = False
    culprits: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    steps: tuple[_Step, ...]


class Journal:
    """The steps of one bisect. It starts with those that the folder already holds."""

    def __init__(self, folder: Folder, task: Task) -> None:
        self._folder = folder
        path = folder.path / BISECT
        steps = _read_steps(path, task) if path.exists() else ()
        self._contents = _Contents(**msgspec.structs.asdict(task), steps=steps)
        self._update()

    def recall(self, question: Question) -> dict[str, Reading] | None:
        """Returns the saved answer to a question, or None if it has not been asked before."""
        for step in self._contents.steps:
            if step.question == question:
                return step.readings
        return None

    def add(
        self, question: Question, readings: dict[str, Reading], why_untestable: str | None
    ) -> None:
        """Saves the answer to a question."""
        step = _Step(**vars(question), readings=readings, untestable=why_untestable)
        self._update(steps=(*self._contents.steps, step))

    def finish(self, findings: Sequence[Finding]) -> None:
        """Saves what the search found, and marks the bisect as finished."""
        culprits = [finding.suspects[0] for finding in findings if finding.doubt is None]
        unique_culprits = tuple(dict.fromkeys(culprits))
        self._update(finished=True, culprits=unique_culprits, findings=tuple(findings))

    def _update(self, **changes: Any) -> None:
        self._contents = msgspec.structs.replace(self._contents, **changes)
        self._folder.write_json(BISECT, msgspec.to_builtins(self._contents))


def _read_steps(path: Path, task: Task) -> tuple[_Step, ...]:
    """Returns the saved steps. Raises if they were taken for another task."""
    try:
        saved = msgspec.convert(json.loads(path.read_text()), _Contents)
    except (ValueError, msgspec.ValidationError):
        raise InputError(f"{path} is not a bisect's record; use another --out") from None
    saved_values = _as_json_values(saved)
    for key, value in _as_json_values(task).items():
        if saved_values[key] != value:
            raise InputError(
                f"--resume: {path} belongs to a bisect with another {key!r}; "
                "repeat that bisect's command, or start again in another --out"
            )
    return saved.steps


def _as_json_values(task: Task) -> Any:
    """Returns the fields as they would be read back from a file, where a tuple becomes a list."""
    return json.loads(json.dumps(msgspec.to_builtins(task)))
