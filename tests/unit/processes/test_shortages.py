"""A shortage of temp space or of open files is the machine's fault, and takes one line to say."""

import errno
import os
import shutil
from types import SimpleNamespace

import pytest

from benchcell.errors import MachineError
from benchcell.processes.faults import require_temp_space
from benchcell.processes.launcher import Launcher

NO_SPACE = os.strerror(errno.ENOSPC)


def leave_free(monkeypatch, megabytes):
    status = SimpleNamespace(f_blocks=10**6, f_frsize=10**6, f_bfree=megabytes, f_bavail=megabytes)
    monkeypatch.setattr(os, "statvfs", lambda path: status)


@pytest.mark.parametrize(
    ("megabytes", "complaint", "is_full"),
    [(0, "bad zip", True), (50, NO_SPACE, True), (50, "a bug", False), (5000, NO_SPACE, False)],
)
def test_a_failure_is_blamed_on_a_full_folder(tmp_path, monkeypatch, megabytes, complaint, is_full):
    leave_free(monkeypatch, megabytes)
    if is_full:
        with pytest.raises(MachineError, match="set TMPDIR"):
            require_temp_space(tmp_path, complaint)
    else:
        require_temp_space(tmp_path, complaint)
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_is_full_from_the_start_is_named_and_left_empty(tmp_path, monkeypatch):
    def fail(source, target):
        raise OSError(errno.ENOSPC, NO_SPACE)

    leave_free(monkeypatch, 0)
    monkeypatch.setattr(shutil, "copyfile", fail)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(MachineError, match=f"^no space is left in the temp folder {tmp_path};"):
        Launcher("fork", print).__enter__()
    assert list(tmp_path.iterdir()) == []
