"""Resolves a benchmark's `model`, and fits shapes to it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from benchcell_child.contract.catalogue import split_file_reference, split_module_reference
from benchcell_child.contract.model_catalogue import FAMILIES, MODELS, ModelEntry

from ..errors import nearest
from . import tbe
from .functions import inspect_function
from .reading.values import Value

_GIVEN_BY_THE_CELL = ("device", "dtype")
_BUILT_IN = {name.lower(): name for name in MODELS}


@dataclass(frozen=True)
class Model:
    reference: str  # with an absolute path, if it has one
    name: str
    folder: str = ""
    keys: tuple[str, ...] | None = None
    required: tuple[str, ...] = ()
    entry: ModelEntry | None = None  # of a built-in model or a family
    files: dict[str, str] = field(default_factory=dict)  # where each path that it was given leads

    def fit(self, shape: Value) -> dict[str, Any]:
        fitted = {}
        for written, value in shape.data.items():
            key = self._key(written, shape)
            if key in fitted:
                raise shape[written].error(f"{key!r} is set twice")
            fitted[key] = _typed(self.entry, key, shape[written]) if self.entry else value
        for key in self.required:
            if key not in fitted and key not in _GIVEN_BY_THE_CELL:
                raise shape.error(
                    f"{self.name} needs {key!r}; give it in `shapes`, or with --shape {key}=VALUE"
                )
        if self.entry and "tables" in self.entry.shape:
            self.files.update(tbe.check(fitted, self.entry.shape, shape))
        return fitted

    def _key(self, written: str, shape: Value) -> str:
        if written in _GIVEN_BY_THE_CELL:
            raise shape[written].error(f"this is an axis of its own; set `{written}s` instead")
        if self.keys is None or written in self.keys:
            return written
        alike = [key for key in self.keys if key.lower() == written.lower()]
        if len(alike) != 1:
            valid = [key for key in self.keys if key not in _GIVEN_BY_THE_CELL]
            raise shape[written].error(
                f"{self.name} has no shape key {written!r}; {nearest(written, valid)}"
            )
        return alike[0]


def _typed(entry: ModelEntry, key: str, given: Value) -> Any:
    """A built-in model's value must be of its default's kind."""
    value, default = given.data, entry.shape[key]
    if key in entry.choices:
        value = value.strip().lower() if isinstance(value, str) else value
        if value not in entry.choices[key]:
            hint = nearest(str(value), map(str, entry.choices[key]))
            raise given.error(f"{key} cannot be {value!r}; {hint}")
    elif type(default) is bool:
        if type(value) is not bool:
            raise given.error(f"{key} must be true or false, not {value!r}")
    elif type(default) is float:
        if type(value) not in (int, float):
            raise given.error(f"{key} must be a number, not {value!r}")
    elif key not in ("tables", "bags"):
        if type(value) not in (int, float) or value < 1 or value != int(value):
            hint = "; for every combination, make `shapes` a mapping" * isinstance(value, list)
            raise given.error(f"{key} must be a whole number from 1, not {value!r}{hint}")
        return int(value)
    return value


def is_built_in(name: str) -> bool:
    return name.lower() in _BUILT_IN


def resolve_model(model: Value) -> Model:
    reference = ":".join(part.strip() for part in model.data.split(":"))
    family, _, rest = reference.partition(":")
    family = family.lower()
    if name := _BUILT_IN.get(reference.lower()):
        return Model(name, name, keys=tuple(MODELS[name].shape), entry=MODELS[name])
    if family in FAMILIES and rest:
        entry, name = FAMILIES[family], f"{family}:{rest}"
        config = model.source.find(f"{rest}/config.json") if family == "hf" else None
        files = {rest: str(config.parent)} if config and config.exists() else {}
        return Model(name, name, keys=tuple(entry.shape), entry=entry, files=files)
    if in_file := split_file_reference(reference):
        path, function = model.source.find(in_file[0]), in_file[1]
        signature = inspect_function(path, function, model)
        return Model(f"{path}:{function}", function, "", signature.keys, signature.required)
    if in_module := split_module_reference(f"{family}:{rest}"):
        parts = in_module[0].split(".")
        beside = model.source.find("/".join(parts) + ".py")
        folder = beside.parents[min(len(parts), len(beside.parents)) - 1]
        return Model(f"py:{rest}", in_module[1], str(folder))
    if reference.endswith(".py"):
        raise model.error(f"name the factory too: {reference}:FUNCTION")
    valid = [*MODELS, *(f"{known}:{rest or 'NAME'}" for known in FAMILIES)]
    hint = nearest(reference, valid)
    if not hint.startswith("did"):
        hint = "write FILE.py:FUNCTION or py:MODULE:FUNCTION, or see `benchcell list --models`"
    raise model.error(f"there is no model {reference!r}; {hint}")
