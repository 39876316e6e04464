"""The record of a cell, which is one line of results.jsonl.

A new field needs a default, so that older files still open.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypedDict

from benchcell_child.contract.messages import Build, Provenance
from benchcell_child.contract.outcomes import Status as Status
from benchcell_child.contract.outcomes import Word

from .causes import Cause
from .metric_changes import MetricChange

FORMAT = 1


class WarningCode(Word):
    """The `code` of a warning in a record. docs/results.md explains each one."""

    MUTATES_INPUTS = "mutates-inputs"
    DENORMALS = "denormals"
    NONDETERMINISTIC = "nondeterministic"
    NO_OUTPUT = "no-output"
    NOT_EAGER = "not-eager"
    UNCHECKED = "unchecked"
    UNSTABLE = "unstable"
    IMPRECISE = "imprecise"
    OVERSUBSCRIBED = "oversubscribed"
    NOT_INTERLEAVED = "not-interleaved"
    PAGE_FAULTS = "page-faults"
    NOT_FINITE = "not-finite"
    FRAGILE = "fragile"
    UNFINISHED = "unfinished"
    CACHED = "cached"
    COUNTED = "counted"
    UNEVEN = "uneven"
    LAUNCH_BOUND = "launch-bound"
    THROTTLED = "throttled"
    DEVICE_SHARED = "device-shared"
    DEVICE_FULL = "device-full"
    COPIES_WEIGHTS = "copies-weights"


@dataclass(frozen=True)
class CellWarning:
    """A reason to read a cell's numbers with care. `code` is the value of a `WarningCode`."""

    code: str
    message: str


@dataclass(frozen=True)
class ProcessSamples:
    """The timings that one child process took: one sample for each of its turns."""

    pid: int = 0
    samples_s: tuple[float, ...] = ()
    calls_per_sample: int | None = None
    page_faults_per_call: float | None = None
    cpus: tuple[int, ...] = ()
    sources: tuple[str, ...] = ()  # the user's files that the first child imported
    forked: bool = False  # from an earlier child; only saved results have that


@dataclass(frozen=True)
class Latency:
    """Percentiles of single calls. One is None unless at least ten calls lie beyond it."""

    calls: int
    p50_s: float | None
    p90_s: float | None
    p99_s: float | None
    max_s: float


class Accuracy(TypedDict, total=False):
    """The result of the output check."""

    method: str | None  # the value of a `CheckMethod`
    max_abs_error: float | None
    snr_db: float | None
    equal_share: float | None
    cosine: float
    score: float
    eager_score: float
    tolerance: float | None
    min_snr_db: float
    ignored: list[str]
    new_values: bool
    note: str | None


class Evidence(TypedDict, total=False):
    """What shows that the fuser ran: the keys that the driver uses. A fuser may add others."""

    graphs: int | None
    graph_breaks: int | None
    graph_break_reasons: list[str] | None
    graph_breaks_counted_by: str  # only if they were not counted as they are today
    fusion_groups: int | None
    dynamic_dims: dict[str, list[int]]
    weights: str
    missing_weights: str
    cannot_save: str
    packages: dict[str, str]
    modules: dict[str, str]
    pytest: dict[str, Any]  # a test's `name`, `group`, `param`, `params` and `extra_info`


class Machine(TypedDict, total=False):
    """The hardware and software that a cell ran on: the keys that the driver uses."""

    host: str | None
    system: str | None
    cpu: str | None
    cpus: int | None
    accelerator: str | None
    accelerator_driver: str | None
    python: str | None
    torch: str | None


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
    accuracy: Accuracy | None = None
    evidence: Evidence | None = None
    machine: Machine | None = None
    launch: str | None = None
    allocator: str | None = None
    fingerprint: str | None = None
    processes: tuple[ProcessSamples, ...] = ()
    log: str | None = None
    reason_code: str | None = None
    group: str = ""  # the same for the cells that differ only in fuser
    axes: dict[str, str] = field(default_factory=dict)  # as the id has them: {"mode": "train"}
    baseline_fuser: str | None = None
    mean_s: float | None = None
    fuser_kind: str | None = None  # the value of a `FuserKind`
    latency: Latency | None = None
    device_time_s: float | None = None
    cache: str = "warm"
    # With --profile, for a cell that is slower than its baseline. The share is None without it.
    causes: tuple[Cause, ...] = ()
    explained_share: float | None = None
    items_per_s: float | None = None
    unit: str | None = None  # what the items are, such as "tokens"
    optimizer: str = "sgd"  # it is used only in mode train
    steady_time_s: float | None = None  # under the steady allocator, if that makes a difference
    group_times_s: tuple[float, float] | None = None  # of its fast and its slow processes
    speedup_allocator: str | None = None  # set if the speed-up was not taken under `allocator`
    wall_latency: Latency | None = None  # with the time that other processes had the CPU
    first_token_s: float | None = None
    # Of a new process that loads the package that `fastest` saved, and calls it.
    startup_s: float | None = None
    process_memory_bytes: int | None = None


def has_warning(record: Record | None, code: WarningCode) -> bool:
    return record is not None and any(warning.code == code for warning in record.warnings)


def machine_fact(records: Iterable[Record | None], key: str) -> str:
    """Lists the values of one fact about the machine. A run on a cluster can have several."""
    values = (record.machine.get(key) for record in records if record and record.machine)
    return ", ".join(sorted({str(value) for value in values if value}))


def is_unchecked(record: Record) -> bool:
    return has_warning(record, WarningCode.UNCHECKED)


def is_fragile(record: Record) -> bool:
    return has_warning(record, WarningCode.FRAGILE)


@dataclass(frozen=True)
class Measured:
    """A record, with the log, files and facts that were collected while its cell was measured."""

    record: Record
    log: str
    provenance: Provenance | None = None  # where its modules came from, if its side has a tree
    # The text files of the extra passes, by the kind of pass and then by file name.
    files: dict[str, dict[str, str]] = field(default_factory=dict)
    # What the record's fingerprint was computed from. `sources` maps a path to its digest.
    build: Build | None = None
    sources: dict[str, str] = field(default_factory=dict)
    # On the head side of a comparison, how each metric besides the time differs from the base's.
    changes: dict[str, MetricChange] = field(default_factory=dict)
    # On the head side of a comparison, why it is slower. None if that was not looked into.
    causes: tuple[Cause, ...] | None = None
    is_behind: bool = False  # whether a race has shown that another member is faster


def to_json(value: Any) -> str:
    """Writes dataclasses and plain values as strict JSON. NaN and infinity raise ValueError."""
    return json.dumps(value, default=vars, allow_nan=False)


def to_line(value: Any) -> str:
    """Writes a value as one line of a .jsonl file."""
    return to_json(value) + "\n"
