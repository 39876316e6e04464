"""The request of each command that measures or joins results, and the options that they share."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from ..errors import InputError
from ..manifest.overrides import Overrides
from ..manifest.plan import shards
from ..manifest.reading import quantities
from ..manifest.reading.values import CommandLine, Node, Value
from ..metrics import GATE_METRICS
from ..processes.machine.launch_context import DEFAULT_LAUNCH, Launch
from .options import Form, Request, option, switch

Jobs = int | Literal["auto"]

# The values of --for: a cell's verdict, or the name of a metric that gets worse.
_REGRESSIONS = ("slower", "faster", "broken", *GATE_METRICS)
_BUILD_TIMEOUT = "3h"  # long, because the project may be PyTorch itself
_FILTER: dict[str, Any] = {
    "section": "filters (each keeps a selected cell's baseline)",
    "form": Form.REPEATED,
}
_REVISION = "a revision (default: the working tree)"
_OWN_PYTHON = "this side's interpreter; {tree} in it stands for the side's folder"
_OWN_LOCK = "this side's lock file or requirements file"
_OWN_PACKAGE = "install this for this side only, as in numpy==2.1.0; it can be repeated"


def _jobs(text: str) -> Jobs:
    if text == "auto":
        return "auto"
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) < 1:
        raise InputError(f"--jobs must be a whole number of at least 1, or auto, not {text!r}")
    return int(text)


def _shard(text: str) -> str:
    shards.parse(text)
    return text


def _seconds(flag: str, text: str) -> float:
    return quantities.duration(Value(text, CommandLine(flag, Path(), Node(text))))


def _bound(name: str, text: str, least: float, most: float, example: str) -> float:
    with contextlib.suppress(ValueError):
        number = float(text.lower().removesuffix("db"))
        if math.isfinite(number) and least <= number <= most:
            return number
    raise InputError(f"--{name.replace('_', '-')} must be a number {example}, not {text!r}")


def _duration(flag: str, text: str) -> str:
    _seconds(flag, text)
    return text


@dataclass(frozen=True, kw_only=True)
class Selection(Request):
    """Which cells to work on, and the settings that replace their manifest's."""

    targets: tuple[str, ...] = option(
        "TARGET",
        "a manifest, a shipped manifest's name, or a model (default: default)",
        Form.SEVERAL,
        flag=None,
    )
    keep: tuple[str, ...] = option(
        "PATTERN", "keep cells whose id matches this regex", flag="-k", repeats=False, **_FILTER
    )
    drop: tuple[str, ...] = option(
        "PATTERN", "leave out cells whose id matches", flag="-x", repeats=False, **_FILTER
    )
    cells: tuple[str, ...] = option("ID", "pick this cell", flag="--cell", repeats=False, **_FILTER)
    no_skip: bool = switch("run the skipped cells too")
    overrides: Overrides = field(default_factory=Overrides)


@dataclass(frozen=True, kw_only=True)
class StartsChildren(Request):
    """How the processes that run the models are started."""

    python: str | None = option("EXE", "the interpreter that runs the models")
    launch: Launch = option(
        "fork|spawn",
        "fork children from a template, or start an interpreter for each",
        default=DEFAULT_LAUNCH,
        read=Launch,
        choices=[launch.value for launch in Launch],
    )


@dataclass(frozen=True, kw_only=True)
class Saves(Request):
    """Where the results go."""

    out: Path | None = option(
        "DIR", "the output folder (default: under bench-results/)", read=Path, repeats=False
    )


@dataclass(frozen=True, kw_only=True)
class Sharded(Selection):
    """A selection of which only one part may be wanted."""

    shard: str | None = option(
        "I/N", "split the filtered cells into N parts, and take part I", read=_shard, repeats=False
    )


@dataclass(frozen=True, kw_only=True)
class MeasureRequest(Saves, StartsChildren, Selection):
    """Any request that measures a manifest's cells."""

    work_dir: Path | None = option("DIR", "keep checkouts, builds and packages here", read=Path)


