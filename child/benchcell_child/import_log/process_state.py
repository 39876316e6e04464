"""Sums up the parts of a process's state that can depend on when its libraries were imported.

A child seeds the generators and sets its fuser's flags before it imports a library. If the library
is there already, the same code may end with other bindings, settings or random numbers.
"""

from __future__ import annotations

import functools
import hashlib
import os
import random
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# Paths, longer texts and larger numbers are often ids, addresses and times, which differ anyway.
_LONGEST_TEXT, _LARGEST_NUMBER = 24, 2**30
_CACHES = ("__warningregistry__", "__slotnames__", "__annotations__")  # Python adds them on use
_OFTEN_PATCHED = ("torch", "torch._tensor", "torch.nn", "torch.nn.functional", "torch.nn.init")


def digest(modules: Iterable[str], private: Mapping[str, str]) -> str:
    """Covers these modules, torch's layers and its settings. `private` has the child's folders."""
    total = hashlib.sha256()
    for line in lines(modules, private):
        total.update(line.encode(errors="replace"))
    return total.hexdigest()


def lines(modules: Iterable[str], private: Mapping[str, str]) -> Iterator[str]:
    """Yields what `digest` covers, as text."""
    folders = tuple(private.values())
    layers = [name for name in sys.modules if name.startswith("torch.nn.modules.")]
    for name in sorted({*modules, *layers, *_OFTEN_PATCHED}):
        namespace = getattr(sys.modules.get(name), "__dict__", {})
        if type(sys.modules.get(name)) is not types.ModuleType:  # it fills itself as it is used
            namespace = {k: x for k, x in namespace.items() if not _is_from(x, name, k)}
        yield f"{name} {namespace.get('__file__')} {_members(namespace, folders)}"
        for value in list(namespace.values()):
            if issubclass(type(value), type) and vars(value).get("__module__") == name:
                yield f"{name} {_describe(value, folders)} {_members(vars(value), folders)}"
    yield repr(sorted(item for item in os.environ.items() if item[0] not in private))
    yield from map(repr, _settings())


def _is_from(value: Any, package: str, name: str) -> bool:
    """Whether this is the package's own class or function of that name."""
    if not issubclass(type(value), (type, types.FunctionType)):
        return False
    return value.__name__ == name and str(value.__module__).startswith(f"{package}.")


def _members(namespace: Mapping[Any, Any], folders: tuple[str, ...]) -> list[str]:
    return sorted(
        f"{key}={_describe(value, folders)}"
        for key, value in list(namespace.items())
        if type(key) is str and key not in _CACHES and not issubclass(type(value), types.ModuleType)
    )


def _describe(value: Any, folders: tuple[str, ...]) -> str:
    """Names a value without running any of its code."""
    kind = type(value)
    if kind is types.FunctionType:
        return f"{value.__code__.co_filename}:{value.__code__.co_firstlineno}"
    if kind is types.BuiltinFunctionType:
        return str(value.__name__)
    if kind in (staticmethod, classmethod):
        return _describe(value.__func__, folders)
    if kind is functools.partial:
        return f"partial {_describe(value.func, folders)}"
    if issubclass(kind, type):
        return " ".join(map(type.__repr__, value.__mro__))
    if kind is str and value.startswith(folders):
        return "its own folder"
    if kind is str and len(value) <= _LONGEST_TEXT and "/" not in value:
        return repr(value)
    if kind in (bool, int, float) and abs(value) <= _LARGEST_NUMBER:
        return repr(value)
    torch = sys.modules["torch"]
    if kind is torch.Tensor:
        return f"{value.dtype} {value.dim()} {value.numel()}"
    return repr(value) if kind is torch.dtype else kind.__name__


def _settings() -> Iterator[object]:
    torch: Any = sys.modules["torch"]
    yield torch.get_default_dtype(), torch.is_grad_enabled(), torch.is_anomaly_enabled()
    yield torch.are_deterministic_algorithms_enabled(), torch.backends.mkldnn.enabled
    try:
        yield torch.get_float32_matmul_precision()
    except RuntimeError:  # from torch 2.9, if the backends have been given different ones
        yield torch.backends.mkldnn.matmul.fp32_precision
    yield torch.get_rng_state().tolist(), random.getstate()
    if numpy := sys.modules.get("numpy"):
        _, keys, position, *_ = numpy.random.get_state()
        yield keys.tolist(), position
