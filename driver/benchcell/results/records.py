"""The record of a cell, and its line in results.jsonl."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, TypeVar

from benchcell_child.contract.messages import Build, Provenance
from benchcell_child.contract.outcomes import ReasonCode
from benchcell_child.contract.outcomes import Status as Status

FORMAT = 1

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class CellWarning:
    code: str
    message: str


@dataclass(frozen=True)
class ProcessSamples:
    pid: int = 0
    samples_s: tuple[float, ...] = ()
    calls_per_sample: int | None = None
    page_faults_per_call: float | None = None
    cpus: tuple[int, ...] = ()
    sources: tuple[str, ...] = ()  # the user's files that the first child imported


@dataclass(frozen=True, kw_only=True)
class Record:
    """One cell's result. A value that was not measured is None. docs/results.md has each field."""

    format: int = FORMAT
    id: str
    benchmark: str
    shape: dict[str, Any]
    fuser: str
    mode: str
    dtype: str
    device: str
    threads: int
    dynamic: str = "static"
    status: Status
    reason: str | None = None
    phase: str | None = None
    skipped_by: str | None = None
    warnings: tuple[CellWarning, ...] = ()
    time_s: float | None = None
    baseline: str | None = None
    speedup: float | None = None
    speedup_interval: tuple[float, float] | None = None
    compile_s: float | None = None
    warm_compile_s: float | None = None
    peak_memory_bytes: int | None = None
    bytes_per_s: float | None = None
    flops_per_s: float | None = None
    accuracy: dict[str, Any] | None = None
    evidence: dict[str, Any] | None = None
    machine: dict[str, Any] | None = None
    launch: str | None = None
    allocator: str | None = None
    fingerprint: str | None = None
    processes: tuple[ProcessSamples, ...] = ()
    log: str | None = None
    reason_code: str | None = None


@dataclass(frozen=True)
class Measured:
    """A record, and what came with it."""

    record: Record
    log: str
    provenance: Provenance | None = None  # of a side with a tree: where its modules came from
    files: dict[str, dict[str, str]] = field(default_factory=dict)  # each extra pass's, as text
    # What its fingerprint was made from.
    build: Build | None = None
    sources: dict[str, str] = field(default_factory=dict)


def to_json(value: Any) -> str:
    return json.dumps(value, default=vars, allow_nan=False)


def to_line(value: Any) -> str:
    return to_json(value) + "\n"


def known_fields(kind: type[_Value], data: dict[str, Any]) -> _Value:
    """A later release may have added fields; they are ignored."""
    fields = kind.__dataclass_fields__  # type: ignore[attr-defined]
    return kind(
        **{k: tuple(v) if isinstance(v, list) else v for k, v in data.items() if k in fields}
    )


def _upgraded(data: dict[str, Any]) -> dict[str, Any]:
    """Fills in the fields that the first release did not write."""
    if "reason_code" not in data and (data.get("reason") or "").startswith("not found:"):
        return {**data, "reason_code": ReasonCode.NOT_FOUND.value}
    return data


def from_json(data: Any) -> Record:
    """Raises ValueError for anything that is not a record."""
    try:
        if data["format"] > FORMAT:
            raise ValueError(f"it has format {data['format']}; upgrade benchcell to read it")
        nested = {
            "status": Status(data["status"]),
            "warnings": [known_fields(CellWarning, item) for item in data.get("warnings") or ()],
            "processes": [
                known_fields(ProcessSamples, item) for item in data.get("processes") or ()
            ],
        }
        return known_fields(Record, {**_upgraded(data), **nested})
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"it is not a record ({error})") from None
