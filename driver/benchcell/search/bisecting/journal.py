"""Writes bisect.json. Each step is saved as it is taken, so that a bisect can resume."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from ...errors import InputError
from ...masking import masked_data
from ...results.bisects import Bisect, Finding, Step, Version, read_bisect
from ...results.causes import Cause
from ...results.file_versions import current_digest
from ...results.folder import BISECT, DROPPED, Folder
from ...results.records import to_line
from ...version import __version__, code_digest
from .history import History
from .questions import Question

MOST_SUSPECTS_SHOWN = 40


class Task(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that the steps depend on. A bisect resumes only if none of it has changed."""

    good: str
    bad: str
    regression: str = msgspec.field(name="for")
    manifest_digests: list[str | None] = msgspec.field(name="manifest")  # None for a model target
    model_digests: list[str] = msgspec.field(name="model file")
    shapes: list[list[dict[str, Any]]] = msgspec.field(name="list of shapes")  # by benchmark
    options: dict[str, Any]


class Journal:
    """The record of one bisect. It starts with the steps that the folder already holds."""

    def __init__(
        self, folder: Folder, task: Task, history: History, notice: Callable[[str], None]
    ) -> None:
        self._folder, self._history = folder, history
        # As it would be read back from a file, where a tuple becomes a list.
        self._task = json.loads(json.dumps(msgspec.to_builtins(task)))
        self._positions = {name: i for i, name in enumerate(history.in_order(task.good, task.bad))}
        self.record = Bisect(
            folder=folder.path,
            good=task.good,
            bad=task.bad,
            for_=task.regression,
            options=self._task["options"],
            steps=(),
        )
        self._files: dict[str, str] = {}  # the digest of each file that no commit stands for
        if (folder.path / BISECT).exists():
            saved, data = read_bisect(folder.path)
            reason = self._reason_to_start_again(data)
            if reason is None:
                self._files = data["files"]
                self.record = replace(
                    self.record, steps=saved.steps, torch=saved.torch, causes=saved.causes
                )
                return
            folder.set_aside([to_line(data)])
            notice(f"starting again because {reason}; the steps are in {folder.path / DROPPED}")
        self._update()

    def _reason_to_start_again(self, saved: dict[str, Any]) -> str | None:
        """Says why the saved steps are out of date. Raises if they are those of another task."""
        if saved.get("code") != code_digest() or not isinstance(saved.get("files"), dict):
            return "another version of benchcell took the saved steps"
        for key, value in masked_data(self._task).items():
            if saved.get(key) != value:
                raise self._refusal(f"with another {key!r}", "repeat that bisect's command")
        changed = (path for path, was in saved["files"].items() if current_digest(path) != was)
        return next((f"{path} has changed" for path in changed), None)

    def note_files(self, paths: Iterable[str]) -> None:
        """Notes files that the next step depends on. They are saved with it."""
        self._files |= {path: current_digest(path) for path in paths if path not in self._files}

    def place(self, line: Sequence[str]) -> None:
        """Gives positions to a search's mixes. Any but those of the range come after it."""
        is_range = line[0] == self.record.good
        self._positions |= {
            x: i for i, x in enumerate(line, 0 if is_range else len(self._positions))
        }
        versions = self.record.versions.items()
        self._update(versions={x: replace(v, position=self._positions.get(x)) for x, v in versions})

    def recall(self, question: Question) -> Step | None:
        """Returns the saved answer to a question, or None if it has not been asked before."""
        return next((step for step in self.record.steps if question.is_answered_by(step)), None)

    def add(self, step: Step, torch: dict[str, str]) -> None:
        """Saves a step, and what ran those of its versions that are in `torch`."""
        self._update(steps=(*self.record.steps, step), torch={**torch, **self.record.torch})
        self._folder.note_results()

    def require_same_torch(self, version: str, torch: str) -> None:
        """Raises if the saved steps ran this version with another torch."""
        saved = self.record.torch.get(version, torch)
        if saved != torch:
            raise self._refusal(
                f"with another 'torch': {self._history.title(version)} ran with {saved}, and would "
                f"now run with {torch}",
                "go back to that one",
            )

    def finish(self, findings: Sequence[Finding]) -> Bisect:
        """Saves what the search found, and returns the finished record."""
        culprits = [culprit for finding in findings for culprit in finding.culprits]
        unique_culprits = tuple(dict.fromkeys(culprits))
        self._update(finished=True, culprits=unique_culprits, findings=tuple(findings))
        return self.record

    def add_causes(self, culprit: str, causes: Sequence[Cause]) -> None:
        self._update(causes={**self.record.causes, culprit: tuple(causes)})

    def _update(self, **changes: Any) -> None:
        record = replace(self.record, **changes)
        versions = dict(record.versions)
        for name in _versions_shown(record):
            if name not in versions:
                versions[name] = Version(self._history.title(name), self._positions.get(name))
        self.record = replace(record, versions=versions)
        data = {"format": record.format, "benchcell": __version__, "code": code_digest()}
        data |= self._task | self.record.to_dict() | {"files": self._files}
        self._folder.write_json(BISECT, data)

    def _refusal(self, difference: str, fix: str) -> InputError:
        return InputError(
            f"--resume: {self._folder.path / BISECT} belongs to a bisect {difference}; "
            f"{fix}, or start again in another --out"
        )


def _versions_shown(record: Bisect) -> Iterable[str]:
    yield from (record.good, record.bad)
    for step in record.steps:
        yield from (step.base, step.head)
    for finding in record.findings:
        yield from finding.suspects[:MOST_SUSPECTS_SHOWN]
