"""benchcell run: times the cells and prints the table."""

from __future__ import annotations

import contextlib
import dataclasses
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from .. import signals
from ..errors import ExitCode, Interrupted, MachineError
from ..plan.groups import CODE, PROFILE, Group
from ..reports import units
from ..reports.console import Console, write_result
from ..results.folder import RESULTS, RUN, Folder
from ..results.records import Measured, Record, Status, to_line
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
        ("--profile", "save each cell's Chrome trace and top operators under profiles/ in --out"),
        ("--dump-code", "save each cell's optimised graph and kernels under code/ in --out"),
        ("--strict", "also fail on a fallback, or a cell that this machine cannot run"),
    ):
        parser.add_argument(flag, action="store_true", help=text)
    options.add_interpreter(parser)
    options.add_selection(parser)


def execute(args: Namespace, console: Console) -> int:
    with contextlib.closing(Sweep(args, console)) as sweep:
        try:
            sweep.measure()
        except (Interrupted, MachineError):
            with contextlib.suppress(MachineError):
                sweep.show()
            console.notice(f"to go on: {options.resume_command(args, sweep.folder.path)}")
            raise
        try:
            sweep.show()
        except MachineError as error:
            raise MachineError(f"{error}; the results are whole, in {sweep.folder.path}") from None
        return exit_code(sweep.records(), args.strict)


class Sweep:
    """A plan, and the folder that its records go to."""

    def __init__(self, args: Namespace, console: Console) -> None:
        self._args, self._console = args, console
        self._plan = options.plan_of(args, console.notice)
        self._done: dict[str, Record] = {}
        self.folder = Folder(args.out, RESULTS if args.resume else None)

    def close(self) -> None:
        self.folder.close()

    def records(self) -> list[Record]:
        """Those so far, in the plan's order."""
        planned = (member.cell.id for group in self._plan.groups for member in group.members)
        return [self._done[cell_id] for cell_id in planned if cell_id in self._done]

    def show(self) -> None:
        from ..reports.table import render

        records, words = self.records(), [*options.program(), *options.rerun_words(self._args)]
        self._console.clear()
        write_result(render(records, self.folder.path, lambda r: shlex.join([*words, "--cell", r.id])))
        for record in records:
            if record.status is Status.OK and (reason := self._plan.lifted.get(record.id)):
                self._console.notice(f"stale skip: {record.id} is ok ({reason})")

    def measure(self) -> None:
        from ..measure.group import measure_group
        from ..results.run_info import describe_run

        args, console = self._args, self._console
        passes = (*[CODE] * args.dump_code, *[PROFILE] * args.profile)
        with Launcher(args.launch, console.notice) as launcher:
            resuming = args.resume and (self.folder.path / RESULTS).exists()
            groups = self._resume(launcher) if resuming else self._plan.groups
            info = describe_run(args.argv, self._plan.benchmarks)
            info["rerun"] = ["benchcell", *options.rerun_words(args)]
            self.folder.write_json(RUN, info)
            self.folder.append(RESULTS, [])
            console.start(sum(len(group.members) for group in groups))
            for group in groups:
                self._save(
                    measure_group(
                        dataclasses.replace(group, extra_passes=passes),
                        launcher,
                        lambda member, phase: console.working_on(member.cell.id, phase),
                    )
                )

    def _save(self, results: Sequence[Measured]) -> None:
        with signals.deferred():
            records = [self.folder.keep(result.record.id, result) for result in results]
            self.folder.append(RESULTS, map(to_line, records))
            self._done.update({r.id: dataclasses.replace(r, processes=()) for r in records})
        self._console.finished(
            [(r.id, f"{r.status} {units.time_text(r.time_s)}".rstrip()) for r in records]
        )

    def _resume(self, launcher: Launcher) -> list[Group]:
        from ..measure.group import build_of
        from ..results.reading import read_records
        from ..results.resume import resume

        plan, folder, notice = self._plan, self.folder, self._console.notice
        saved = read_records(folder.path, notice)
        found = resume(plan.groups, plan.unfiltered, saved, lambda m: build_of(m, launcher))
        if found.strays:
            folder.append(_DROPPED, map(to_line, found.strays))
            cells = units.count_text(len(found.strays), "cell")
            notice(f"{cells} no longer planned: moved to {folder.path / _DROPPED}")
        folder.replace(RESULTS, map(to_line, found.kept))
        self._done.update({record.id: record for record in found.kept})
        notice(f"keeping {units.count_text(len(found.kept), 'cell')}")
        for reason, count in found.reasons.items():
            notice(f"running {units.count_text(count, 'cell')} because {reason}")
        return found.to_run


def exit_code(records: Sequence[Record], strict: bool) -> ExitCode:
    for record in records:
        lax = record.status is Status.FALLBACK or record.skipped_by == "machine"
        if record.status.failed or (strict and lax):
            return ExitCode.FAILED
    return ExitCode.OK if any(record.time_s for record in records) else ExitCode.NO_ANSWER
