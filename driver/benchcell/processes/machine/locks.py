"""Locks that hold for every process on this machine, and are released when their holder dies."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import socket
import sys
from urllib.parse import quote

Lock = contextlib.AbstractContextManager[object]

_SHARED_FOLDER = "/tmp"  # on macOS, TMPDIR differs between users


def take(name: str) -> Lock | None:
    """Takes a lock, or returns None if another holds it. Leaving its `with` block releases it."""
    return _take_socket_name(name) if sys.platform == "linux" else _take_file(name)


def take_with_file(name: str, path: str | None) -> Lock | None:
    """Does what `take` does, and locks a file too, which containers may share unlike the name."""
    with contextlib.ExitStack() as both:
        if (lock := take(name)) is None:
            return None
        both.enter_context(lock)
        if (lock := _lock_file(path, 0) if path else contextlib.nullcontext()) is None:
            return None
        both.enter_context(lock)
        return both.pop_all()


def _take_socket_name(name: str) -> Lock | None:
    """Binds a name in Linux's abstract socket namespace, which needs no file."""
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0benchcell-{name}")
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            lock.close()
            return None
    return lock


def _take_file(name: str) -> Lock | None:
    path = os.path.join(_SHARED_FOLDER, f"benchcell-{quote(name, safe='')}.lock")
    return _lock_file(path, os.O_CREAT)


def _lock_file(path: str, flags: int) -> Lock | None:
    lock = contextlib.ExitStack()
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | flags, 0o444)
        lock.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    except OSError:
        pass  # a run that cannot lock at all goes on without
    return lock
