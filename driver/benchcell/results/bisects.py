"""The record of a bisect, which is what bisect.json holds."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchcell_child.contract.outcomes import Word

from ..errors import InputError
from ..masking import masked_data
from ..metrics import MEAN_TIME, TIME
from .causes import Cause
from .folder import BISECT
from .records import FORMAT


class Purpose(Word):
    """Why two versions are compared."""

    ENDS = "ends"  # to see which cells differ between the two ends of a range
    CANDIDATE = "candidate"  # to see whether a version inside the range is good or bad
    CONFIRM = "confirm"  # to see whether a culprit differs from the version before it


@dataclass(frozen=True)
class Reading:
    """How one metric of one cell differs between the two versions of a step."""

    verdict: str  # a cell's verdict, or `worse` or `better` for a metric other than time and mean
    threshold: float
    ratio: float | None = None  # the head's value over the base's
    interval: tuple[float, float] | None = None
    reason: str | None = None
    metric: str = TIME.name
    base: float | None = None  # the two values, in the metric's unit
    head: float | None = None


@dataclass(frozen=True)
class Step:
    """One comparison of two versions. Each is a commit's hash, a release or an interpreter."""

    purpose: Purpose
    base: str
    head: str
    cells: tuple[str, ...] | None  # None for all that are selected
    threshold: float | None  # None for the manifest's
    readings: dict[str, Reading]  # by cell id
    untestable: str | None = None  # why there are no readings
    metric: str = TIME.name
    attempt: int = 1  # counts up when the same comparison is measured again
    # The mean times, if this step is to find out which of the median and the mean differs.
    means: dict[str, Reading] = field(default_factory=dict)


@dataclass(frozen=True)
class Effect:
    """What a culprit did to one cell."""

    cell: str
    reading: Reading
    share: float | None  # the fraction of the cell's whole change that this accounts for


@dataclass(frozen=True)
class Finding:
    """A culprit or, if `doubt` is set, the suspects that the search could not narrow down."""

    suspects: tuple[str, ...]
    effects: tuple[Effect, ...] = ()
    against: str | None = None  # the version that the culprit was confirmed against
    doubt: str | None = None  # why no culprit is named
    # If the culprit is a mix of pins: those to blame, which have this effect only together.
    packages: tuple[str, ...] = ()
    within: str | None = None  # the culprit commit whose pins were searched

    @property
    def culprits(self) -> tuple[str, ...]:
        return () if self.doubt else self.packages or self.suspects[:1]

    def __post_init__(self) -> None:
        if not self.suspects and not self.doubt:
            raise ValueError("a finding has neither a culprit nor a doubt")


@dataclass(frozen=True)
class Version:
    """What a report needs to know about a version, so that it needs no repository."""

    title: str
    position: int | None  # the good end is 0. None for a version outside the range


@dataclass(frozen=True, kw_only=True)
class Bisect:
    """Every step of a bisect, and what it found."""

    folder: Path
    format: int = FORMAT
    good: str
    bad: str
    for_: str
    options: dict[str, Any] = field(default_factory=dict)
    finished: bool = False
    culprits: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    steps: tuple[Step, ...]
    versions: dict[str, Version] = field(default_factory=dict)
    torch: dict[str, str] = field(default_factory=dict)  # what ran a version, by the version
    causes: dict[str, tuple[Cause, ...]] = field(default_factory=dict)  # by culprit, with --profile

    @property
    def noun(self) -> str:
        """What this bisect's versions are: each a commit, a release, a pin or an interpreter."""
        if self.options.get("good_lock"):
            return "pin"
        if self.options.get("package"):
            return "release"
        return "interpreter" if self.options.get("pythons") else "commit"

    def title(self, version: str) -> str:
        """Returns a commit's short hash and subject, a package and its version, or a path."""
        if version in self.versions:
            return self.versions[version].title
        return version[:10] if self.noun == "commit" and version.isalnum() else version

    def place(self, version: str) -> int:
        """Returns a version's position in the range, or -1 if it has none."""
        position = self.versions[version].position if version in self.versions else None
        return -1 if position is None else position

    def ends(self) -> list[tuple[str, Reading]]:
        """Returns each cell's latest readings between the good and the bad end, with its id."""
        latest: dict[tuple[str, str], Reading] = {}
        for step in self.steps:
            if step.purpose is Purpose.ENDS and (step.base, step.head) == (self.good, self.bad):
                for cell in step.readings:
                    latest.pop((cell, MEAN_TIME.name), None)
                latest |= {(cell, step.metric): value for cell, value in step.readings.items()}
                latest |= {(cell, MEAN_TIME.name): value for cell, value in step.means.items()}
        return [(cell, reading) for (cell, _), reading in latest.items()]

    def to_dict(self) -> dict[str, Any]:
        """Returns the keys and values as bisect.json has them."""
        import msgspec  # here, so that commands that read no results do not wait for the import

        fields = {name.rstrip("_"): value for name, value in vars(self).items() if name != "folder"}
        data: dict[str, Any] = msgspec.to_builtins(fields)
        return data


def read_bisect(folder: Path) -> tuple[Bisect, dict[str, Any]]:
    """Reads a folder's bisect.json. Returns the record, and the parsed JSON with all its keys."""
    import msgspec

    path = folder / BISECT
    try:
        data = msgspec.convert(masked_data(json.loads(path.read_bytes())), dict[str, Any])
        if msgspec.convert(data.get("format", FORMAT), int) > FORMAT:
            raise InputError(f"{path} has format {data['format']}; upgrade benchcell to read it")
        fields = {**data, "folder": folder, "for_": data.get("for")}
        return msgspec.convert(fields, Bisect), data
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError:
        raise
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(
            f"{path} is not a bisect's record ({error}); fix it, or start again in another --out"
        ) from None