@dataclass(frozen=True, kw_only=True)
class LongRequest(MeasureRequest):
    """Any request whose work can be resumed, and spread over cores or machines."""

    resume: bool = switch("keep what is still valid in --out, and do the rest", repeats=False)
    jobs: Jobs = option(
        "N|auto",
        "measure N groups at once, each on its own physical cores or GPU (default: 1)",
        default=1,
        read=_jobs,
        repeats=False,
    )
    cluster: str | None = option("ADDRESS", "a Dask scheduler, as tcp://HOST:PORT", repeats=False)

    def __post_init__(self) -> None:
        if self.cluster is not None and self.jobs != 1:
            raise InputError(
                "--jobs cannot be used with --cluster, where each worker measures one group at a "
                "time; start more workers instead"
            )

    @property
    def names_its_work(self) -> bool:
        """If not, --resume takes the saved request."""
        return bool(self.targets)


@dataclass(frozen=True, kw_only=True)
class Limited(Request):
    """A request that can be fitted into a time."""

    time_limit: str | None = option(
        "TIME",
        "spend this much time, on the work that matters most",
        read=partial(_duration, "--time-limit"),
        repeats=False,
    )

    @property
    def limit_s(self) -> float:
        return math.inf if self.time_limit is None else _seconds("--time-limit", self.time_limit)


@dataclass(frozen=True, kw_only=True)
class TwoSidedRequest(MeasureRequest):
    """Any request that times a base side against a head side."""

    compares = True
    build: str | None = option("COMMAND", "run this once in each side's tree")
    build_timeout: str = option(
        "TIME",
        f"stop a build that takes longer than this (default: {_BUILD_TIMEOUT})",
        default=_BUILD_TIMEOUT,
        read=partial(_duration, "--build-timeout"),
    )

    same_packages: bool = switch("ignore the sides' lock files, and use what is installed")

    @property
    def build_limit_s(self) -> float:
        return _seconds("--build-timeout", self.build_timeout)


@dataclass(frozen=True, kw_only=True)
class SeeksRegression(TwoSidedRequest):
    """A request that tells good versions from bad ones."""

    regression: str = option(
        "CHANGE",
        f"what to look for: {', '.join(_REGRESSIONS)} (default: slower)",
        default="slower",
        flag="--for",
        choices=_REGRESSIONS,
    )


@dataclass(frozen=True, kw_only=True)
class RunRequest(LongRequest, Sharded):
    command = "run"
    quick: bool = switch("time one replicate only, which gives no interval")
    profile: bool = switch(
        "say why a fuser loses to its baseline, and save traces under profiles/", repeats=False
    )
    dump_code: bool = switch(
        "save each cell's optimised graph and kernels under code/ in --out", repeats=False
    )
    strict: bool = switch(
        "also fail if a cell falls back, is unchecked or fragile, or cannot run here", repeats=False
    )


@dataclass(frozen=True, kw_only=True)
class FastestRequest(Limited, LongRequest, Sharded):
    command = "fastest"
    targets: tuple[str, ...] = option(
        "TARGET", "a model, a manifest, or a shipped manifest's name", Form.SEVERAL, flag=None
    )
    min_snr_db: str | None = option(
        "DB", "let reduced precision win, down to this signal-to-noise ratio"
    )
    min_cosine: str | None = option(
        "C", "let reduced precision win, if each item's output has this cosine with eager's"
    )
    max_score_drop: str | None = option(
        "D", "let reduced precision win, if the factory's `score` falls by no more than this"
    )
    max_p99: str | None = option(
        "TIME",
        "name the way, shape and threads with the most throughput within this latency",
        read=partial(_duration, "--max-p99"),
    )
    output: Path | None = option(
        "FOLDER|FILE.py",
        "save the winner as a package with load(), or as a file with optimize(model, inputs)",
        read=Path,
        repeats=False,
    )

    @property
    def bounds(self) -> dict[str, float]:
        """The bounds on reduced precision that were given, by their names in a cell."""
        given = {
            "min_snr_db": (self.min_snr_db, -math.inf, math.inf, "such as 30"),
            "min_cosine": (self.min_cosine, 0, 1, "from 0 to 1, such as 0.99"),
            "max_score_drop": (self.max_score_drop, 0, math.inf, "in the score's units, as 0.01"),
        }
        return {
            name: _bound(name, one[0], *one[1:])
            for name, one in given.items()
            if one[0] is not None
        }

    @property
    def max_p99_s(self) -> float | None:
        return None if self.max_p99 is None else _seconds("--max-p99", self.max_p99)

    @property
    def saves_package(self) -> bool:
        return self.output is not None and self.output.suffix != ".py"


