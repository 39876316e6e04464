"""The contents of fastest.json: for each model and shape, the fastest way that was found."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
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
    min_cosine: float | None = None  # these two admit reduced precision too
    max_score_drop: float | None = None
    only_saved_ways: bool = False  # whether a way could win only if it can be saved as a package
    max_p99_s: float | None = None  # the limit of --max-p99, which the later fields are for
    p99_s: float | None = None  # the winner's
    items_per_s: float | None = None  # or else rows of its batch, or calls
    is_best_setting: bool = False  # whether no other group of its benchmark has more of those
    too_slow: list[str] = field(default_factory=list)  # the ways that are over the limit

    @property
    def admits_loss(self) -> bool:
        return (self.min_snr_db, self.min_cosine, self.max_score_drop) != (None, None, None)


def with_best_settings(answers: Sequence[Fastest]) -> list[Fastest]:
    """Marks each benchmark's group with the most throughput, if the search had a latency limit."""
    able = sorted((one for one in answers if one.items_per_s), key=lambda one: one.items_per_s or 0)
    best = {one.benchmark: one for one in able}
    return [replace(one, is_best_setting=best.get(one.benchmark) is one) for one in answers]


def read_fastest(folder: Path, notice: Callable[[str], None]) -> list[Fastest] | None:
    """Reads a folder's fastest.json. Returns None if there is none, or if it is damaged."""
    import msgspec  # here, so that commands that read no results do not wait for the import

    path = folder / FASTEST
    if not path.exists():
        return None
    try:
        answers = upgrade.fastest(json.loads(path.read_bytes()))
        return with_best_settings(msgspec.convert(masked_data(answers), list[Fastest]))
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        notice(f"{path} is left out, because it cannot be read ({error})")
        return None
