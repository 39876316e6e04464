"""The table of settings: everything that a manifest can set, at its top or for one benchmark.

The JSON Schema, the command-line flags, the Python keywords and the hashes that `--resume` and
`merge` compare are all derived from this table. `--help` imports this module, so neither it nor
its imports may import yaml or jsonschema.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from benchcell_child.contract import catalogue
from benchcell_child.contract.workload import Workload

from ..cells import Cell, Side, Stopping
from . import kinds
from .gates import DEFAULT_GATES, GATES
from .kinds import Kind, list_of

# A class that has a field for a setting, and so carries its value to where it is used.
Carrier = type[Cell] | type[Side] | type[Workload] | type[Stopping]


@dataclass(frozen=True)
class Destination:
    """The field that receives a setting's value, and the value when nothing sets it."""

    carrier: Carrier | None  # None means Benchmark
    field: str
    default: Any


def _on(carrier: Carrier, field: str) -> Destination:
    """A field of every cell, side, workload or stopping rule. The default is the field's own."""
    defaults = {declared.name: declared.default for declared in dataclasses.fields(carrier)}
    return Destination(carrier, field, defaults[field])


def _on_benchmark(field: str, default: Any) -> Destination:
    """A field of Benchmark, for a setting that the planner itself must act on, such as an axis."""
    return Destination(None, field, default)


class Layering(Enum):
    """What happens when an option, a benchmark and the manifest's top set the same setting."""

    REPLACE = auto()  # an option replaces the benchmark's value, which replaces the top's
    MERGE = auto()  # as REPLACE, but for each key of a mapping
    ADD = auto()  # every layer's list applies
    ADJUST = auto()  # each layer's value is a function, which changes the result of those below


@dataclass(frozen=True)
class Flag:
    """How the command line and the Python API set a setting."""

    metavar: str
    name: str | None = None  # only if it differs from the setting's name
    comparisons_only: bool = False  # only compare, bisect and bisect-step have it


@dataclass(frozen=True)
class Setting:
    """One row of the table."""

    name: str  # its key in a manifest
    help: str  # "{default}" in it stands for the default
    kind: Kind
    destination: Destination
    flag: Flag | None = None
    layering: Layering = Layering.REPLACE
    changes_result: bool = True  # if not, `--resume` and `merge` ignore a change to it
    holds_paths: bool = False  # if so, `merge` ignores it, as checkouts are in different places

    @property
    def description(self) -> str:
        """The help text with the default filled in."""
        return self.help.replace("{default}", self.kind.show(self.destination.default))

    @property
    def keyword(self) -> str:
        """Its keyword in the Python API."""
        return self.flag.name if self.flag and self.flag.name else self.name

    @property
    def option(self) -> str:
        """Its flag as the user types it, such as `--shape`."""
        return "--" + self.keyword.replace("_", "-")


