"""Writes the output folder. Only one process at a time may write to a folder."""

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
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import masking, signals
from ..cells import CODE, PROFILE
from ..errors import InputError, MachineError
from .records import Measured, Record

if TYPE_CHECKING:
    from .run_info import RunInfo

DEFAULT_PARENT = Path("bench-results")
LATEST = DEFAULT_PARENT / "latest"
RESULTS = "results.jsonl"
RUN = "run.json"
COMPARISON = "comparison.jsonl"
BISECT = "bisect.json"
DROPPED = "dropped.jsonl"
FASTEST = "fastest.json"
NARROW = "narrow.json"
SUMMARY = "summary.md"
_OUTPUTS = (RESULTS, COMPARISON, BISECT)
_WRITTEN_ANEW = (RUN, SUMMARY, FASTEST, NARROW)
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextlib.contextmanager
def _writing(path: Path, opening: bool = False) -> Iterator[None]:
    """Delays signals during a write, and turns an OSError into a message for the user.

    While the folder is being opened, any failure but a full disk means that --out is wrong.
    """
    try:
        with signals.deferred():
            yield
    except OSError as error:
        if opening and error.errno not in DISK_FULL:
            raise InputError(
                f"cannot write to {path}: {error.strerror}; choose another folder with --out"
            ) from None
        raise MachineError(f"cannot write to {path}: {error.strerror}") from None


