"""Measures models whose answers are known, to show whether the method works on this machine."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import benchcell_child
from benchcell_child.contract.outcomes import Phase, SkippedBy
from benchcell_child.contract.workload import Fuser, Workload

from .. import units
from ..cells import EAGER, Cell, Group, Member, Side, Stopping
from ..execute.session import Session
from ..requests.commands import DoctorRequest
from ..results.records import Record, Status
from .doctor import read_request, try_eager
from .planning import find_interpreter

_MODELS = Path(benchcell_child.__file__).parent / "models" / "known_answers.py"
_ONE_REPLICATE = Stopping(quick=True)

_KNOWN_S, _LENGTH_ERROR = 0.002, 0.05
_KNOWN_BYTES, _MEMORY_ERROR = 128 << 20, 0.1
_REPEATS, _PLANTED_REPEATS = 20, 21
_BUDGET_S = 20.0  # for each of the twin and the planted fuser, if the machine is noisy
_LISTENING_S, _PENALTY_S = 0.002, 0.02


class Outcome(Enum):
    """How one check went."""

    HOLDS = "ok"
    FAILS = "FAILED"
    NOT_APPLICABLE = "skipped"


@dataclass(frozen=True)
class Finding:
    """One row of the self-test's table."""

    check: str
    expected: str
    measured: str  # or why nothing was
    outcome: Outcome


@dataclass(frozen=True)
class DeviceFindings:
    """The checks of one device. There are none if eager does not run on it."""

    device: str
    eager: Record
    findings: list[Finding]


def self_test(request: DoctorRequest, session: Session) -> list[DeviceFindings]:
    """Runs every check on each of the request's devices, or on the CPU if it names none."""
    devices = read_request(request, session, default_devices=("cpu",)).devices
    side, results = Side(find_interpreter(request.python)), []
    with session.open(request.launch):
        for device in devices:
            eager = try_eager(device, side, session)
            findings: list[Finding] = []
            if eager.status is Status.OK:
                checks = _Checks(device, side, session).all()
                session.listener.start(len(checks))
                for check in checks:
                    findings += check()
                    session.listener.finished([(findings[-1].check, findings[-1].outcome.value)])
            results.append(DeviceFindings(device, eager, findings))
    return results


def _fuser(function: str, name: str | None = None, **options: Any) -> Fuser:
    return Fuser(name or function, f"{_MODELS}:{function}", options)


def _finding(check: str, expected: str, measured: str, holds: bool) -> Finding:
    return Finding(check, expected, measured, Outcome.HOLDS if holds else Outcome.FAILS)


def _not_measured(check: str, expected: str, *records: Record) -> Finding:
    """Returns the finding of a check whose cells gave no number."""
    record = next((record for record in records if record.status is not Status.OK), records[-1])
    if record.skipped_by == SkippedBy.MODEL.value:
        return Finding(check, expected, record.reason or "", Outcome.NOT_APPLICABLE)
    problem = f"{record.status}: {record.reason}" if record.reason else "not measured"
    return Finding(check, expected, problem, Outcome.FAILS)


def _near(
    check: str, record: Record, field: str, known: float, error: float, text: Callable[[float], str]
) -> Finding:
    """Checks that a record's number is within this share of the known one."""
    expected, value = f"{text(known)} +- {error:.0%}", getattr(record, field)
    if record.status is not Status.OK or value is None:
        return _not_measured(check, expected, record)
    return _finding(check, expected, text(value), abs(value / known - 1) <= error)


def _refused(check: str, eager: Record, record: Record) -> Finding:
    """Passes if the output check has refused the cell."""
    is_refused = record.status in (Status.WRONG, Status.ERROR) and record.phase == Phase.CHECK
    if eager.status is not Status.OK or not (is_refused or record.status is Status.OK):
        return _not_measured(check, "refused", eager, record)
    return _finding(check, "refused", "refused" if is_refused else "ok", is_refused)


