"""Resolves a benchmark's `model`, and fits shapes to it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from benchcell_child.catalogue import MODELS, split_file_reference, split_module_reference

from ..errors import nearest
from .document import Value
from .functions import inspect_function

_GIVEN_BY_THE_CELL = ("device", "dtype")


@dataclass(frozen=True)
class Model:
    reference: str  # with an absolute path, if it has one
    name: str
    folder: str = ""
    keys: tuple[str, ...] | None = None
    required: tuple[str, ...] = ()
    defaults: dict[str, object] = field(default_factory=dict)  # of a built-in model

    def fit(self, shape: Value) -> dict[str, Any]:
        fitted = {}
        for written, value in shape.data.items():
            key = self._key(written, shape)
            if key in fitted:
                raise shape[written].error(f"{key!r} is set twice")
            if type(self.defaults.get(key)) is int:
                if type(value) not in (int, float) or value < 1 or value != int(value):
                    raise shape[written].error(_not_a_size(key, value))
                value = int(value)
            fitted[key] = value
        for key in self.required:
            if key not in fitted and key not in _GIVEN_BY_THE_CELL:
                raise shape.error(
                    f"{self.name} needs {key!r}; give it in `shapes`, or with --shape {key}=VALUE"
                )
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


def _not_a_size(key: str, value: object) -> str:
    hint = "; for every combination, make `shapes` a mapping" if isinstance(value, list) else ""
    return f"{key} must be a whole number from 1, not {value!r}{hint}"


def resolve_model(model: Value) -> Model:
    reference = ":".join(part.strip() for part in model.data.split(":"))
    if entry := MODELS.get(reference.lower()):
        name = reference.lower()
        return Model(name, name, keys=tuple(entry.shape), defaults=entry.shape)
    if in_file := split_file_reference(reference):
        path, function = model.source.find(in_file[0]), in_file[1]
        signature = inspect_function(path, function, model)
        return Model(f"{path}:{function}", function, "", signature.keys, signature.required)
    family, _, rest = reference.partition(":")
    if in_module := split_module_reference(f"{family.lower()}:{rest}"):
        parts = in_module[0].split(".")
        beside = model.source.find("/".join(parts) + ".py")
        folder = beside.parents[min(len(parts), len(beside.parents)) - 1]
        return Model(f"py:{rest}", in_module[1], str(folder))
    if reference.endswith(".py"):
        raise model.error(f"name the factory too: {reference}:FUNCTION")
    if rest:
        raise model.error(f"{reference!r} is not FILE.py:FUNCTION or py:MODULE:FUNCTION")
    raise model.error(f"there is no built-in model {reference!r}; {nearest(reference, MODELS)}")
