"""The role of the untimed child that saves a cell's optimised graph and generated kernels."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ..compilers import inductor_internals
from ..contract.messages import Assign, SaveCode, Saved
from ..preparation import PreparedCell
from .conversation import Conversation


def save_code(assignment: Assign, job: SaveCode, driver: Conversation) -> Saved:
    """Compiles the cell, and writes what its compiler produced to the job's folder."""
    folder = Path(job.folder)
    cell = PreparedCell(assignment.workload, assignment.fuser, driver.start_phase)
    cell.mark_dynamic(job.dynamic_dims)
    cell.adapter.log_code()
    # Some compilers show their work only by printing it.
    with (folder / "compiler-output.txt").open("wb") as printed:
        for stream in (1, 2):
            os.dup2(printed.fileno(), stream)
    cell.compile()
    cell.step.call()
    for name, text in cell.adapter.code(cell.step).items():
        (folder / name).write_text(text)
    for path in inductor_internals.generated_sources():
        shutil.copyfile(path, folder / path.name)
    return Saved()
