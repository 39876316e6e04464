"""Resolves a benchmark's `model`, and checks shapes against it without running it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from benchcell_child.contract.catalogue import split_file_reference, split_module_reference
from benchcell_child.contract.model_catalogue import FAMILIES, MODELS, ModelEntry

from ..errors import nearest
from . import hf, tbe
from .functions import inspect_function
from .reading.values import Value

_GIVEN_BY_THE_CELL = ("device", "dtype")  # a factory may take these, but a shape cannot set them
_BUILT_IN = {name.lower(): name for name in MODELS}
# Checks of a whole shape, for the families of models whose keys depend on each other. A check
# returns the files that the shape names.
_SHAPE_CHECKS = {"tbe": tbe.check, "hf": hf.check}


@dataclass(frozen=True)
class Model:
    """What is known about a model before it is run."""

    reference: str  # how the child finds it; a path in it is absolute
    name: str
    folder: str = ""  # where the child looks for a `py:` model that is not on the import path
    keys: tuple[str, ...] | None = None  # the shape keys that it takes; None if any might do
    required: tuple[str, ...] = ()
    beside_kwargs: tuple[str, ...] = ()  # the factory's named parameters, if `keys` is None
    entry: ModelEntry | None = None  # only for a built-in model or family
    files: dict[str, str] = field(default_factory=dict)  # the absolute path of each file it names

    def check_shape(self, shape: Value) -> dict[str, Any]:
        """Returns the shape with the model's spelling of each key, and notes its files."""
        checked = {}
        for written, value in shape.data.items():
            key = self._key(written, shape)
            if key in checked:
                raise shape[written].error(f"{key!r} is set twice")
            checked[key] = _built_in_value(self.entry, key, shape[written]) if self.entry else value
        for key in self.required:
            if key not in checked and key not in _GIVEN_BY_THE_CELL:
                raise shape.error(
                    f"{self.name} needs {key!r}; give it in `shapes`, or with --shape {key}=VALUE"
                )
        if self.entry and (check := _SHAPE_CHECKS.get(self.reference.partition(":")[0])):
            self.files.update(check(checked, self.entry.shape, shape))
        return checked

    def _key(self, written: str, shape: Value) -> str:
        """The model's key that `written` means. Case is ignored, unless that is ambiguous."""
        if written in _GIVEN_BY_THE_CELL:
            raise shape[written].error(f"this is an axis of its own; set `{written}s` instead")
        if self.keys is None or written in self.keys:
            return written
        matches = [key for key in self.keys if key.lower() == written.lower()]
        if len(matches) != 1:
            valid = [key for key in self.keys if key not in _GIVEN_BY_THE_CELL]
            raise shape[written].error(
                f"{self.name} has no shape key {written!r}; {nearest(written, valid)}"
            )
        return matches[0]


def _built_in_value(entry: ModelEntry, key: str, given: Value) -> Any:
    """Checks that a built-in model's shape value has the same type as its default."""
    value, default = given.data, entry.shape[key]
    if key in entry.choices:
        value = str(value).strip().lower() if isinstance(value, str | None) else value
        if value not in entry.choices[key]:
            hint = nearest(str(value), map(str, entry.choices[key]))
            raise given.error(f"{key} cannot be {value!r}; {hint}")
    elif type(default) is bool or key == "pretrained":
        if type(value) is not bool:
            raise given.error(f"{key} must be true or false, not {value!r}")
    elif type(default) is float:
        if type(value) not in (int, float):
            raise given.error(f"{key} must be a number, not {value!r}")
    elif key not in tbe.LIST_KEYS:
        least = 0 if key in entry.may_be_zero else 1
        if type(value) not in (int, float) or value < least or value != int(value):
            problem = f"{key} must be a whole number from {least}, not {value!r}"
            if isinstance(value, list):
                problem += "; for every combination, make `shapes` a mapping"
            raise given.error(problem)
        return int(value)
    return value


def is_built_in(name: str) -> bool:
    return name.lower() in _BUILT_IN


def resolve_model(model: Value) -> Model:
    """Reads a built-in model's name, FAMILY:NAME, FILE.py:FUNCTION or py:MODULE:FUNCTION."""
    reference = ":".join(part.strip() for part in model.data.split(":"))
    family, _, rest = reference.partition(":")
    family = family.lower()
    if name := _BUILT_IN.get(reference.lower()):
        return Model(name, name, keys=tuple(MODELS[name].shape), entry=MODELS[name])
    if family in FAMILIES and rest:
        entry, name = FAMILIES[family], f"{family}:{rest}"
        files = {}
        if family == "hf" and (config := model.source.find(f"{rest}/config.json")).exists():
            files[rest] = str(config.parent)  # a local folder, and not a name on the hub
        return Model(name, name, keys=tuple(entry.shape), entry=entry, files=files)
    if in_file := split_file_reference(reference):
        path, function = model.source.find(in_file[0]), in_file[1]
        signature = inspect_function(path, function, model)
        return Model(
            f"{path}:{function}",
            function,
            keys=signature.keys,
            required=signature.required,
            beside_kwargs=signature.beside_kwargs,
        )
    if in_module := split_module_reference(f"{family}:{rest}"):
        # The folder to import from, if the module turns out to be beside the manifest.
        parts = in_module[0].split(".")
        module_file = model.source.find("/".join(parts) + ".py")
        folder = module_file.parents[min(len(parts), len(module_file.parents)) - 1]
        return Model(f"py:{rest}", in_module[1], str(folder))
    if ".ipynb" in reference:
        raise model.error(
            "a notebook cannot be imported; save the model's cell with %%writefile models.py"
        )
    if ".PY:" in reference:
        raise model.error("Python imports only files that end in .py, in lower case; rename it")
    if reference.endswith(".py"):
        raise model.error(f"name the factory too: {reference}:FUNCTION")
    valid = [*MODELS, *(f"{known}:{rest or 'NAME'}" for known in FAMILIES)]
    forms = "write FILE.py:FUNCTION or py:MODULE:FUNCTION, or see `benchcell list --models`"
    raise model.error(f"there is no model {reference!r}; {nearest(reference, valid, forms)}")