def _describes_a_run(file: Path) -> bool:
    """Whether it is a run.json that benchcell wrote."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return "benchcell" in json.loads(file.read_bytes())
    return False


def write_atomically(path: Path, parts: Iterable[bytes]) -> None:
    """Replaces a file, so that a crash leaves either the old content or the new."""
    draft = path.with_name(f".benchcell-{os.getpid()}.draft")
    try:
        with draft.open("wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):  # there may be no earlier file, or no permissions here
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _new_default() -> Path:
    """Creates a folder named after the current time."""
    DEFAULT_PARENT.mkdir(exist_ok=True)
    if not (DEFAULT_PARENT / ".gitignore").exists():
        (DEFAULT_PARENT / ".gitignore").write_text("*\n")
    return new_subfolder(DEFAULT_PARENT, time.strftime("%Y%m%d-%H%M%S"))


def _latest_name() -> str | None:
    return os.readlink(LATEST) if LATEST.is_symlink() else None


def _point_latest_at(name: str | None) -> None:
    """Replaces the link atomically, or removes it for None."""
    with contextlib.suppress(OSError):  # some file systems have no links
        if name is None:
            LATEST.unlink()
        else:
            link = DEFAULT_PARENT / f".latest-{os.getpid()}"
            link.symlink_to(name)
            link.replace(LATEST)


def new_subfolder(parent: Path, name: str) -> Path:
    """Creates `parent/name`, or `name-2`, `name-3` and so on if that name is taken."""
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
    """An output folder. It stays locked until it is closed or this process ends.

    Use it in a `with` block. If the command fails before it has a result, that puts
    bench-results/latest back.
    """

    def __init__(self, out: Path | None, resume: str | None = None, latest: bool = True) -> None:
        """Opens `out`, or a new default folder. `resume` names a results file that may exist."""
        if out is None and resume:
            if not LATEST.exists():
                raise InputError(f"--resume: there is no {LATEST}; name the folder with --out")
            out = DEFAULT_PARENT / LATEST.resolve().name
        self._is_new_default = out is None
        self._sizes: dict[str, int] = {}  # of each file of results, after its latest write
        self._holds_results = False
        with _writing(out or DEFAULT_PARENT, opening=True):
            self.path = out or _new_default()
            masking.note_name(str(self.path))
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self.path, os.O_RDONLY)
            try:
                self._claim(resume)
            except BaseException:
                self.close()
                raise
            self._earlier_latest = _latest_name() if self._is_new_default else None
            if self._is_new_default and latest:
                _point_latest_at(self.path.name)

    def __enter__(self) -> Folder:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if isinstance(error, Exception) and self._is_new_default and not self._holds_results:
                self._withdraw(keep_folder=isinstance(error, MachineError) and bool(self._sizes))
        finally:
            self.close()

    def _withdraw(self, keep_folder: bool) -> None:
        """Undoes the start of a command that saved no result. Logs stay, to show what failed."""
        if _latest_name() == self.path.name:
            _point_latest_at(self._earlier_latest)
        if not keep_folder and not any(self.path.glob("logs/*")):
            shutil.rmtree(self.path, ignore_errors=True)

    def note_results(self) -> None:
        """Records that the folder is worth keeping, even if the command fails from here on."""
        self._holds_results = True

    def require_intact(self) -> None:
        """Raises if something else has removed or changed the results that were saved so far."""
        if not self.path.is_dir() or not os.path.samestat(self.path.stat(), os.fstat(self._lock)):
            raise MachineError(f"{self.path} was removed or moved while results were saved in it")
        for name, size in self._sizes.items():
            file = self.path / name
            if not file.exists() or file.stat().st_size != size:
                raise MachineError(f"{file} was removed or changed while results were saved in it")

    def _note_size(self, name: str) -> None:
        if name in _OUTPUTS:
            self._sizes[name] = (self.path / name).stat().st_size
            if name != BISECT and self._sizes[name]:  # bisect.json exists before its first step
                self.note_results()

    def _claim(self, resume: str | None) -> None:
        """Locks the folder, and refuses one whose results would be overwritten."""
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another benchcell is writing to {self.path}; wait for it, or use another --out"
            ) from None
        except OSError:
            pass  # some network file systems cannot lock a folder
        for name in _OUTPUTS:
            file = self.path / name
            if name != resume and file.exists() and file.stat().st_size:
                message = f"{self.path} already holds {name}; use another --out"
                raise InputError(message if resume else f"{message}, or --resume its command")
        others = [name for name in _WRITTEN_ANEW if (self.path / name).exists()]
        if (
            others
            and not _describes_a_run(self.path / RUN)
            and not (resume and (self.path / resume).exists())
        ):
            raise InputError(
                f"{self.path} holds a {others[0]} that benchcell did not write; use another --out"
            )
        (self.path / "logs").mkdir(exist_ok=True)
        if not os.access(self.path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    def close(self) -> None:
        os.close(self._lock)

    def replace(self, name: str, lines: Iterable[str]) -> None:
        """Replaces a file atomically.

        Secrets are masked in each of `lines` on its own, so a .json file must come as one.
        """
        self.require_intact()
        with _writing(self.path / name):
            texts = (masking.masked_file(name, text) for text in lines)
            write_atomically(self.path / name, (text.encode() for text in texts))
            self._note_size(name)

    def set_aside(self, lines: Sequence[str]) -> None:
        """Adds results to dropped.jsonl. Once it returns, they may leave their own file."""
        path = self.path / DROPPED
        with _writing(path):
            earlier = path.read_bytes().decode(errors="replace") if path.exists() else ""
        # The lines are there already if a command was killed just after this.
        unique = dict.fromkeys([*earlier.split("\n"), *(line.rstrip("\n") for line in lines)])
        self.replace(DROPPED, (f"{line}\n" for line in unique if line))
        with contextlib.suppress(OSError):  # some file systems cannot sync a folder
            os.fsync(self._lock)

    def write_json(self, name: str, data: Any) -> None:
        self.replace(name, [json.dumps(data, indent=1, default=vars, allow_nan=False) + "\n"])

    def write_info(self, info: RunInfo) -> None:
        """Writes run.json."""
        self.write_json(RUN, info.to_dict())

    def append(self, name: str, lines: Iterable[str]) -> None:
        """Appends lines to a file. If the write fails, none of them stays in the file."""
        self.require_intact()
        data = masking.masked_file(name, "".join(lines)).encode()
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
            self._note_size(name)

    def save_files(self, name: str, result: Measured) -> Record:
        """Saves a cell's log and its extra passes' files. Returns the record with its `log` set."""
        stem = _file_name(name)
        log = f"logs/{stem}.log" if result.log else None
        if log:
            self._write_text(log, result.log)
        for kind, files in result.files.items():
            for file, text in files.items():
                self._write_text(f"{kind}/{stem}/{Path(file).name}", text)
        return dataclasses.replace(result.record, log=log)

    def _write_text(self, name: str, text: str) -> None:
        self.require_intact()
        path = self.path / name
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(masking.masked_file(name, text), encoding="utf-8", errors="replace")

    def copy_binary(self, source: Path) -> None:
        self.require_intact()
        with _writing(self.path / source.name), source.open("rb") as file:
            write_atomically(self.path / source.name, iter(lambda: file.read(1 << 20), b""))

    def copy_files(self, record: Record, source: Path) -> None:
        """Copies a cell's saved files from another folder, but follows no link out of it."""
        stem = _file_name(record.id)
        extras = [path for kind in (CODE, PROFILE) for path in (source / kind / stem).glob("*")]
        self._copy([source / (record.log or ""), *extras], source)

    def copy_logs_and_profiles(self, source: Path) -> None:
        """Copies all the logs and profiles of another folder, but follows no link out of it."""
        self._copy([*source.glob("logs/*"), *source.glob(f"{PROFILE}/*/*")], source)

    def _copy(self, paths: Iterable[Path], source: Path) -> None:
        for path in paths:
            if path.is_file() and path.resolve().is_relative_to(source.resolve()):
                name = str(path.resolve().relative_to(source.resolve()))
                self._write_text(name, path.read_bytes().decode(errors="replace"))


def files_of(folder: Path, kind: str, record: Record) -> Path:
    """Returns where an extra pass of this kind saves a cell's files."""
    return folder / kind / _file_name(record.id)


def _file_name(cell_id: str) -> str:
    """Makes a short, safe file name from an id. The hash keeps similar ids apart."""
    readable = re.sub(r"[^A-Za-z0-9.=]+", "-", masking.masked(cell_id)).strip("-.")[:100]
    return f"{readable}-{hashlib.sha256(ascii(cell_id).encode()).hexdigest()[:8]}"
