"""The extra, untimed child that saves a cell's optimised graph and generated kernels."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ..cell.preparation import PreparedCell
from ..contract.messages import Assign, SaveCode, Saved
from .conversation import Conversation

_GENERATED = (".py", ".cpp", ".cu")


def save_code(assignment: Assign, job: SaveCode, driver: Conversation) -> Saved:
    folder = Path(job.folder)
    os.environ.update(PYTORCH_FUSION_DEBUG="1", PYTORCH_NVFUSER_DUMP="cuda_kernel")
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
    for path in Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]).rglob("*"):
        if path.suffix in _GENERATED:
            shutil.copyfile(path, folder / path.name)
    return Saved()
