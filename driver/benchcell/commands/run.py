"""benchcell run: times the cells and prints the table."""

from __future__ import annotations

import contextlib
import dataclasses
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from .. import signals
from ..errors import ExitCode, Interrupted, MachineError
from ..plan.groups import Group
from ..reports import units
from ..reports.console import Console, write_result
from ..results.folder import RESULTS, RUN, Folder
from ..results.records import Record, Status, to_line
from ..supervision.launcher import Launcher
from . import options

EXAMPLES = """\
benchcell run
benchcell run bench.yaml -k encoder --quick
benchcell run models.py:net --shape batch=1,8 --fusers eager,jit,inductor"""

_DROPPED = "dropped.jsonl"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_targets(parser)
    options.add_out(parser)
    for flag, text in (
        ("--quick", "one replicate, so no interval"),
        ("--resume", "keep the groups in --out that still stand, and run the others"),
        ("--dump-code", "save each cell's optimised graph and kernels under code/ in --out"),
        ("--strict", "also fail on a fallback, or a cell that this machine cannot run"),
    ):
        parser.add_argument(flag, action="store_true", help=text)
    options.add_interpreter(parser)
    options.add_selection(parser)


def execute(args: Namespace, console: Console) -> int:
    from ..reports.table import render

    plan = options.plan_of(args, console.notice)
    planned = [member.cell.id for group in plan.groups for member in group.members]
    done: dict[str, Record] = {}
    with contextlib.closing(Folder(args.out, RESULTS if args.resume else None)) as folder:

        def show() -> list[Record]:
            console.clear()
            records = [done[cell_id] for cell_id in planned if cell_id in done]
            write_result(render(records, folder.path, lambda r: options.rerun_command(args, r.id)))
            for record in records:
                if record.status is Status.OK and record.id in plan.lifted:
                    console.notice(f"stale skip: {record.id} is ok ({plan.lifted[record.id]})")
            return records

        try:
            _sweep(args, plan, folder, console, done)
        except (Interrupted, MachineError):
            with contextlib.suppress(MachineError):
                show()
            console.notice(f"to go on: {options.resume_command(args, folder.path)}")
            raise
        try:
            return exit_code(show(), args.strict)
        except MachineError as error:
            raise MachineError(f"{error}; the results are whole, in {folder.path}") from None


def _sweep(
    args: Namespace, plan: options.Plan, folder: Folder, console: Console, done: dict[str, Record]
) -> None:
    from ..measure.group import measure_group
    from ..results.run_info import describe_run

    with Launcher(args.launch, console.notice) as launcher:
        groups = plan.groups
        if args.resume and (folder.path / RESULTS).exists():
            groups = _resume(plan, folder, launcher, console, done)
        folder.write_json(RUN, describe_run(args.argv, plan.benchmarks))
        folder.append(RESULTS, [])
        console.start(sum(len(group.members) for group in groups))
        for group in groups:
            results = measure_group(
                dataclasses.replace(group, dump_code=args.dump_code), launcher, lambda member, phase: console.working_on(member.cell.id, phase)
            )
            with signals.deferred():
                records = [
                    dataclasses.replace(r.record, log=folder.write_log(r.record.id, r.log))
                    for r in results
                ]
                for result in results:
                    folder.write_code(result.record.id, result.code)
                folder.append(RESULTS, map(to_line, records))
                done.update({r.id: dataclasses.replace(r, processes=()) for r in records})
            console.finished(
                [(r.id, f"{r.status} {units.time_text(r.time_s)}".rstrip()) for r in records]
            )


def _resume(
    plan: options.Plan,
    folder: Folder,
    launcher: Launcher,
    console: Console,
    done: dict[str, Record],
) -> list[Group]:
    from ..measure.group import build_of
    from ..results.reading import read_records
    from ..results.resume import resume

    saved = read_records(folder.path, console.notice)
    found = resume(plan.groups, plan.unfiltered, saved, lambda m: build_of(m, launcher))
    if found.strays:
        folder.append(_DROPPED, map(to_line, found.strays))
        cells = units.count_text(len(found.strays), "cell")
        console.notice(f"{cells} no longer planned: moved to {folder.path / _DROPPED}")
    folder.replace(RESULTS, map(to_line, found.kept))
    done.update({record.id: record for record in found.kept})
    console.notice(f"keeping {units.count_text(len(found.kept), 'cell')}")
    for reason, count in found.reasons.items():
        console.notice(f"running {units.count_text(count, 'cell')} because {reason}")
    return found.to_run


def exit_code(records: Sequence[Record], strict: bool) -> ExitCode:
    for record in records:
        lax = record.status is Status.FALLBACK or record.skipped_by == "machine"
        if record.status.failed or (strict and lax):
            return ExitCode.FAILED
    return ExitCode.OK if any(record.time_s for record in records) else ExitCode.NO_ANSWER
