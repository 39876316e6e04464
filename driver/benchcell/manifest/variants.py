"""Resolves the entries of `fusers`."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchcell_child.contract.catalogue import FUSERS, FuserEntry, fuser_entry, split_file_reference
from benchcell_child.contract.workload import Fuser

from ..errors import InputError, nearest
from ..machine.environment import RESERVED
from .functions import inspect_function
from .reading import text
from .reading.document import Value


@dataclass(frozen=True)
class Variant:
    fuser: Fuser
    env: tuple[tuple[str, str], ...] = ()
    python: str | None = None


def find_python(name: str, folder: Path, place: str) -> str:
    """Links are kept: following a virtual environment's would leave the environment."""
    path = text.locate(name, folder)
    if (path / "bin/python").exists():
        path /= "bin/python"
    elif os.sep not in name:
        path = Path(os.path.abspath(shutil.which(name) or path))
    if not path.is_file() or not os.access(path, os.X_OK):
        raise InputError(f"{place}: there is no interpreter {name!r}; give the path of a python")
    return str(path)


def read_env(env: Value | None) -> dict[str, str]:
    if env is None:
        return {}
    for name, value in env.data.items():
        if not name or "=" in name or "\0" in name + value:
            raise env[name].error("this cannot be an environment variable")
        if name in RESERVED:
            fix = "set `threads` instead" if "THREADS" in name else "each child has its own folder"
            raise env[name].error(f"benchcell sets this variable; {fix}")
    return {name: env.source.places.variable(value) for name, value in env.data.items()}


def resolve_variant(entry: Value, declared: tuple[str, ...] = ()) -> Variant:
    """`declared` holds other names that would have been valid, for the error."""
    if isinstance(entry.data, str):
        name, use = _use(entry, declared)
        return Variant(Fuser(name, use))
    name, (_, use) = entry.data["name"], _use(entry["use"], ())
    kind = fuser_entry(use)
    assert kind is not None
    if fuser_entry(name.lower()) and name.lower() != entry.data["use"].lower():
        raise entry["name"].error(f"results would credit {name} with {use}'s time; rename it")
    if fuser_entry(name.lower()) and "quantize" in entry.data:
        raise entry["name"].error(f"results would credit {name} with a quantised time; rename it")
    for key in ("compile_mode", "fullgraph"):
        if key in entry.data and kind.module != "dynamo":
            raise entry[key].error(f"this is for torch.compile's backends, not for {use}")
    if "compile_mode" in entry.data and kind.options == {}:
        raise entry["compile_mode"].error(f"{use} has no modes")
    options = _options(entry["options"], kind, use) if "options" in entry.data else {}
    fuser = Fuser(
        name,
        use,
        options,
        entry.data.get("compile_mode"),
        entry.data.get("fullgraph", False),
        entry.data.get("quantize"),
    )
    python = None
    if given := entry.get("python"):
        source = entry.source
        python = find_python(source.places.interpreter(given.data), source.folder, given.place)
    return Variant(
        fuser,
        tuple(read_env(entry.get("env")).items()),
        python,
    )


def _use(use: Value, declared: tuple[str, ...]) -> tuple[str, str]:
    """Its name in results, and what the child runs."""
    if in_file := split_file_reference(use.data):
        path = use.source.find(in_file[0])
        inspect_function(path, in_file[1], use)
        return use.data, f"{path}:{in_file[1]}"
    family, colon, backend = use.data.partition(":")
    name = family.strip().lower() + colon + backend.strip()
    if fuser_entry(name) is None:
        valid = [*declared, *FUSERS, f"dynamo:{backend or 'NAME'}", "FILE.py:FUNCTION"]
        raise use.error(f"there is no fuser {use.data!r}; {nearest(name, valid)}")
    return name, name


def _options(options: Value, kind: FuserEntry, use: str) -> dict[str, Any]:
    if kind.options is None:
        return dict(options.data)
    read = {}
    for written, value in options.data.items():
        key, value = written.lower(), value.strip().lower() if isinstance(value, str) else value
        allowed = kind.options.get(key)
        if allowed is None:
            hint = nearest(key, kind.options)
            raise options[written].error(f"{use} has no option {written!r}; {hint}")
        if isinstance(allowed, tuple) and value not in allowed:
            hint = nearest(str(value), map(str, allowed))
            raise options[written].error(f"{value!r} is not known; {hint}")
        if isinstance(allowed, type) and type(value) is not allowed:
            wanted = "true or false" if allowed is bool else "a whole number"
            raise options[written].error(f"it must be {wanted}, not {value!r}")
        read[key] = value
    return read
