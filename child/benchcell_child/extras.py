"""Imports optional libraries. A cell that lacks one is skipped, with the install command."""

from __future__ import annotations

import importlib
from typing import Any

from .failures import UnsupportedHere, describe


def require(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except (ImportError, OSError, RuntimeError, AttributeError) as error:
        top = module.partition(".")[0]
        if isinstance(error, ModuleNotFoundError) and error.name == top:
            raise UnsupportedHere(f"{top} is not installed (pip install {package})") from None
        raise UnsupportedHere(
            f"{top} does not load beside this torch: {describe(error)}; "
            f"install a version that matches (pip install {package})"
        ) from None
