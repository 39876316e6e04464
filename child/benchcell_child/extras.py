"""Imports optional libraries."""

from __future__ import annotations

from typing import Any

from .failures import UnsupportedHere, describe
from .winner.runtimes import import_quietly


def require(module: str, package: str) -> Any:
    """Imports a module, or skips the cell with a reason that says to install `package`."""
    try:
        return import_quietly(module)
    except (ImportError, OSError, RuntimeError, AttributeError) as error:
        library = module.partition(".")[0]
        if isinstance(error, ModuleNotFoundError) and error.name == library:
            raise UnsupportedHere(f"{library} is not installed (pip install {package})") from None
        raise UnsupportedHere(
            f"{library} does not load beside this torch: {describe(error)}; "
            f"install a version that matches (pip install {package})"
        ) from None
