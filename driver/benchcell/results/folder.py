"""The output folder, and its one writer."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import fcntl
import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .. import signals
from ..cells import CODE, PROFILE
from ..errors import InputError, MachineError
from .records import Measured, Record

DEFAULT_PARENT = Path("bench-results")
LATEST = DEFAULT_PARENT / "latest"
RESULTS = "results.jsonl"
RUN = "run.json"
COMPARISON = "comparison.jsonl"
BISECT = "bisect.json"
_OUTPUTS = (RESULTS, COMPARISON, BISECT)
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextlib.contextmanager
def _writing(path: Path, opening: bool = False) -> Iterator[None]:
    try:
        with signals.deferred():
            yield
    except OSError as error:
        if opening and error.errno not in _FULL:
            raise InputError(
                f"cannot write to {path}: {error.strerror}; choose another folder with --out"
            ) from None
        raise MachineError(f"cannot write to {path}: {error.strerror}") from None


def _new_default(latest: bool) -> Path:
    DEFAULT_PARENT.mkdir(exist_ok=True)
    if not (DEFAULT_PARENT / ".gitignore").exists():
        (DEFAULT_PARENT / ".gitignore").write_text("*\n")
    path = new_subfolder(DEFAULT_PARENT, time.strftime("%Y%m%d-%H%M%S"))
    if latest:
        link = DEFAULT_PARENT / f".latest-{os.getpid()}"
        with contextlib.suppress(OSError):  # some file systems have no links
            link.symlink_to(path.name)
            link.replace(LATEST)
    return path


def new_subfolder(parent: Path, name: str) -> Path:
    path, suffix = parent / name, 1
    while True:
        with _writing(parent, opening=True):
            parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                return path
        suffix += 1
        path = parent / f"{name}-{suffix}"


class Folder:
    """Locked from when it is opened until it is closed, or this process dies."""

    def __init__(self, out: Path | None, resume: str | None = None, latest: bool = True) -> None:
        """`resume` names the file of results that the folder may already hold."""
        if out is None and resume:
            if not LATEST.exists():
                raise InputError(f"--resume: there is no {LATEST}; name the folder with --out")
            out = DEFAULT_PARENT / LATEST.resolve().name
        with _writing(out or DEFAULT_PARENT, opening=True):
            self.path = out or _new_default(latest)
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self.path, os.O_RDONLY)
            try:
                self._claim(resume)
            except BaseException:
                self.close()
                raise

    def _claim(self, resume: str | None) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another benchcell is writing to {self.path}; wait for it, or use another --out"
            ) from None
        except OSError:
            pass  # some network file systems cannot lock a folder
        held = [n for n in _OUTPUTS if (self.path / n).exists() and (self.path / n).stat().st_size]
        if other := [name for name in held if name != resume]:
            resumable = not resume and other[0] != COMPARISON
            raise InputError(
                f"{self.path} already holds {other[0]}; use another --out"
                + (", or go on with --resume" if resumable else "")
            )
        (self.path / "logs").mkdir(exist_ok=True)
        if not os.access(self.path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    def close(self) -> None:
        os.close(self._lock)

    def replace(self, name: str, lines: Iterable[str]) -> None:
        """Whatever happens, the file is the old one or the new one."""
        draft = self.path / f".{name}.draft"
        with _writing(self.path / name):
            try:
                with draft.open("w", encoding="utf-8") as file:
                    file.writelines(lines)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(self.path / name)
            finally:
                draft.unlink(missing_ok=True)

    def write_json(self, name: str, data: Any) -> None:
        self.replace(name, [json.dumps(data, indent=1, allow_nan=False), "\n"])

    def append(self, name: str, lines: Iterable[str]) -> None:
        """All of the lines reach the disk, or none."""
        data = "".join(lines).encode()
        with _writing(self.path / name), (self.path / name).open("ab", buffering=0) as file:
            before = file.tell()
            try:
                while data:
                    data = data[file.write(data) :]
                os.fsync(file.fileno())
            except OSError:
                with contextlib.suppress(OSError):
                    file.truncate(before)
                raise

    def keep(self, name: str, result: Measured) -> Record:
        """Saves the log and the extra passes' files, and returns the record that points at them."""
        from ..reports.operators import with_table

        stem = _file_name(name)
        files = {f"logs/{stem}.log": result.log} if result.log else {}
        log = next(iter(files), None)
        for kind, found in result.files.items():
            found = with_table(found, result.record.time_s) if kind == PROFILE else found
            files |= {f"{kind}/{stem}/{Path(file).name}": text for file, text in found.items()}
        for file, text in files.items():
            with _writing(self.path / file):
                (self.path / file).parent.mkdir(parents=True, exist_ok=True)
                (self.path / file).write_text(text, encoding="utf-8", errors="replace")
        return dataclasses.replace(result.record, log=log)

    def has_files(self, kind: str, record: Record) -> bool:
        return (self.path / kind / _file_name(record.id)).is_dir()

    def copy_files(self, record: Record, source: Path) -> None:
        """Brings what `keep` saved in another folder. Links are not followed out of it."""
        stem = _file_name(record.id)
        extras = [path for kind in (CODE, PROFILE) for path in (source / kind / stem).glob("*")]
        for path in (source / (record.log or ""), *extras):
            if path.is_file() and path.resolve().is_relative_to(source.resolve()):
                copy = self.path / path.resolve().relative_to(source.resolve())
                with _writing(copy):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, copy)


def write_file(path: Path, text: str) -> None:
    if path.name in (*_OUTPUTS, RUN):
        raise InputError(f"--output: {path.name} is the name of saved results; choose another")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        kind = MachineError if error.errno in _FULL else InputError
        raise kind(f"--output: cannot write to {path}: {error.strerror}") from None


def _file_name(cell_id: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9.=]+", "-", cell_id).strip("-.")[:100]
    return f"{readable}-{hashlib.sha256(ascii(cell_id).encode()).hexdigest()[:8]}"
