"""Writes the folder that `fastest --output` names. It replaces only an unchanged one of its own."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from benchcell_child.contract.paths import file_digest

from .. import signals
from ..errors import InputError
from ..masking import masked_output
from .outputs import require_writable, writing

_CHECKSUMS = ".benchcell-checksums.json"


def _checksums(folder: Path) -> dict[str, str]:
    files = (
        path for path in sorted(folder.iterdir()) if path.name not in (_CHECKSUMS, "__pycache__")
    )
    return {path.name: file_digest(str(path)) for path in files}


def check_package_folder(path: Path) -> None:
    """Raises if `path` cannot be written, or holds anything that benchcell did not put there."""
    with writing(path):
        target = Path(os.path.realpath(path))
        require_writable(target.parent / "any")
        if not target.exists() or (target.is_dir() and not any(target.iterdir())):
            return
        is_own = (target / _CHECKSUMS).is_file()
        if is_own and (target / _CHECKSUMS).read_text() == json.dumps(_checksums(target)):
            return
    what = "has been edited" if is_own else "exists, and is not a package that benchcell wrote"
    raise InputError(f"--output: {path} {what}; choose another name, or remove it")


def write_package(path: Path, source: Path, docstring: str) -> None:
    """Copies a package, with another docstring. If that fails, an earlier one stays as it was."""
    check_package_folder(path)
    target = Path(os.path.realpath(path))
    with writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}-") as scratch:
            (draft := Path(scratch, "new")).mkdir()
            for file in source.iterdir():
                shutil.copyfile(file, draft / file.name)
            code = re.sub(r'(?s)\A""".*?"""\s*', "", (draft / "__init__.py").read_text("utf-8"))
            (draft / "__init__.py").write_text(masked_output(docstring) + code, "utf-8")
            (draft / _CHECKSUMS).write_text(json.dumps(_checksums(draft)))
            with signals.deferred():
                if target.exists():
                    target.rename(Path(scratch, "old"))
                draft.rename(target)
