"""Resolves the entries of `fusers`: built-in fusers, the user's functions, and variants."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchcell_child.contract.catalogue import (
    CALIBRATED,
    FUNCTION_PREFIX,
    FUSERS,
    PLAIN_FUNCTION,
    FuserEntry,
    fuser_entry,
    split_file_reference,
)
from benchcell_child.contract.workload import Fuser

from ..cells import EAGER
from ..errors import InputError, InterpreterNeedsTree, nearest
from . import kinds
from .functions import inspect_function
from .reading import text
from .reading.values import Value
from .requirements import read_requirements


@dataclass(frozen=True)
class Variant:
    """A fuser, with the settings that it asks for. None leaves a setting as the cell has it."""

    fuser: Fuser
    env: tuple[tuple[str, str], ...] = ()
    python: str | None = None
    requirements: tuple[str, ...] = ()
    dtype: str | None = None
    threads: int | str | None = None
    tolerance: float | None = None
    min_snr_db: float | None = None

    def axes_in(self, group_axes: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the value on each axis with which it runs in a group."""
        own = {"dtype": self.dtype, "threads": self.threads}
        return {axis: own.get(axis) or value for axis, value in group_axes.items()}


_OWN_SETTINGS = {
    "dtype": kinds.DTYPE,
    "threads": kinds.THREADS,
    "tolerance": kinds.TOLERANCE,
    "min_snr_db": kinds.DECIBELS,
}


def find_python(name: str, folder: Path, place: str) -> str:
    """Finds an interpreter by its path, its virtual environment's folder, or its name on PATH.

    Symbolic links are not followed, because that would lead out of a virtual environment.
    """
    path = text.locate(name, folder)
    if (path / "bin/python").exists():
        path /= "bin/python"
    elif os.sep not in name:
        path = Path(os.path.abspath(shutil.which(name) or path))
    if not path.is_file() or not os.access(path, os.X_OK):
        error = InterpreterNeedsTree if "{tree}" in name else InputError
        raise error(f"{place}: there is no interpreter {name!r}; give the path of a python")
    return str(path)


def declared_variants(layers: Sequence[Value]) -> dict[str, Value]:
    """The variants and user functions that these layers list, by name. A later layer wins."""
    declared = {}
    for layer in layers:
        if "fusers" not in layer.data:
            continue
        for entry in layer["fusers"].listed():
            if isinstance(entry.data, dict):
                declared[entry.data["name"]] = entry
            elif ".py:" in entry.data:
                declared[entry.data] = entry
    return declared


def resolve_variants(
    entries: Sequence[Value | str], declared: Mapping[str, Value]
) -> tuple[Variant, ...]:
    """Resolves one `fusers` list. The default list holds plain names of built-in fusers."""
    variants: dict[str, Variant] = {}
    for entry in entries:
        if isinstance(entry, str):
            variants[entry] = Variant(Fuser(entry, entry))
            continue
        definition = declared.get(entry.data, entry) if isinstance(entry.data, str) else entry
        if isinstance(definition.data, str):
            variant = Variant(_named_fuser(definition, tuple(declared)))
        else:
            variant = _read_variant(definition)
        if variant.fuser.name in variants:
            raise entry.error(
                f"{variant.fuser.name!r} is listed twice, so two cells would have one id; "
                "to time it against itself, add a variant with another name"
            )
        variants[variant.fuser.name] = variant
    return tuple(variants.values())


