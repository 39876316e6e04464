"""benchcell doctor: says which fusers and devices work here, and why the others do not."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from ..errors import ExitCode
from ..machine.launch_context import Launch
from ..reports.console import Console, write_result
from ..reports.text import escape_controls, wrapped
from ..workflows.session import Session
from . import options

if TYPE_CHECKING:
    from ..results.records import Record

USAGE = "[options]"
EXAMPLES = """\
benchcell doctor
benchcell doctor --python ../old-torch/bin/python --fusers te,inductor"""


def add_arguments(parser: ArgumentParser) -> None:
    options.add_interpreter(parser)
    for name in ("fusers", "devices"):
        parser.add_argument(f"--{name}", action="append", metavar="LIST", help="try only these")


def execute(args: Namespace, console: Console, session: Session) -> int:
    from ..reports.table import footer
    from ..workflows.doctor import DoctorRequest, doctor

    request = DoctorRequest(
        fusers=tuple(args.fusers or ()),
        devices=tuple(args.devices or ()),
        python=args.python,
        launch=Launch(args.launch),
    )
    result = doctor(request, session)
    lines, records = [], []
    for check in result.devices:
        records.append(check.eager)
        lines += _status_lines(check.device, check.eager)
        for fuser, record in check.fusers.items():
            records.append(record)
            lines += _status_lines(f"  {fuser}", record)
    machine_lines = footer(records)[:-1]  # without the last line, which counts the cells
    console.clear()
    write_result("\n".join([*lines, "", *machine_lines, escape_controls(result.python)]) + "\n")
    return ExitCode.OK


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
