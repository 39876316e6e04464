"""bisect.json: every step as it is taken, so that an interrupted bisect can go on."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

from ..errors import InputError
from ..results.comparisons import Verdict
from ..results.folder import BISECT, Folder
from ..results.records import FORMAT
from .search import Finding, Question, Reading


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(dataclasses.asdict(value)))


class Journal:
    def __init__(self, folder: Folder, task: dict[str, Any]) -> None:
        """`task` holds all that the steps depend on."""
        self._folder = folder
        self._data = {"format": FORMAT, **task, "finished": False, "culprits": [], "findings": []}
        self._steps: list[dict[str, Any]] = []
        path = folder.path / BISECT
        if path.exists():
            try:
                saved = json.loads(path.read_text())
                self._steps = list(saved["steps"])
            except (ValueError, KeyError, TypeError):
                raise InputError(f"{path} is not a bisect's record; use another --out") from None
            if changed := [key for key in task if saved.get(key) != task[key]]:
                raise InputError(
                    f"--resume: {path} is of a bisect with another {changed[0]!r}; "
                    "repeat its command, or start again in another --out"
                )
        self._save()

    def _save(self) -> None:
        self._folder.write_json(BISECT, {**self._data, "steps": self._steps})

    def recall(self, question: Question) -> dict[str, Reading] | None:
        for step in self._steps:
            if _plain(question).items() <= step.items():
                return {
                    cell: Reading(**{**found, "verdict": Verdict(found["verdict"])})
                    for cell, found in step["readings"].items()
                }
        return None

    def add(self, question: Question, readings: dict[str, Reading], problem: str | None) -> None:
        plain = {cell: _plain(reading) for cell, reading in readings.items()}
        self._steps.append({**_plain(question), "readings": plain, "untestable": problem})
        self._save()

    def finish(self, findings: Sequence[Finding]) -> None:
        culprits = dict.fromkeys(finding.suspects[0] for finding in findings if not finding.doubt)
        self._data.update(finished=True, culprits=[*culprits], findings=[*map(_plain, findings)])
        self._save()
