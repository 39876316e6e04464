"""Matches the paths in `ignore_outputs` with the results of a call."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .results import Key, Kind, Results


def is_listed(key: Key, eager: Results, patterns: Sequence[str]) -> bool:
    """Whether `ignore_outputs` names a result, or something that holds it."""
    if key.kind is Kind.GRADIENT:
        return False
    paths = (key.path, eager.named_paths.get(key.path, key.path))
    for pattern in patterns:
        spellings = (pattern, f"output{pattern}", f"output.{pattern}", f"output[{pattern}]")
        for spelling in spellings:
            expression = re.escape(spelling).replace(r"\*", r"[^.\[\]]*") + r"($|[.\[])"
            if any(re.match(expression, path) for path in paths):
                return True
    return False


def unmatched(eager: Results, patterns: Sequence[str]) -> tuple[str, ...]:
    """Returns the patterns that name none of the results or inputs."""
    keys = [*eager.values, *(Key(Kind.WRITTEN_INPUT, path) for path in eager.inputs)]
    return tuple(p for p in patterns if not any(is_listed(key, eager, [p]) for key in keys))
