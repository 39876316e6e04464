"""Finds out whether some imports have left a process in a state that is not safe to fork."""

from __future__ import annotations

import contextlib
import os
import stat

from ..contract import system


def find(files_before: set[tuple[str, str]]) -> str | None:
    """Says what the imports do that forks could not share, if anything."""
    if len(system.thread_ids()) > 1:
        return "starts a thread"
    if system.has_descendants():
        return "starts a process"
    shared = sorted(open_files() - files_before)
    return f"leaves {shared[0][1]} open" if shared else None


def open_files() -> set[tuple[str, str]]:
    """Returns the sockets, and the files that are being read. Forks would share their positions."""
    found = set()
    with contextlib.suppress(OSError):  # there is no /proc outside Linux
        for link in list(os.scandir("/proc/self/fd")):
            with contextlib.suppress(OSError):
                is_read = link.stat(follow_symlinks=False).st_mode & stat.S_IRUSR
                mode, name = link.stat().st_mode, os.readlink(link)
                if stat.S_ISSOCK(mode) or (stat.S_ISREG(mode) and is_read):
                    found.add((link.name, "a socket" if stat.S_ISSOCK(mode) else name))
    return found