def _read_variant(entry: Value) -> Variant:
    """Reads a mapping such as {name: frozen, use: inductor, options: {freezing: true}}."""
    name = entry.data["name"]
    named = _use_and_function(entry)
    use = named.use
    known = PLAIN_FUNCTION if named.function and use == "eager" else fuser_entry(use)
    assert known is not None
    if fuser_entry(name.lower()) and named.function:
        raise entry["name"].error(f"results would credit {name} with a function's time; rename it")
    if fuser_entry(name.lower()) and name.lower() != entry.data["use"].lower():
        raise entry["name"].error(f"results would credit {name} with {use}'s time; rename it")
    if fuser_entry(name.lower()) and "quantize" in entry.data:
        raise entry["name"].error(f"results would credit {name} with a quantised time; rename it")
    if named.function and "quantize" in entry.data:
        raise entry["quantize"].error("this changes the model, which the function replaces")
    if known.own_schemes and entry.data.get("quantize") not in (None, *known.own_schemes):
        raise entry["quantize"].error(f"{use} has only {' and '.join(known.own_schemes)}")
    if entry.data.get("quantize") == CALIBRATED and not known.own_schemes:
        raise entry["quantize"].error(f"only onnxruntime and openvino have {CALIBRATED}")
    for key in ("compile_mode", "fullgraph"):
        if key in entry.data and known.module != "dynamo":
            problem = f"this is for torch.compile's backends, not for {use}"
            if named.function:
                problem += "; to compile a function, write {function: FILE.py:NAME, use: inductor}"
            raise entry[key].error(problem)
    if "compile_mode" in entry.data and known.options == {}:
        raise entry["compile_mode"].error(f"{use} has no modes")
    fuser = Fuser(
        name=name,
        use=use,
        options=_read_options(entry["options"], known, use) if "options" in entry.data else {},
        compile_mode=entry.data.get("compile_mode"),
        fullgraph=entry.data.get("fullgraph", False),
        quantize=entry.data.get("quantize"),
        function=named.function,
    )
    python = None
    if given := entry.get("python"):
        source = entry.source
        python = find_python(source.paths.interpreter(given.data), source.folder, given.place)
    env = kinds.ENV.parse(entry["env"]) if "env" in entry.data else {}
    own = {key: kind.parse(entry[key]) for key, kind in _OWN_SETTINGS.items() if key in entry.data}
    requirements: tuple[str, ...] = ()
    if wanted := entry.get("with"):
        texts = [item.data for item in wanted.listed()]
        requirements = read_requirements(texts, entry.source.folder, wanted.place)
    return Variant(fuser, tuple(env.items()), python, requirements, **own)


def _use_and_function(entry: Value) -> Fuser:
    """Reads a variant's `use` and `function`, of which it needs at least one."""
    if "use" not in entry.data and "function" not in entry.data:
        raise entry.error("'use' is missing; name the fuser to `use`, or a `function` to time")
    named = _named_fuser(entry["use"], ()) if "use" in entry.data else EAGER
    if "function" not in entry.data:
        return named
    if named.function:
        raise entry["function"].error("`use` names a function too; it must name a fuser")
    return replace(named, function=_in_file(entry["function"], ""))


def _in_file(given: Value, prefix: str) -> str:
    """Checks a reference to a function in a file, and returns it with an absolute path."""
    in_file = split_file_reference(given.data.removeprefix(FUNCTION_PREFIX))
    if in_file is None:
        raise given.error(f"write {prefix}FILE.py:FUNCTION, not {given.data!r}")
    path = given.source.find(in_file[0])
    inspect_function(path, in_file[1], given)
    return f"{path}:{in_file[1]}"


def _named_fuser(use: Value, declared_names: tuple[str, ...]) -> Fuser:
    """The fuser that a name stands for, with the reference by which the child finds it."""
    if use.data.startswith(FUNCTION_PREFIX):
        return Fuser(use.data, "eager", function=_in_file(use, FUNCTION_PREFIX))
    if split_file_reference(use.data):
        return Fuser(use.data, _in_file(use, ""))
    family, colon, backend = use.data.partition(":")
    name = family.strip().lower() + colon + backend.strip()
    if fuser_entry(name) is None and "," in name:
        raise use.error(f"{use.data!r} is one word; write a list with brackets, as [{use.data}]")
    if fuser_entry(name) is None:
        valid = [*declared_names, *FUSERS, f"dynamo:{backend or 'NAME'}", "FILE.py:FUNCTION"]
        raise use.error(f"there is no fuser {use.data!r}; {nearest(name, valid)}")
    return Fuser(name, name)


def _read_options(options: Value, known: FuserEntry, use: str) -> dict[str, Any]:
    """Checks a variant's options, unless the catalogue leaves that to torch or to the user."""
    if known.options is None:
        return dict(options.data)
    checked = {}
    for written, value in options.data.items():
        key = written.lower()
        if isinstance(value, str):
            value = value.strip().lower()
        allowed = known.options.get(key)
        if allowed is None:
            hint = nearest(key, known.options)
            raise options[written].error(f"{use} has no option {written!r}; {hint}")
        if isinstance(allowed, tuple) and value not in allowed:
            hint = nearest(str(value), map(str, allowed))
            raise options[written].error(f"{value!r} is not known; {hint}")
        if isinstance(allowed, type) and type(value) is not allowed:
            wanted = "true or false" if allowed is bool else "a whole number"
            raise options[written].error(f"it must be {wanted}, not {value!r}")
        checked[key] = value
    return checked