class _Checks:
    """The checks of one device. Each measures one group, in the same way as a run would."""

    def __init__(self, device: str, side: Side, session: Session) -> None:
        self._device, self._side, self._session = device, side, session
        self._kind = device.partition(":")[0]

    def all(self) -> list[Callable[[], Iterator[Finding]]]:
        return [
            self._known_length,
            self._twins_and_planted,
            self._known_allocation,
            self._side_thread if self._kind == "cpu" else self._side_stream,
            self._wrong_fuser,
            self._frozen_sibling,
        ]

    def _measure(
        self,
        model: str,
        shape: dict[str, Any],
        *fusers: Fuser,
        stopping: Stopping = _ONE_REPLICATE,
        check: bool = False,
    ) -> list[Record]:
        """Returns the record of eager, followed by those of the fusers."""
        workload = Workload(f"{_MODELS}:{model}", shape, device=self._device)
        members = []
        for fuser in (EAGER, *fusers):
            name = f"{model}/{fuser.name}"
            members.append(
                Member(Cell(name, name, model, workload, fuser, check=check), self._side)
            )
        results = self._session.measure(Group(tuple(members), stopping))
        return [result.record for result in results]

    def _known_length(self) -> Iterator[Finding]:
        (record,) = self._measure("known_length", {"seconds": _KNOWN_S})
        known = (_KNOWN_S, _LENGTH_ERROR, units.time_text)
        yield _near("a call of known length", record, "time_s", *known)
        if self._kind == "cuda":
            yield _near("its device time", record, "device_time_s", *known)

    def _twins_and_planted(self) -> Iterator[Finding]:
        size, error = (128, 0.02) if self._kind == "cpu" else (1024, 0.01)
        eager, twin, planted = self._measure(
            "products",
            {"size": size, "repeats": _REPEATS},
            _fuser("repeated", "twin", repeats=_REPEATS),
            _fuser("repeated", "planted", repeats=_PLANTED_REPEATS),
            stopping=Stopping(precision=error / 2, budget_s=_BUDGET_S),
        )
        for check, record, known in (
            ("twins", twin, 0.0),
            ("a planted 5%", planted, _PLANTED_REPEATS / _REPEATS - 1),
        ):
            expected = f"{known:+.0%} +- {error:.0%}"
            if record.speedup and record.speedup_interval:
                change = 1 / record.speedup - 1
                high, low = (1 / end - 1 for end in record.speedup_interval)
                holds = abs(change - known) <= error and (low > 0 or not known)
                yield _finding(check, expected, f"{change:+.2%} ({low:+.1%} to {high:+.1%})", holds)
            else:
                yield _not_measured(check, expected, eager, record)

    def _known_allocation(self) -> Iterator[Finding]:
        (record,) = self._measure("allocates", {"size_bytes": _KNOWN_BYTES})
        known = (_KNOWN_BYTES, _MEMORY_ERROR, units.size_text)
        finding = _near("a known allocation", record, "peak_memory_bytes", *known)
        if record.status is Status.OK and record.peak_memory_bytes is None:
            reason = f"torch does not track the peak memory of {self._kind}"
            finding = Finding(finding.check, finding.expected, reason, Outcome.NOT_APPLICABLE)
        yield finding

    def _side_stream(self) -> Iterator[Finding]:
        (record,) = self._measure("on_a_side_stream", {"seconds": _KNOWN_S})
        known = (_KNOWN_S, _LENGTH_ERROR, units.time_text)
        yield _near("work on a side stream", record, "time_s", *known)

    def _side_thread(self) -> Iterator[Finding]:
        fuser = _fuser("on_a_side_thread")
        records = self._measure("known_length", {"seconds": _KNOWN_S}, fuser, check=True)
        yield _refused("work on a side thread", *records)

    def _wrong_fuser(self) -> Iterator[Finding]:
        fuser = _fuser("two_percent_off")
        records = self._measure("products", {"size": 64, "repeats": 1}, fuser, check=True)
        yield _refused("a wrong fuser", *records)

    def _frozen_sibling(self) -> Iterator[Finding]:
        """A model is slow whenever a thread of the second cell runs, in whichever process."""
        path = str(self._session.host.new_folder() / "written")
        shape = {"path": path, "seconds": _LISTENING_S, "penalty_s": _PENALTY_S}
        eager, writer = self._measure("listens", shape, _fuser("keeps_writing", path=path))
        check, expected = "a frozen sibling", "runs only in its turns"
        if not eager.time_s or not writer.time_s:
            yield _not_measured(check, expected, eager, writer)
        elif writer.time_s < _PENALTY_S:
            yield _finding(check, expected, "was not seen to run at all", False)
        elif eager.time_s > _PENALTY_S:
            yield _finding(check, expected, "runs in the other's turns", False)
        else:
            yield _finding(check, expected, expected, True)
