"""The parts that several workflows' requests have in common."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..errors import InputError
from ..manifest.overrides import Overrides
from ..manifest.reading import quantities
from ..manifest.reading.values import CommandLine, Node, Value
from ..metrics import GATE_METRICS
from ..processes.machine.launch_context import DEFAULT_LAUNCH, Launch

DEFAULT_BUILD_TIMEOUT = "3h"  # long, because the project may be PyTorch itself

Jobs = int | Literal["auto"]  # how many groups to measure at once


def parse_jobs(text: str) -> Jobs:
    """Reads the value of --jobs."""
    if text == "auto":
        return "auto"
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) < 1:
        raise InputError(f"--jobs must be a whole number of at least 1, or auto, not {text!r}")
    return int(text)


def jobs_words(jobs: Jobs) -> list[str]:
    """Returns the command-line words for --jobs, or none for its default."""
    return [] if jobs == 1 else flag_words("--jobs", jobs)


# The values of --for: a cell's verdict, or the name of a metric that gets worse.
REGRESSIONS = ("slower", "faster", "broken", *GATE_METRICS)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which cells to work on, and the settings that replace their manifest's."""

    targets: tuple[str, ...] = ()  # none means the manifest called `default`
    overrides: Overrides = field(default_factory=Overrides)
    keep: tuple[str, ...] = ()  # the patterns of -k
    drop: tuple[str, ...] = ()  # the patterns of -x
    cells: tuple[str, ...] = ()  # the ids of --cell
    no_skip: bool = False

    def target_words(self) -> list[str]:
        """Returns the command-line words for `targets`, so that none looks like an option."""
        return [f"./{target}" if target.startswith("-") else target for target in self.targets]

    def pattern_flags(self) -> list[str]:
        """Returns the command-line words for `keep` and `drop`."""
        return flag_words("-k", *self.keep) + flag_words("-x", *self.drop)


@dataclass(frozen=True, kw_only=True)
class MeasureRequest:
    """The fields of every request that measures a manifest's cells."""

    selection: Selection = field(default_factory=Selection)
    out: Path | None = None  # None means a new folder under bench-results/
    python: str | None = None  # as the user wrote it; None means the one that runs benchcell
    launch: Launch = DEFAULT_LAUNCH

    def shared_flags(self, comparing: bool = False) -> list[str]:
        """Returns the command-line words for the settings, the interpreter and --no-skip."""
        words = self.selection.overrides.as_flags(comparing) + flag_words("--python", self.python)
        if self.launch is Launch.SPAWN:
            words += flag_words("--launch", self.launch)
        return words + switch_words([("--no-skip", self.selection.no_skip)])


@dataclass(frozen=True, kw_only=True)
class TwoSidedRequest(MeasureRequest):
    """The fields of every request that times a base side against a head side."""

    build: str | None = None  # a shell command to run once in each side's tree
    work_dir: Path | None = None  # where checkouts are kept from one command to the next
    build_timeout: str | None = None  # as in "20m"

    def __post_init__(self) -> None:
        self.build_limit_s()  # so that a mistake shows before any folder is made

    def build_limit_s(self) -> float:
        """Returns how long the build may take in each tree."""
        text = DEFAULT_BUILD_TIMEOUT if self.build_timeout is None else self.build_timeout
        return quantities.duration(Value(text, CommandLine("--build-timeout", Path(), Node(text))))

    def build_flags(self) -> list[str]:
        """Returns the command-line words for the fields above."""
        return [
            *flag_words("--build", self.build),
            *flag_words("--build-timeout", self.build_timeout),
            *flag_words("--work-dir", self.work_dir),
        ]


def flag_words(flag: str, *values: object) -> list[str]:
    """Writes a flag once for each of its values, leaving out any value that is None."""
    words = []
    for text in (str(value) for value in values if value is not None):
        if text.startswith("-"):  # as a word of its own, it would be read as another flag
            words.append(f"{flag}={text}")
        else:
            words += [flag, text]
    return words


def switch_words(switches: Iterable[tuple[str, bool]]) -> list[str]:
    """Returns the flags that are switched on."""
    return [flag for flag, is_on in switches if is_on]
