"""Looks up torch's private names, each written as a string: `package.module:attribute`.

Strings have two advantages over imports. Nothing is imported until it is needed, and a test can
collect every name from the source and check that it still exists in the installed torch.
"""

from __future__ import annotations

import contextlib
import importlib
import pkgutil
import sys
from collections.abc import Iterable
from typing import Any


def lookup(name: str) -> Any:
    """Imports the module and returns its attribute. Raises ImportError or AttributeError."""
    return pkgutil.resolve_name(name)


def lookup_if_imported(name: str, default: Any) -> Any:
    """Returns the attribute, or `default` if it is missing or its module is not imported yet."""
    module, _, attribute = name.partition(":")
    return getattr(sys.modules.get(module), attribute, default)


def assign(name: str, value: Any) -> None:
    """Sets an attribute of a module, or of a class: `package.module:Class.attribute`."""
    module, _, path = name.partition(":")
    owner, _, attribute = path.rpartition(".")
    setattr(lookup(f"{module}:{owner}"), attribute, value)


def import_available(modules: Iterable[str]) -> None:
    """Imports those modules that can be imported. A cell that needs another reports the error."""
    for module in modules:
        with contextlib.suppress(Exception):
            importlib.import_module(module)
