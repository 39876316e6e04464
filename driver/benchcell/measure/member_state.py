"""What has been learnt about a member so far."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from benchcell_child.contract.channel import Message

from ..cells import Member
from ..processes.log import Log
from ..processes.process import Fault


@dataclass(frozen=True)
class Turn:
    time_s: float
    calls_per_sample: int = 1
    page_faults_per_call: float = 0.0
    compiled: bool = False


@dataclass(frozen=True)
class Timing:
    """One child's turns, and its last report."""

    pid: int
    turns: tuple[Turn, ...]
    settled: bool
    report: Message
    cpus: tuple[int, ...] = ()

    @property
    def times(self) -> list[float]:
        return [turn.time_s for turn in self.turns]


@dataclass(eq=False)
class MemberState:
    member: Member
    folder: Path
    log: Log = field(default_factory=Log)
    fault: Fault | None = None
    facts: Message | None = None  # from the first child: the model's digest and its work
    timings: list[Timing] = field(default_factory=list)
    log_ratios: list[float] = field(default_factory=list)  # of the baseline's time over this one's
    slow_calls: int = 0
    accuracy: Message | None = None
    warnings: dict[str, str] = field(default_factory=dict)

    @property
    def fallback(self) -> str | None:
        for timing in self.timings:
            if timing.report["fallback"]:
                return str(timing.report["fallback"])
            if any(turn.compiled for turn in timing.turns):
                return "it kept compiling during timed turns, so it has no steady state"
        return None

    @property
    def sound(self) -> bool:
        return self.member.skip is None and self.fault is None and self.fallback is None

    @property
    def dims(self) -> Message:
        """The dynamic dimensions that the first child found."""
        return dict((self.facts or {}).get("dynamic_dims", {}))

    @property
    def sources(self) -> dict[str, str]:
        """A digest of each of the user's files that the first child imported."""
        return dict(self.timings[0].report["sources"]) if self.timings else {}

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    @property
    def early_outputs(self) -> Path:
        return self.folder / "early.pt"

    @property
    def late_outputs(self) -> Path:
        return self.folder / "late.pt"
