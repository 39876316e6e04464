"""Reads an output folder back: a run, a comparison or a bisect."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from .bisects import Bisect, read_bisect
from .comparisons import Comparison
from .folder import BISECT, COMPARISON, RESULTS
from .reading import read_comparisons, read_records
from .records import Record
from .run_info import RunInfo, read_info

_LOG_BYTES = 6000


@dataclass(frozen=True)
class Saved:
    """Everything that one output folder holds."""

    folder: Path
    info: RunInfo
    records: list[Record]
    comparisons: list[Comparison] | None = None  # None for a run or a bisect
    bisect: Bisect | None = None

    @property
    def header(self) -> list[str]:
        """The lines that every report of this folder shows."""
        return list(self.info.header or ())

    @property
    def in_turns(self) -> bool:
        """Whether this is a comparison whose two sides are known to have taken turns."""
        return bool(self.info.in_turns)

    @property
    def missing_comparisons(self) -> list[str]:
        """The ids of the cells that a comparison planned, and was stopped before it reached."""
        if self.comparisons is None:
            return []
        finished = {line.id for line in self.comparisons}
        planned = self.info.shard.cells if self.info.shard else self.info.thresholds or {}
        return [cell_id for cell_id in planned if cell_id not in finished]

    def rerun(self, cell_id: str) -> str:
        """Returns the shell command that runs one cell again."""
        return shlex.join([*(self.info.rerun or ("benchcell", "run")), "--cell", cell_id])

    def log_end(self, record: Record) -> str:
        """Returns the end of a cell's log, or nothing if the cell itself printed nothing.

        A path that leads out of the folder is not followed, since reports get published.
        """
        path = (self.folder / (record.log or "")).resolve()
        if not path.is_relative_to(self.folder.resolve()) or not path.is_file():
            return ""
        lines = path.read_bytes()[-_LOG_BYTES:].decode(errors="replace").splitlines()
        return "" if all(line.startswith("[benchcell]") for line in lines) else "\n".join(lines)


def read_saved(folder: Path, notice: Callable[[str], None]) -> Saved:
    """Reads the run, the comparison or the bisect in a folder."""
    info = read_info(folder)
    if (folder / RESULTS).exists():
        return Saved(folder, info, read_records(folder, notice))
    if (folder / COMPARISON).exists():
        return Saved(folder, info, [], read_comparisons(folder, notice))
    if (folder / BISECT).exists():
        return Saved(folder, info, [], bisect=read_bisect(folder)[0])
    raise InputError(f"{folder} holds no {RESULTS}, {COMPARISON} or {BISECT}; name a run's folder")
