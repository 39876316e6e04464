"""benchcell doctor: tries each fuser and device on a small model, just as a run would."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from benchcell_child.contract.catalogue import FUSERS
from benchcell_child.contract.workload import Fuser, Workload

from ..cells import Cell, Group, Member, Side, Stopping
from ..errors import ExitCode, InputError
from ..measure.process_host import ProcessHost
from ..reports.console import Console, write_result
from ..reports.text import escape_controls, wrapped
from ..results.records import Record, Status
from . import options

EXAMPLES = """\
benchcell doctor
benchcell doctor --python ../old-torch/bin/python --fusers te,inductor"""

USAGE = "[options]"

_DEVICES = ("cpu", "cuda", "mps", "xpu", "xla")


def add_arguments(parser: ArgumentParser) -> None:
    options.add_interpreter(parser)
    for name in ("fusers", "devices"):
        parser.add_argument(f"--{name}", action="append", metavar="LIST", help="try only these")


def execute(args: Namespace, console: Console) -> int:
    from ..manifest.overrides import Overrides
    from ..manifest.targets import load_targets
    from ..measure.group import measure_group
    from ..reports.table import footer

    settings = {"fusers": args.fusers or list(FUSERS), "devices": args.devices or _DEVICES}
    (wanted,) = load_targets(["pointwise"], Overrides(settings), console.notice)
    side = Side(options.python_of(args.python))
    tried: list[Record] = []

    def attempt(fuser: Fuser, device: str) -> Record:
        model = FUSERS.get(fuser.use, FUSERS["eager"]).proof_model
        name = f"{fuser.name} on {device}"
        cell = Cell(name, name, model, Workload(model, device=device), fuser)
        group = Group((Member(cell, side),), Stopping(quick=True))
        (result,) = measure_group(group, host, lambda _, phase: console.working_on(name, phase))
        tried.append(result.record)
        return result.record

    lines = []
    with ProcessHost(args.launch, console.notice) as host:
        console.start(len(wanted.devices))
        for device in wanted.devices:
            eager = attempt(Fuser("eager", "eager"), device)
            if eager.launch is None:
                raise InputError(f"--python: {eager.reason}")
            lines += _verdict(device, eager, "")
            if eager.status is Status.OK:
                for variant in wanted.variants:
                    fuser = variant.fuser
                    record = eager if fuser.use == "eager" else attempt(fuser, device)
                    lines += _verdict(fuser.name, record, "  ")
            console.finished([(device, eager.status.value)])
    console.clear()
    write_result("\n".join([*lines, "", *footer(tried)[:-1], escape_controls(side.python)]) + "\n")
    return ExitCode.OK


def _verdict(name: str, record: Record, indent: str) -> list[str]:
    evidence = record.evidence or {}
    counts = [
        f"{key.replace('_', ' ')}: {evidence[key]}"
        for key in ("fusion_groups", "graphs")
        if evidence.get(key)
    ]
    lead = f"{escape_controls(indent + name):<14} {record.status.value:<9} "
    return wrapped(record.reason or ", ".join(counts), lead) or [lead.rstrip()]
