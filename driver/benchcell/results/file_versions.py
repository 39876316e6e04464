"""Says which version of each of the user's files a cell read, and which version is there now."""

from __future__ import annotations

import functools
import importlib.machinery
import os
from collections.abc import Mapping

from benchcell_child.contract.messages import Finished
from benchcell_child.contract.paths import file_digest, file_stamp

from .records import Record

_MOST_BYTES_HASHED = 64_000_000  # a larger data file is known by its size and time of change
_FEWEST_BYTES_REMEMBERED = 1_000_000  # a small file can change twice within one tick of the clock
_MODULE_SUFFIXES = tuple(importlib.machinery.all_suffixes())


def digests_as_read(report: Finished) -> dict[str, str]:
    """Returns a digest of each file that a child imported or read. Children hash no data file."""
    read = {
        path: current_digest(path) if file_stamp(path) == stamp else "changed since"
        for path, stamp in report.files_read.items()
        if path not in report.sources
    }
    return read | report.sources


def current_digest(path: str) -> str:
    """Returns a value that changes when the file does."""
    size = os.path.getsize(path) if os.path.isfile(path) else 0
    if size < _FEWEST_BYTES_REMEMBERED:
        return file_digest(path)
    if size > _MOST_BYTES_HASHED and not path.endswith(_MODULE_SUFFIXES):
        return file_stamp(path)
    return _remembered_digest(path, os.stat(path).st_ctime_ns)


@functools.cache
def _remembered_digest(path: str, changed_ns: int) -> str:
    return file_digest(path)


def current_digests(record: Record, root: str = "") -> dict[str, str]:
    """Returns the digest that each file of a record has now. A path may be relative to `root`."""
    paths = (path for child in record.processes for path in child.sources)
    return {path: current_digest(os.path.join(root, path)) for path in paths}


def only_code(digests: Mapping[str, str]) -> dict[str, str]:
    """Leaves out data files, which shards need not share: each may have a cache of its own."""
    return {path: digest for path, digest in digests.items() if path.endswith(_MODULE_SUFFIXES)}
