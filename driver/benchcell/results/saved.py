"""An output folder, read back: a run or a comparison."""

from __future__ import annotations

import contextlib
import functools
import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..plan.shards import Shard
from .comparisons import Comparison, OperatorChange, Verdict
from .folder import COMPARISON, RESULTS, RUN
from .reading import read_lines, read_records
from .records import Record, from_json, known_fields

_LOG_BYTES = 6000


@dataclass(frozen=True)
class Saved:
    folder: Path
    info: dict[str, Any]
    records: list[Record]
    comparisons: list[Comparison] | None = None  # None for a run

    @property
    def header(self) -> list[str]:
        return list(self.info.get("header", ()))

    @functools.cached_property
    def shard(self) -> Shard | None:
        with contextlib.suppress(KeyError, TypeError, AttributeError):
            return known_fields(Shard, self.info["shard"])
        return None

    @property
    def in_turns(self) -> bool:
        return "thresholds" in self.info

    def rerun(self, cell_id: str) -> str:
        return shlex.join([*self.info.get("rerun", ["benchcell", "run"]), "--cell", cell_id])

    def log_end(self, record: Record) -> str:
        """Empty where a child printed nothing. A path out of the folder is not followed."""
        path = (self.folder / (record.log or "")).resolve()
        if not path.is_relative_to(self.folder.resolve()) or not path.is_file():
            return ""
        lines = path.read_bytes()[-_LOG_BYTES:].decode(errors="replace").splitlines()
        return "" if all(line.startswith("[benchcell]") for line in lines) else "\n".join(lines)


def _comparison(data: Any) -> Comparison:
    try:
        nested = {side: data[side] and from_json(data[side]) for side in ("base", "head")}
        nested["operators"] = [known_fields(OperatorChange, x) for x in data.get("operators", ())]
        return known_fields(Comparison, {**data, **nested, "verdict": Verdict(data["verdict"])})
    except (KeyError, TypeError) as error:
        raise ValueError(f"it is not a comparison ({error})") from None


def read_info(folder: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, TypeError):  # the results stand without it
        return dict(json.loads((folder / RUN).read_text()))
    return {}


def read_saved(folder: Path, notice: Callable[[str], None]) -> Saved:
    info = read_info(folder)
    if (folder / RESULTS).exists():
        return Saved(folder, info, read_records(folder, notice))
    if (folder / COMPARISON).exists():
        return Saved(folder, info, [], read_lines(folder / COMPARISON, _comparison, notice))
    raise InputError(f"{folder} holds no {RESULTS} or {COMPARISON}; name a run's folder")
