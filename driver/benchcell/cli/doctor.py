"""benchcell doctor: says which fusers and devices work here, and why the others do not."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import ExitCode, InputError
from ..execute.session import Session
from ..reports.console import Console, write_result
from ..reports.text import escape_controls, wrapped
from ..requests.commands import DoctorRequest
from ..version import __version__

if TYPE_CHECKING:
    from ..results.records import Record

REQUEST = DoctorRequest
USAGE = "[options]"
EXAMPLES = """\
benchcell doctor
benchcell doctor --self-test --devices cuda
benchcell doctor --python ../old-torch/bin/python --fusers te,inductor"""


def execute(request: DoctorRequest, console: Console, session: Session) -> int:
    from ..commands.doctor import doctor
    from ..reports.summary import conditions

    if request.self_test:
        return _self_test(request, console, session)
    result = doctor(request, session)
    lines, records = [], []
    for check in result.devices:
        records.append(check.eager)
        lines += _status_lines(check.device, check.eager)
        for fuser, record in check.fusers.items():
            records.append(record)
            lines += _status_lines(f"  {fuser}", record)
    console.clear()
    lines += ["", *wrapped(conditions(records)), escape_controls(result.python)]
    eager = [check.eager for check in result.devices]
    write_result("\n".join([*lines, "", *_precision_lines(eager)]) + "\n")
    return ExitCode.OK


def _self_test(request: DoctorRequest, console: Console, session: Session) -> int:
    from ..commands.self_test import Outcome, self_test
    from ..reports.document import Column, Row, Table
    from ..reports.formats.table import fitted
    from ..reports.summary import conditions
    from ..results.records import Status

    if request.fusers:
        raise InputError("--self-test has fusers of its own; leave --fusers out")
    results = self_test(request, session)
    lines = [f"benchcell {__version__} self-test", ""]
    for result in results:
        rows = [
            {
                result.device: finding.check,
                "result": finding.outcome.value,
                "expected": finding.expected,
                "measured": finding.measured,
            }
            for finding in result.findings
        ]
        columns = [Column(title, is_text=True, spare=0) for row in rows[:1] for title in row]
        table = fitted(Table(columns, list(map(Row, rows))))
        lines += table or _status_lines(result.device, result.eager)
        lines.append("")
    eager = [result.eager for result in results]
    lines += wrapped(conditions(eager))
    console.clear()
    write_result("\n".join([*lines, *_precision_lines(eager)]) + "\n")
    outcomes = {finding.outcome for result in results for finding in result.findings}
    statuses = {result.eager.status for result in results}
    if Outcome.FAILS in outcomes or statuses - {Status.OK, Status.SKIPPED}:
        return ExitCode.FAILED
    return ExitCode.NO_ANSWER if Status.SKIPPED in statuses else ExitCode.OK


def _precision_lines(records: list[Record]) -> list[str]:
    """Lists the machine's settings that hurt precision, and what these records say of its GPUs."""
    from ..processes.machine.description import precision_problems
    from ..results.records import WarningCode

    of_the_gpu = (WarningCode.THROTTLED, WarningCode.DEVICE_SHARED, WarningCode.DEVICE_FULL)
    found = precision_problems() + [
        f"{record.device}: {warning.message}"
        for record in records
        for warning in record.warnings
        if warning.code in of_the_gpu
    ]
    lines = [line for problem in found for line in wrapped(problem, "  - ", "    ")]
    if not lines:
        return ["No setting of this machine was found that hurts precision."]
    return ["These hurt precision on this machine:", *lines]


def _status_lines(label: str, record: Record) -> list[str]:
    """Writes the status, followed by its reason or else by the evidence that the fuser ran."""
    evidence = record.evidence or {}
    counts = [
        f"{key.replace('_', ' ')}: {evidence[key]}"
        for key in ("fusion_groups", "graphs")
        if evidence.get(key)
    ]
    prefix = f"{escape_controls(label):<14} {record.status.value:<9} "
    return wrapped(record.reason or ", ".join(counts), prefix) or [prefix.rstrip()]
