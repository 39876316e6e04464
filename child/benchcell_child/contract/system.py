"""Makes requests to the kernel and the C library. Each does nothing on a platform that lacks it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import resource
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter  # bound now, so that a model cannot replace it

_LIBC = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_ADDR_NO_RANDOMIZE = 0x40000
_MADV_POPULATE_WRITE = 23
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_PROBE_BYTES = 64 << 20  # so large that it is mapped by itself, and leaves the heap as it was
_MAPPED_BYTES, _HEAP_BYTES = 4, 7  # the positions of hblkhd and uordblks in struct mallinfo2
_OTHER_ALLOCATORS = ("jemalloc", "tcmalloc", "mimalloc")
# In /proc/self/maps and smaps: a mapping's permissions and file, and in smaps its resident pages.
_FILE_MAPPING = r"^[0-9a-f]+-[0-9a-f]+ (\S+) \S+ \S+ \d+ +(/.*)"
_RESIDENT_PAGES = r"\n(?:.*\n)*?Rss: +(\d+) kB\n(?:.*\n)*?Anonymous: +(\d+) kB"
_C_LIBRARY_DATA = ("/lib/locale/", "/share/locale/", "/gconv/")
_is_steady = False


def adopt_orphans(adopts: bool = True) -> None:
    """Sets whether this process becomes the parent of any descendant whose own parent exits."""
    if sys.platform == "linux":
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, int(adopts), 0, 0, 0)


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


class _MallocCounters(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (("values", ctypes.c_size_t * 10),)


def is_from_glibc(allocate: Callable[[int], object]) -> bool:
    """Returns whether `allocate(size)` uses glibc's malloc. It is True if glibc cannot tell."""
    if not hasattr(_LIBC, "mallinfo2"):
        return True
    _LIBC.mallinfo2.restype = _MallocCounters

    def in_use() -> int:
        values = _LIBC.mallinfo2().values
        return int(values[_MAPPED_BYTES] + values[_HEAP_BYTES])

    before, _block = in_use(), allocate(_PROBE_BYTES)
    return in_use() - before > _PROBE_BYTES // 2


def steady_allocator() -> bool:
    """Stops glibc from returning freed memory to the kernel.

    Returns False, and does nothing, if the process uses another allocator.
    """
    global _is_steady
    preloaded = os.environ.get("LD_PRELOAD", "")
    is_glibc = hasattr(_LIBC, "gnu_get_libc_version")
    if not is_glibc or any(name in preloaded for name in _OTHER_ALLOCATORS):
        return False
    # mallopt takes an int, and glibc widens -1 to the largest size.
    _is_steady = bool(
        _LIBC.mallopt(_M_TRIM_THRESHOLD, -1) and _LIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    )
    return _is_steady


def is_allocator_steady() -> bool:
    """Whether `steady_allocator` has taken effect in this process, or in one that forked it."""
    return _is_steady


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


def open_files() -> set[str]:
    """Returns the names of the files, pipes and sockets that are open. It is empty off Linux."""
    names = set()
    for link in Path("/proc/self/fd").glob("*"):
        with contextlib.suppress(OSError):  # one of them was open only to list the folder
            names.add(os.readlink(link))
    return names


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


def mapped_libraries() -> set[str]:
    """Returns the paths of the shared libraries that are loaded. It is empty outside Linux."""
    mappings = re.findall(_FILE_MAPPING, _read_proc("maps"), re.MULTILINE)
    return {path for permissions, path in mappings if "x" in permissions}


def has_shared_memory() -> bool:
    """Whether the process can write to memory that it would share with a fork."""
    return re.search(r"^\S+ .w.s ", _read_proc("maps"), re.MULTILINE) is not None


def writable_ranges() -> list[tuple[int, int]]:
    """Returns the first and the end address of each private mapping that can be written to."""
    ranges = re.findall(r"^(\w+)-(\w+) rw.p ", _read_proc("maps"), re.MULTILINE)
    return [(int(start, 16), int(end, 16)) for start, end in ranges]


def copy_shared_pages(address: int, size: int) -> None:
    """Makes the kernel copy pages as if they were written to. Raises OSError if it cannot."""
    if _LIBC.madvise(ctypes.c_void_p(address), ctypes.c_size_t(size), _MADV_POPULATE_WRITE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def reset_peak_memory() -> None:
    """Makes `peak_memory` start again from the memory that is in use now."""
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
