"""Notes which files a process opens, by wrapping the functions that open them.

An audit hook would see the same files, but cannot be removed, and runs on every `id()` and so on
every hash of a tensor. That would slow the timed calls down.
"""

from __future__ import annotations

import contextlib
import functools
import os
import pkgutil
import stat
import sys
import tokenize  # noqa: F401  # it keeps the real `open`, for tracebacks and `inspect` to use
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ..contract.paths import file_stamp, is_installed
from .sources import is_in_standard_library

# A data set may have any number of files. Counting by suffix leaves room for the other files.
_MOST_OF_A_SUFFIX = 2000

_read: dict[str, str] = {}  # each file's stamp when it was first opened for reading
_written: set[str] = set()
_noted: set[tuple[str, str, str]] = set()  # the folder, name and mode of each noted call
_suffixes: Counter[str] = Counter()


def _note(file: Any, mode: str = "r", *_: Any, **__: Any) -> None:
    """Notes a call of `open`, before it is made."""
    if isinstance(file, int):
        return
    name = os.fsdecode(file)
    call = ("" if name[:1] == "/" else os.getcwd(), name, mode)
    if call in _noted or is_installed(name) or is_in_standard_library(name):
        return
    suffix = os.path.splitext(name)[1]
    if suffix == ".pyc" or _suffixes[suffix] >= _MOST_OF_A_SUFFIX:
        return
    # Links stay in the path, so that one which points elsewhere later counts as a change.
    path = os.path.realpath(name) if ".." in name else os.path.abspath(name)
    if "r" in mode and path not in _written:
        _read.setdefault(path, file_stamp(path))
    if "r" not in mode or "+" in mode:
        _written.add(path)
    _noted.add(call)
    _suffixes[suffix] += 1


def _note_flags(path: Any, flags: int, mode: int = 0, *, dir_fd: int | None = None) -> None:
    if dir_fd is None:
        _note(path, {os.O_RDONLY: "r", os.O_RDWR: "r+"}.get(flags & os.O_ACCMODE, "w"))


def _note_model(session: Any, path_or_bytes: Any, *_: Any, **__: Any) -> None:
    if not isinstance(path_or_bytes, bytes):
        _note(path_or_bytes)


# By module and name. Each function takes the arguments of the one that it is named after.
_OPENERS: dict[str, dict[str, Callable[..., None]]] = {
    "builtins": {"open": _note},
    "io": {"open": _note, "open_code": _note},
    "os": {
        "open": _note_flags,
        "rename": lambda src, dst: _note(dst, "w"),
        "replace": lambda src, dst: _note(dst, "w"),
    },
    "importlib.machinery": {"SourceFileLoader.get_data": lambda self, path: _note(path)},
    # These keep a reference of their own to `open`.
    "bz2": {"_builtin_open": _note},
    "tarfile": {"bltn_open": _note},
    "pathlib": {"Path.open": lambda self, mode="r", *_, **__: _note(self, mode)},
    "numpy.lib._datasource": {"open": _note},
    # These open files in native code.
    "torch.jit": {"load": lambda f, *_, **__: _note(f)},
    "torch": {
        "PyTorchFileReader.__init__": lambda self, path: _note(path),
        "PyTorchFileWriter.__init__": lambda self, path, *_: _note(path, "w"),
    },
    "safetensors": {"safe_open.__init__": lambda self, filename, *_, **__: _note(filename)},
    "onnxruntime": {"InferenceSession.__init__": _note_model},
}


class _Opener:
    """Takes a function's place. Like a built-in function, it never becomes a bound method."""

    def __init__(self, name: str, function: Callable[..., Any], note: Callable[..., None]) -> None:
        functools.update_wrapper(self, function)
        self._name, self._function, self._note = name, function, note

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:  # noqa: SIM105  # `suppress` takes longer than the note
            self._note(*args, **kwargs)
        except (TypeError, ValueError, OSError):
            pass  # the arguments name no file
        if self._function is object.__init__:  # the class takes its arguments in `__new__`
            return None
        return self._function(*args, **kwargs)

    def __eq__(self, other: object) -> bool:  # for tests such as `os.open in os.supports_dir_fd`
        return other is self or other is self._function

    def __hash__(self) -> int:
        return hash(self._function)

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self._name,)


def watch(module_name: str) -> None:
    """Wraps the functions of an imported module that open files, if it has any."""
    for name, note in _OPENERS.get(module_name, {}).items():
        class_name, _, attribute = name.rpartition(".")
        with contextlib.suppress(AttributeError, TypeError):  # this version lacks it, or forbids it
            module = sys.modules[module_name]
            owner = getattr(module, class_name) if class_name else module
            opener = _Opener(f"{module_name}:{name}", getattr(owner, attribute), note)
            setattr(owner, attribute, functools.partialmethod(opener) if class_name else opener)


def watch_imported_modules() -> None:
    for name in _OPENERS.keys() & sys.modules.keys():
        watch(name)


def read_so_far() -> dict[str, str]:
    """Returns the stamp of each file that was read, apart from those that this process wrote."""
    held = {path: file_stamp(path) for path in set(_held_files()) - _written}
    return {
        path: stamp
        for path, stamp in {**held, **_read}.items()
        if path not in _written or stamp == file_stamp(path)
    }


def _held_files() -> Iterator[str]:
    """Yields the files that are mapped or open for reading, whatever code has opened them."""
    with contextlib.suppress(OSError):  # there is no /proc outside Linux
        with open("/proc/self/maps", errors="surrogateescape") as lines:
            mapped = {line.rstrip("\n").split(None, 5)[-1] for line in lines if " /" in line}
        yield from filter(os.path.isfile, mapped)
        for link in list(os.scandir("/proc/self/fd")):
            with contextlib.suppress(OSError):
                is_readable = link.stat(follow_symlinks=False).st_mode & stat.S_IRUSR
                if is_readable and os.path.isfile(path := os.readlink(link)):
                    yield path
