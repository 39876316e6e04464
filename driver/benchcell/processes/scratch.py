"""Creates a run's temp folder, and removes those that killed runs have left behind."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

from ..errors import MachineError

_PREFIX = "benchcell-scratch-"
_MARKER_FILE = "owned-by-benchcell"


class Scratch:
    """A run's temp folder. It counts as in use for as long as some process holds `lock`."""

    def __init__(self) -> None:
        try:
            _clear_abandoned(Path(tempfile.gettempdir()))
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
            self.lock = os.open(self.path, os.O_RDONLY)
            fcntl.flock(self.lock, fcntl.LOCK_EX)
            (
                self.path / _MARKER_FILE
            ).touch()  # after the lock, so that no other run clears a new folder
        except OSError as error:
            raise MachineError(
                f"cannot make a temp folder: {error}; set TMPDIR to a folder with free space"
            ) from None

    def close(self) -> None:
        remove_tree(self.path)
        os.close(self.lock)


def remove_tree(path: Path) -> None:
    """Removes a folder, even if it has read-only subfolders. It never raises."""
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # a model has left folders that cannot be written to
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                with contextlib.suppress(OSError):
                    if not folder.is_symlink():
                        folder.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)


def _clear_abandoned(temp: Path) -> None:
    """Removes this user's scratch folders that no process has locked."""
    for path in temp.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            lock = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_DIRECTORY)
            try:
                if os.fstat(lock).st_uid == os.getuid() and (path / _MARKER_FILE).exists():
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove_tree(path)
            finally:
                os.close(lock)