@dataclass(frozen=True, kw_only=True)
class NarrowRequest(Limited, LongRequest):
    command = "narrow"
    targets: tuple[str, ...] = option(
        "TARGET", "a model, a manifest, or a shipped manifest's name", Form.SEVERAL, flag=None
    )


@dataclass(frozen=True, kw_only=True)
class CompareRequest(Limited, TwoSidedRequest, LongRequest, Sharded):
    command = "compare"
    base: str | None = option("REV", _REVISION)
    base_python: str | None = option("EXE", _OWN_PYTHON)
    base_with: tuple[str, ...] = option("REQUIREMENT", _OWN_PACKAGE, Form.REPEATED)
    base_lock: Path | None = option("FILE", _OWN_LOCK, read=Path)
    head: str | None = option("REV", _REVISION)
    head_python: str | None = option("EXE", _OWN_PYTHON)
    head_with: tuple[str, ...] = option("REQUIREMENT", _OWN_PACKAGE, Form.REPEATED)
    head_lock: Path | None = option("FILE", _OWN_LOCK, read=Path)
    against_itself: bool = switch(
        "time the working tree against itself, to show the smallest usable threshold", flag="--self"
    )
    profile: bool = switch("find the lines and operators behind a slow-down")
    strict: bool = switch("also fail on a failing or inconclusive cell")


@dataclass(frozen=True, kw_only=True)
class BisectRequest(SeeksRegression, LongRequest):
    command = "bisect"
    package: str | None = option("NAME", "search this package's releases")
    good: str | None = option("REV", "a commit or release without the change")
    bad: str | None = option("REV", "a later one that has the change")
    good_lock: Path | None = option("FILE", "a lock file without the change", read=Path)
    bad_lock: Path | None = option("FILE", "one that has the change", read=Path)
    pythons: tuple[str, ...] = option("EXE", "interpreters, oldest first", Form.SEVERAL)
    profile: bool = switch("find the lines behind each culprit")

    @property
    def names_its_work(self) -> bool:
        return bool(self.good or self.bad or self.pythons or self.good_lock or self.bad_lock)


@dataclass(frozen=True, kw_only=True)
class BisectStepRequest(SeeksRegression):
    command = "bisect-step"
    good: str = option("REV", "a commit known to be good", is_required=True)


@dataclass(frozen=True, kw_only=True)
class DoctorRequest(StartsChildren):
    command = "doctor"
    fusers: tuple[str, ...] = option("LIST", "try only these", Form.REPEATED)
    devices: tuple[str, ...] = option("LIST", "try only these", Form.REPEATED)
    self_test: bool = switch(
        "measure models whose answers are known, to check the method on this machine"
    )


@dataclass(frozen=True, kw_only=True)
class DiffRequest(Saves):
    command = "diff"
    old: Path = option("OLD", "a run's folder", flag=None, read=Path)
    new: Path = option("NEW", "a run's folder", flag=None, read=Path)
    strict: bool = switch("also fail on a failing cell")


@dataclass(frozen=True, kw_only=True)
class MergeRequest(Saves):
    command = "merge"
    folders: tuple[Path, ...] = option(
        "DIR", "each shard's --out", Form.SEVERAL, flag=None, read=Path, is_required=True
    )


SAVED_KINDS: dict[str, type[LongRequest]] = {
    kind.command: kind
    for kind in (RunRequest, FastestRequest, NarrowRequest, CompareRequest, BisectRequest)
}


def to_data(request: LongRequest) -> dict[str, Any]:
    """Returns the command's name, and each option that was given by its Python keyword."""
    return {"command": request.command, **request.to_keywords()}


def from_data(data: Mapping[str, Any]) -> LongRequest | None:
    """Returns None for a request that is damaged, or that only a later release can make."""
    keywords = dict(data)
    try:
        return SAVED_KINDS[keywords.pop("command")].from_keywords(keywords)
    except (KeyError, TypeError, InputError):
        return None
