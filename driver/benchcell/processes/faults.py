"""Says why a child gave no answer: a fault of its model's, or a shortage of the machine's."""

from __future__ import annotations

import contextlib
import errno
import os
import resource
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchcell_child.contract.outcomes import Phase, ReasonCode, SkippedBy, Status

from ..errors import MachineError

_FEWEST_OPEN_FILES = 128
_FULL_BYTES = 1 << 20
# A compiler removes the file that it could not finish, so the disk may have some room again.
_NEARLY_FULL_BYTES = 1 << 30
_PROBE_BYTES = 4096
_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT)


@dataclass(eq=False)
class Fault(Exception):
    """A child will give no result. The fields become those of the cell's record."""

    status: Status
    reason: str
    phase: Phase
    skipped_by: SkippedBy | None = None
    reason_code: ReasonCode | None = None
    needs: dict[str, Any] = field(default_factory=dict)  # values for its workload that would help

    def __str__(self) -> str:
        return self.reason


class KeeperLost(Exception):
    """Something killed the keeper process, and every template and child died with it."""


def require_open_files() -> None:
    """Raises if this process may open too few files to start a group's children."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= limit < _FEWEST_OPEN_FILES:
        raise MachineError(
            f"the limit on open files is {limit}, which is too few; raise it with `ulimit -n 1024`"
        )


def require_temp_space(scratch: Path, complaint: str) -> None:
    """Raises if a failure, whose message is `complaint`, came from a full temp folder."""
    says_so = any(os.strerror(number) in complaint for number in _FULL_ERRORS)
    if _free_bytes(scratch) < (_NEARLY_FULL_BYTES if says_so else _FULL_BYTES):
        raise MachineError(
            f"no space is left in the temp folder {scratch.parent}; "
            "free some, or set TMPDIR to another folder"
        )


def _free_bytes(folder: Path) -> int:
    """Returns the room in a folder. A trial file shows a used-up quota, or a lack of inodes."""
    probe = folder / "space-probe"
    try:
        probe.write_bytes(bytes(_PROBE_BYTES))
        status = os.statvfs(folder)
    except OSError as error:
        return 0 if error.errno in _FULL_ERRORS else _NEARLY_FULL_BYTES
    finally:
        with contextlib.suppress(OSError):
            probe.unlink()
    if not status.f_blocks:  # the file system does not tell its size
        return _NEARLY_FULL_BYTES
    return status.f_frsize * (status.f_bfree if os.geteuid() == 0 else status.f_bavail)
