"""Resolves a benchmark's `model`, and checks shapes against it without running it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchcell_child.contract.catalogue import split_file_reference, split_module_reference
from benchcell_child.contract.model_catalogue import FAMILIES, MODELS, ModelEntry
from benchcell_child.contract.workload import TEST_PREFIX

from ..errors import nearest
from . import shape_checks
from .functions import Signature, inspect_function
from .reading.text import locate
from .reading.values import Value, normalized_key

_GIVEN_BY_THE_CELL = ("device", "dtype")  # a factory may take these, but a shape cannot set them
_TEST_FILES = ("test_*.py", "*_test.py", "conftest.py")
_BUILT_IN = {name.lower(): name for name in MODELS}


@dataclass(frozen=True)
class Tests:
    """The part of a pytest suite that a model names."""

    location: str  # of a folder or a file
    node: str  # what follows the file in a node id, if only some of its tests are meant

    @property
    def path(self) -> Path:
        return Path(self.location)


@dataclass(frozen=True)
class Model:
    """What is known about a model before it is run."""

    reference: str  # how the child finds it; a path in it is absolute
    name: str
    folder: str = ""  # where the child looks for a `py:` model that is not on the import path
    signature: Signature = field(default_factory=Signature)  # the shape keys that it takes
    entry: ModelEntry | None = None  # only for a built-in model or family
    files: dict[str, str] = field(default_factory=dict)  # the absolute path of each file it names
    tests: Tests | None = None  # set if it stands for these, each of which is a benchmark

    def check_shape(self, shape: Value) -> dict[str, Any]:
        """Returns the shape with the model's spelling of each key, and notes its files."""
        checked = {}
        for written, value in shape.data.items():
            key = self._key(written, shape)
            if key in checked:
                raise shape[written].error(f"{key!r} is set twice")
            checked[key] = _built_in_value(self.entry, key, shape[written]) if self.entry else value
        for key in self.signature.required:
            if key not in checked and key not in _GIVEN_BY_THE_CELL:
                raise shape.error(
                    f"{self.name} needs {key!r}; give it in `shapes`, or with --shape {key}=VALUE"
                )
        if self.entry and (check := shape_checks.BY_FAMILY.get(self.reference.partition(":")[0])):
            self.files.update(check(checked, self.entry.shape, shape))
        return checked

    def doubts(self, shape: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        """Yields each key that the factory would accept, though probably not as it is meant."""
        named = self.signature.beside_kwargs
        unset = {name.lower(): name for name in named if name not in shape}
        for key, value in shape.items():
            if key not in named and (meant := unset.get(normalized_key(key))):
                yield key, f"{key!r} goes to the **kwargs of {self.name}; did you mean {meant!r}?"
            elif isinstance(value, str) and key in self.signature.not_text:
                yield (
                    key,
                    (
                        f"{value!r} is read as text, which the {key} of {self.name} may not take; "
                        "write values as 1024, 0.5, false or [3, 224]"
                    ),
                )

    def _key(self, written: str, shape: Value) -> str:
        """The model's key that `written` means. Case is ignored, unless that is ambiguous."""
        if written in _GIVEN_BY_THE_CELL:
            raise shape[written].error(f"this is an axis of its own; set `{written}s` instead")
        if (keys := self.signature.keys) is None or written in keys:
            return written
        matches = [key for key in keys if key.lower() == written.lower()]
        if len(matches) != 1:
            valid = [key for key in keys if key not in _GIVEN_BY_THE_CELL]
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
    elif key == "texts":
        if type(value) is not str or not value:
            raise given.error(f"texts must be the path of a file, not {value!r}")
    elif type(default) is float:
        if type(value) not in (int, float):
            raise given.error(f"{key} must be a number, not {value!r}")
    elif key not in shape_checks.LIST_KEYS:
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


def names_tests(text: str, folder: Path) -> bool:
    """Whether a model is `pytest:PATH`, a node id, a test file or a folder of tests."""
    path, is_node, _ = text.strip().partition("::")
    if path.lower().startswith(TEST_PREFIX) or (is_node and path.endswith(".py")):
        return True
    if not path or is_built_in(path):
        return False
    file = locate(path, folder)
    if os.path.isdir(file):
        return any(any(file.rglob(pattern)) for pattern in _TEST_FILES)
    return any(map(file.match, _TEST_FILES))


def _resolve_tests(model: Value) -> Model:
    written = re.sub(f"(?i)^{TEST_PREFIX}", "", model.data.strip()).strip()
    path, _, node = written.partition("::")
    if not path:
        raise model.error("name the tests too, as in pytest:benchmarks")
    tests = Tests(str(model.source.paths.suite(locate(path, model.source.folder))), node)
    return Model(TEST_PREFIX, TEST_PREFIX + written, signature=Signature(()), tests=tests)


def resolve_model(model: Value) -> Model:
    """Reads a built-in model, FAMILY:NAME, FILE.py:FUNCTION, py:MODULE:FUNCTION or pytest:PATH."""
    if names_tests(model.data, model.source.folder):
        return _resolve_tests(model)
    reference = ":".join(part.strip() for part in model.data.split(":"))
    family, _, rest = reference.partition(":")
    family = family.lower()
    if name := _BUILT_IN.get(reference.lower()):
        return Model(name, name, signature=Signature(tuple(MODELS[name].shape)), entry=MODELS[name])
    if family in FAMILIES and rest:
        entry, name = FAMILIES[family], f"{family}:{rest}"
        files = {}
        if family == "hf" and (config := model.source.find(f"{rest}/config.json")).exists():
            files[rest] = str(config.parent)  # a local folder, and not a name on the hub
        return Model(name, name, signature=Signature(tuple(entry.shape)), entry=entry, files=files)
    if in_file := split_file_reference(reference):
        path, function = model.source.find(in_file[0]), in_file[1]
        return Model(
            f"{path}:{function}", function, signature=inspect_function(path, function, model)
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
        raise model.error(
            f"name the factory too: {reference}:FUNCTION, or for tests pytest:{reference}"
        )
    valid = [*MODELS, *(f"{known}:{rest or 'NAME'}" for known in FAMILIES)]
    forms = "write FILE.py:FUNCTION or py:MODULE:FUNCTION, or see `benchcell list --models`"
    raise model.error(f"there is no model {reference!r}; {nearest(reference, valid, forms)}")
