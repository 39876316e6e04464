"""The extra, untimed child that saves a cell's optimised graph and generated kernels."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ..cell.preparation import Listen, PreparedCell, Say
from ..contract.channel import Message
from ..contract.workload import Fuser, Workload

_GENERATED = (".py", ".cpp", ".cu")


def serve_dump(job: Message, say: Say, listen: Listen) -> None:
    folder = Path(job["folder"])
    os.environ.update(PYTORCH_FUSION_DEBUG="1", PYTORCH_NVFUSER_DUMP="cuda_kernel")
    cell = PreparedCell(Workload(**job["workload"]), Fuser(**job["fuser"]), say)
    cell.mark_dynamic(job["dynamic_dims"])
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
    say({"type": "saved"})
