"""Reads pip requirements, such as `transformers==4.38.1`.

`packaging` is imported only when there is a requirement, so that other commands start sooner.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import InputError
from .reading.text import locate

_FORMS = "write NAME==VERSION, NAME @ URL, NAME @ FOLDER or the path of a wheel"


def read_requirements(texts: Iterable[str], folder: Path, place: str) -> tuple[str, ...]:
    """Returns the requirements in one spelling and order. Paths are relative to `folder`."""
    return tuple(sorted({_read(text.strip(), folder, place) for text in texts}))


def _read(text: str, folder: Path, place: str) -> str:
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name, parse_wheel_filename

    try:
        if text.endswith(".whl") and "@" not in text.partition("/")[0]:
            requirement = Requirement(parse_wheel_filename(Path(text).name)[0])
            requirement.url = text
        else:
            requirement = Requirement(text)
    except ValueError:
        raise InputError(f"{place}: {text!r} is not a requirement; {_FORMS}") from None
    requirement.name = canonicalize_name(requirement.name)
    if requirement.url and "://" not in requirement.url:
        path = locate(requirement.url, folder)
        if not path.exists():
            raise InputError(f"{place}: there is no {path}")
        requirement.url = path.resolve().as_uri()
    return str(requirement)


def read_package(text: str, place: str) -> str:
    """Reads a package's name, which may have extras, as in `transformers[torch]`."""
    if not re.fullmatch(r"[\w.-]+(\[[\w, .-]+\])?", text.strip()) or text.endswith(".whl"):
        raise InputError(f"{place}: {text!r} is not a package's name; write it without a version")
    return _read(text.strip(), Path(), place)


def names_of(requirements: Iterable[str]) -> tuple[str, ...]:
    """Returns the packages that some requirements name, sorted and each once."""
    return tuple(sorted(set(map(name_of, requirements))))


def name_of(requirement: str) -> str:
    """Returns the package that a requirement names, in its canonical spelling."""
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    return canonicalize_name(Requirement(requirement).name)


def is_pinned(requirement: str) -> bool:
    """Whether a requirement names one release, so that it means the same tomorrow."""
    from packaging.requirements import Requirement

    return any(
        bound.operator in ("==", "===") and "*" not in bound.version
        for bound in Requirement(requirement).specifier
    )


def combined(of_variant: Sequence[str], of_side: Sequence[str]) -> tuple[str, ...]:
    """Adds a side's requirements to a variant's. For a package in both, the variant's counts."""
    taken = names_of(of_variant)
    return tuple(sorted([*of_variant, *(text for text in of_side if name_of(text) not in taken)]))
