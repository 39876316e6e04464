"""The contents of fastest.json: for each model and shape, the fastest way that was found."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..masking import masked_data
from . import upgrade
from .folder import FASTEST


@dataclass(frozen=True, kw_only=True)
class Fastest:
    """The answer for one group. Without a winner, `fuser` and its figures are None."""

    benchmark: str
    shape: dict[str, Any]
    fuser: str | None = None
    speedup: float | None = None
    speedup_interval: tuple[float, float] | None = None
    ties: list[str] = field(default_factory=list)  # the ways that are not clearly slower
    group: str = ""  # as in the records, which hold the other figures of every way
    baseline_fuser: str | None = None
    lossless_fuser: str | None = None  # the fastest way that passes the ordinary check
    min_snr_db: float | None = None  # the floor down to which reduced precision was admitted
    not_tried: dict[str, str] = field(default_factory=dict)  # the reason, by the way's name
    # The manifest's `tolerance`, for each way that was checked against one and not the default.
    tolerances: dict[str, float] = field(default_factory=dict)


def read_fastest(folder: Path, notice: Callable[[str], None]) -> list[Fastest] | None:
    """Reads a folder's fastest.json. Returns None if there is none, or if it is damaged."""
    import msgspec  # here, so that commands that read no results do not wait for the import

    path = folder / FASTEST
    if not path.exists():
        return None
    try:
        answers = upgrade.fastest(json.loads(path.read_bytes()))
        return msgspec.convert(masked_data(answers), list[Fastest])
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        notice(f"{path} is left out, because it cannot be read ({error})")
        return None
