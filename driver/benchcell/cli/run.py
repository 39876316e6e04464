"""benchcell run: times the cells and prints the table."""

from __future__ import annotations

import contextlib
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from benchcell_child.contract.outcomes import SkippedBy, Status

from ..commands.requests import parse_jobs
from ..commands.session import Session
from ..errors import ExitCode, MachineError
from ..reports.console import Console, write_result
from . import hints, options

if TYPE_CHECKING:
    from ..commands.run import RunRequest, RunResult

USAGE = "[TARGET...] [options]"
EXAMPLES = """\
benchcell run
benchcell run bench.yaml -k encoder --quick
benchcell run models.py:net --shape batch=1,8 --fusers eager,jit,inductor
benchcell run bench.yaml --shard 2/4 --out shard-2"""


def add_arguments(parser: ArgumentParser) -> None:
    options.add_targets(parser)
    options.add_out(parser)
    for flag, text in (
        ("--quick", "time one replicate only, which gives no interval"),
        ("--resume", "keep the groups in --out that are still valid, and run the others"),
        ("--profile", "say why a fuser loses to its baseline, and save traces under profiles/"),
        ("--dump-code", "save each cell's optimised graph and kernels under code/ in --out"),
        ("--strict", "also fail if a cell falls back, is unchecked or fragile, or cannot run here"),
    ):
        parser.add_argument(flag, action="store_true", help=text)
    options.add_jobs(parser)
    options.add_shard(parser)
    parser.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler, as tcp://HOST:PORT")
    parser.add_argument(
        "--work-dir", type=Path, metavar="DIR", help="keep what a variant's `with` installs here"
    )
    options.add_interpreter(parser)
    options.add_selection(parser)


def execute(args: Namespace, console: Console, session: Session) -> int:
    from ..commands.run import RunRequest, run
    from ..commands.saved_request import with_saved_target

    request = RunRequest(
        **options.measure_fields(args),
        quick=args.quick,
        resume=args.resume,
        profile=args.profile,
        dump_code=args.dump_code,
        jobs=parse_jobs(args.jobs),
        shard=args.shard,
        cluster=args.cluster,
        work_dir=args.work_dir,
        strict=args.strict,
        typed_command=tuple(args.argv),
    )
    if request.resume:
        request = with_saved_target(request, "run", console.notice)

    def show_partial_result(partial: RunResult) -> None:
        with contextlib.suppress(MachineError):  # a closed stdout must not hide the first error
            _show(request, partial, console)
        console.notice(hints.how_to_resume(args, partial.folder))

    result = run(request, session, on_early_stop=show_partial_result)
    if result.plan.shard and not result.plan.groups:
        console.notice(f"shard {result.plan.shard} is empty: there are more shards than groups")
        return ExitCode.OK
    try:
        _show(request, result, console)
    except MachineError as error:
        raise MachineError(f"{error}; the results are complete, in {result.folder}") from None
    return _exit_code(result, request.strict)


def _show(request: RunRequest, result: RunResult, console: Console) -> None:
    from ..reports.causes import command_for_records
    from ..reports.table import render
    from ..results.saved import rerun_command

    rerun = [*hints.program(), *request.rerun_words()]
    console.clear()
    write_result(
        render(
            result.records,
            result.folder,
            lambda record: rerun_command(rerun, record.id),
            result.missing,
        )
    )
    if result.plan.shard and result.plan.shard.count > 1:
        console.notice(result.plan.shard.header_line)
    if not request.profile and (command := command_for_records(rerun, result.records)):
        console.notice(f"to see why a fuser loses to its baseline: {command}")
    for record in result.records:
        skip_reason = result.plan.lifted_skips.get(record.id)
        if skip_reason and record.status is Status.OK:
            console.notice(f"stale skip: {record.id} is ok ({skip_reason})")


def _exit_code(result: RunResult, strict: bool) -> ExitCode:
    if _is_shard_with_only_skips(result):
        return ExitCode.OK
    if any(record.status.failed for record in result.records):
        return ExitCode.FAILED
    if strict and _fails_strict(result):
        return ExitCode.FAILED
    return ExitCode.OK if any(record.time_s for record in result.records) else ExitCode.NO_ANSWER


def _fails_strict(result: RunResult) -> bool:
    """Whether a cell fell back, is fragile, cannot run here, or is unchecked and not eager."""
    from ..reports.summary import is_unchecked
    from ..search.ways.choices import is_fragile

    cells = (member.cell for member in result.plan.members)
    plain_eager_ids = {cell.id for cell in cells if cell.is_plain_eager}
    return any(
        record.status is Status.FALLBACK
        or is_fragile(record)
        or record.skipped_by == SkippedBy.MACHINE
        or (is_unchecked(record) and record.id not in plain_eager_ids)
        for record in result.records
    )


def _is_shard_with_only_skips(result: RunResult) -> bool:
    """Whether this shard got only skipped cells, while the plan has other cells that can run.

    Which shard gets the skipped cells is a matter of chance, so it must not fail that shard's job.
    """
    shard = result.plan.shard
    if shard is None:
        return False
    if any(record.skipped_by in (None, SkippedBy.MACHINE) for record in result.records):
        return False
    return any(
        member.skip is None and member.cell.id not in shard.cells
        for member in result.plan.unfiltered_members
    )
