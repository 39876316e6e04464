"""Makes requests to the kernel and the C library. Each does nothing on a platform that lacks it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import resource
import signal
import sys
from pathlib import Path
from time import perf_counter  # bound now, so that a model cannot replace it

_LIBC = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_ADDR_NO_RANDOMIZE = 0x40000
# In /proc/self/maps and smaps: a mapping's permissions and file, and in smaps its resident pages.
_FILE_MAPPING = r"^[0-9a-f]+-[0-9a-f]+ (\S+) \S+ \S+ \d+ +(/.*)"
_RESIDENT_PAGES = r"\n(?:.*\n)*?Rss: +(\d+) kB\n(?:.*\n)*?Anonymous: +(\d+) kB"
_C_LIBRARY_DATA = ("/lib/locale/", "/share/locale/", "/gconv/")


def adopt_orphans() -> None:
    """Makes this process the parent of any descendant whose own parent exits."""
    if sys.platform == "linux":
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def bind_to_keeper() -> None:
    """Makes this process die with its parent, the keeper, and be the OOM killer's first choice."""
    if sys.platform == "linux":
        _LIBC.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")


def fix_memory_layout() -> None:
    """Turns address randomisation off for the programs that this process executes later."""
    if sys.platform == "linux":
        _LIBC.personality(_LIBC.personality(0xFFFFFFFF) | _ADDR_NO_RANDOMIZE)


def can_fix_memory_layout() -> bool:
    """Returns whether the kernel allows `fix_memory_layout`, or randomises no addresses anyway."""
    if sys.platform != "linux":
        return False
    with contextlib.suppress(OSError):
        if Path("/proc/sys/kernel/randomize_va_space").read_text().strip() == "0":
            return True
    before = _LIBC.personality(0xFFFFFFFF)
    is_allowed = _LIBC.personality(before | _ADDR_NO_RANDOMIZE) != -1
    _LIBC.personality(before)
    return bool(is_allowed)


def release_free_heap() -> None:
    """Returns the heap's free memory to the kernel, once."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)


def thread_ids() -> set[int]:
    """Returns the kernel's ids of this process's threads. It is empty outside Linux."""
    try:
        return {int(name) for name in os.listdir("/proc/self/task")}
    except OSError:
        return set()


def has_descendants() -> bool:
    """Whether a process that adopts orphans has started a process that is still there."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def page_faults() -> int:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_minflt + usage.ru_majflt


def queued_seconds() -> float:
    """Returns how long this thread has waited for a CPU that other processes were using."""
    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as file:
            return int(file.read().split()[1]) / 1e9
    except OSError:
        return 0.0


def own_clock() -> float:
    """Returns the seconds on a clock that stands still while this thread waits for a CPU."""
    return perf_counter() - queued_seconds()


def _read_proc(name: str) -> str:
    """Returns the text of a file in /proc/self. It is empty outside Linux."""
    try:
        return Path("/proc/self", name).read_text(errors="replace")
    except OSError:
        return ""


def _status_bytes() -> dict[str, int]:
    """Returns the memory figures of /proc/self/status, in bytes."""
    lines = _read_proc("status").splitlines()
    return {line.split(":")[0]: int(line.split()[1]) << 10 for line in lines if line.endswith("kB")}


def peak_memory() -> int:
    """Returns the peak of resident memory in bytes, without the pages of mapped files."""
    status = _status_bytes()
    if "VmHWM" in status:
        return status["VmHWM"] - status.get("RssFile", 0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak << 10


def anonymous_memory() -> int:
    """Returns the resident bytes that belong to no file. It is 0 outside Linux."""
    return _status_bytes().get("RssAnon", 0)


def mapped_data_memory() -> int:
    """Returns the resident bytes of mapped files other than libraries, such as weights.

    If there is such a file, this takes several milliseconds.
    """
    mappings = re.findall(_FILE_MAPPING, _read_proc("maps"), re.MULTILINE)
    libraries = {
        path
        for permissions, path in mappings
        if "x" in permissions or any(folder in path for folder in _C_LIBRARY_DATA)
    }
    if all(path in libraries for _, path in mappings):
        return 0
    pages = re.findall(_FILE_MAPPING + _RESIDENT_PAGES, _read_proc("smaps"), re.MULTILINE)
    library_kb = data_kb = 0
    for _, path, resident_kb, anonymous_kb in pages:
        if path in libraries:
            library_kb += int(resident_kb) - int(anonymous_kb)
        else:
            data_kb += int(resident_kb) - int(anonymous_kb)
    # Files in shared memory are not part of RssFile, and `peak_memory` has counted them already.
    beyond_libraries = _status_bytes().get("RssFile", 0) - (library_kb << 10)
    return max(min(data_kb << 10, beyond_libraries), 0)


def reset_peak_memory() -> None:
    """Makes `peak_memory` start again from the memory that is in use now."""
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
