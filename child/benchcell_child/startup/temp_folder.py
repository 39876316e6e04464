"""Gives a child's temp folder a name that is short enough to hold Unix sockets."""

from __future__ import annotations

import contextlib
import os
import tempfile

# A socket's path may have 107 bytes. DataLoader workers add up to 34 to the temp folder's.
_LONGEST_PATH = 60
_VARIABLES = ("TMPDIR", "TEMP", "TMP")


def enter() -> None:
    """Makes `tempfile` and subprocesses use the folder in TMPDIR, by a short path if it is long.

    The short path is the link in /proc to an open descriptor. The files stay on the disk that the
    user chose, and there is no link to remove afterwards.
    """
    tempfile.tempdir = None  # tempfile has cached the template's temp folder
    folder = os.environ.get("TMPDIR", "")
    if len(os.fsencode(folder)) <= _LONGEST_PATH:
        return
    with contextlib.suppress(OSError):  # there is no /proc outside Linux
        short_path = f"/proc/{os.getpid()}/fd/{os.open(folder, os.O_RDONLY)}"
        if os.path.samefile(short_path, folder):
            os.environ.update(dict.fromkeys(_VARIABLES, short_path))