SETTINGS = (
    Setting(
        "shapes",
        "a shape axis such as batch=1,8 (repeat for more), or a file",
        kinds.SHAPES,
        _on_benchmark("shapes", None),  # the model's own default shape
        Flag("KEY=VALUES", name="shape"),
    ),
    Setting(
        "fusers",
        "fusers or the manifest's variants; the first is the baseline",
        list_of(kinds.FUSER),
        _on_benchmark("variants", ("eager", "inductor")),
        Flag("LIST"),
    ),
    Setting(
        "modes",
        "eval, backward, train, call",
        list_of(kinds.MODE),
        _on_benchmark("modes", (Workload.mode,)),
        Flag("LIST"),
    ),
    Setting(
        "dtypes",
        "native, float32, bfloat16, amp-bfloat16, ...",
        list_of(kinds.DTYPE),
        _on_benchmark("dtypes", (Workload.dtype,)),
        Flag("LIST"),
    ),
    Setting(
        "devices",
        "cpu, cuda, cuda:1, ...",
        list_of(kinds.DEVICE),
        _on_benchmark("devices", (Workload.device,)),
        Flag("LIST"),
    ),
    Setting(
        "threads",
        "numbers, or all",
        list_of(kinds.THREADS),
        _on_benchmark("threads", (Workload.threads,)),
        Flag("LIST"),
    ),
    Setting(
        "dynamic",
        "static, batch, all",
        list_of(kinds.DYNAMIC),
        _on_benchmark("dynamic", (Workload.dynamic,)),
        Flag("LIST"),
    ),
    Setting(
        "timeout",
        "how long one process may run, not counting the time it is frozen (default {default})",
        kinds.DURATION,
        _on(Cell, "timeout_s"),
        Flag("TIME"),
        changes_result=False,
    ),
    Setting(
        "memory_limit",
        "how much memory one child may use",
        kinds.SIZE,
        _on(Cell, "memory_limit_bytes"),
        changes_result=False,
    ),
    Setting(
        "precision",
        "the half-width to aim for in an interval; given to compare, it keeps timing past a clear "
        "verdict (default {default})",
        kinds.PERCENTAGE,
        _on(Stopping, "precision"),
        Flag("PERCENT"),
    ),
    Setting(
        "budget",
        "time per cell for replicates beyond the first five (default {default})",
        kinds.DURATION_OR_ZERO,
        _on(Stopping, "budget_s"),
        Flag("TIME"),
    ),
    Setting(
        "threshold",
        "the slow-down to look for (default {default})",
        kinds.PERCENTAGE,
        _on_benchmark("threshold", 0.05),  # only a comparison uses it
        Flag("PERCENT", comparisons_only=True),
    ),
    Setting(
        "gate",
        "what to fail on besides time: output, memory, compile, graph-breaks, p99, all, none, or "
        "memory=5%; +NAME and -NAME adjust the list (default {default})",
        GATES,
        _on_benchmark("gates", DEFAULT_GATES),  # only a comparison uses it
        Flag("LIST", comparisons_only=True),
        layering=Layering.ADJUST,
    ),
    Setting(
        "latency",
        "how many single calls to time for percentiles; true means 1,000",
        kinds.LATENCY,
        _on(Cell, "latency_calls"),
        Flag("CALLS"),
    ),
    Setting(
        "check",
        "whether to check each cell's outputs against eager's",
        kinds.BOOLEAN,
        _on(Cell, "check"),
    ),
    Setting(
        "tolerance",
        "how far an output may be from eager's",
        kinds.TOLERANCE,
        _on(Cell, "tolerance"),
    ),
    Setting(
        "min_snr_db",
        "the lowest signal-to-noise ratio for a quantised variant, or one with a narrower dtype",
        kinds.DECIBELS,
        _on(Cell, "min_snr_db"),
    ),
    Setting(
        "min_cosine",
        "for the same variants, the lowest cosine with eager's output for any item of a batch",
        kinds.number("a number from 0 to 1", minimum=0, maximum=1),
        _on(Cell, "min_cosine"),
    ),
    Setting(
        "max_score_drop",
        "for the same variants, how far the factory's `score` may fall below eager's",
        kinds.number("a number such as 0.01", minimum=0),
        _on(Cell, "max_score_drop"),
    ),
    Setting(
        "ignore_outputs",
        "the outputs that the check leaves out, such as the indices of a topk with ties",
        kinds.list_of(kinds.OUTPUT_PATH, fewest=0),
        _on(Cell, "ignore_outputs"),
    ),
    Setting(
        "allocator",
        "system leaves malloc as it is; steady keeps freed memory in the process; auto is system, "
        "and also tries steady where that matters",
        kinds.one_of(["auto", "steady", "system"]),
        _on(Side, "allocator"),
    ),
    Setting(
        "cache",
        "warm, or cold to flush the device's caches before each timed call",
        kinds.one_of(["warm", "cold"]),
        _on(Workload, "cache"),
    ),
    Setting(
        "optimizer",
        "what updates the weights in mode train: sgd, adam or adamw",
        kinds.one_of(catalogue.OPTIMIZERS),
        _on(Workload, "optimizer"),
    ),
    Setting(
        "env",
        "environment variables for the children",
        kinds.ENV,
        _on_benchmark("env", {}),  # the planner adds each variant's variables to it
        layering=Layering.MERGE,
    ),
    Setting(
        "pythonpath",
        "folders to add to the children's import path",
        list_of(kinds.FOLDER, fewest=0),
        _on(Side, "pythonpath"),
        holds_paths=True,
    ),
    Setting(
        "preload",
        "modules to import once, before the children are forked",
        list_of(kinds.MODULE, fewest=0),
        _on(Side, "preload"),
    ),
    Setting(
        "pytest_args",
        "options for pytest, as in --pytest-args='-m \"not slow\"'",
        kinds.WORDS,
        _on_benchmark("pytest_args", ()),
        Flag("WORDS"),
    ),
    Setting(
        "seed",
        "the random seed for weights and inputs",
        kinds.integer(0, 2**32 - 1),
        _on(Workload, "seed"),
    ),
    Setting(
        "skip",
        "rules that say which cells not to run, and why",
        list_of(kinds.SKIP_RULE, fewest=0),
        _on_benchmark("skips", ()),
        layering=Layering.ADD,
    ),
    Setting(
        "skip_lists",
        "skip lists in the format of PyTorch's dynamo benchmarks",
        list_of(kinds.SKIP_LIST, fewest=0),
        _on_benchmark("skip_lists", ()),
    ),
)
