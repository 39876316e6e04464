"""benchcell run: times the cells and prints the table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from benchcell_child.contract.catalogue import uses_torch_compile
from benchcell_child.contract.outcomes import SkippedBy, Status

from ..errors import ExitCode, MachineError
from ..execute.session import Session
from ..reports.console import Console, write_result
from ..requests.commands import RunRequest, to_data
from ..results.records import is_fragile, is_unchecked
from . import hints

if TYPE_CHECKING:
    from ..commands.run import RunResult

REQUEST = RunRequest
USAGE = "[TARGET...] [options]"
EXAMPLES = """\
benchcell run
benchcell run bench.yaml -k encoder --quick
benchcell run models.py:net --shape batch=1,8 --fusers eager,jit,inductor
benchcell run bench.yaml --shard 2/4 --out shard-2"""


def execute(request: RunRequest, console: Console, session: Session) -> int:
    from ..commands.run import run

    def show(result: RunResult) -> None:
        _show(request, result, console)

    result = run(request, session, hints.show_early_stop(request, console, show))
    if result.plan.shard and not result.plan.groups:
        console.notice(f"shard {result.plan.shard} is empty: there are more shards than groups")
        return ExitCode.OK
    try:
        _show(request, result, console)
    except MachineError as error:
        raise MachineError(f"{error}; the results are complete, in {result.folder}") from None
    return _exit_code(result, request.strict)


def _show(request: RunRequest, result: RunResult, console: Console) -> None:
    from ..reports import render
    from ..reports.causes import command_for_records, command_to_narrow
    from ..results.run_info import RunInfo
    from ..results.saved import SavedRun

    info = RunInfo(request=to_data(request), planned=tuple(m.cell.id for m in result.plan.members))
    saved = SavedRun(result.folder, info, result.records, program=hints.program())
    console.clear()
    write_result(render.brief_text(saved))
    if result.plan.shard and result.plan.shard.count > 1:
        console.notice(result.plan.shard.header_line)
    if command := command_for_records(saved):
        console.notice(f"to see why a fuser loses to its baseline: {command}")
    compiled = {x.cell.id for x in result.plan.members if uses_torch_compile(x.cell.fuser.use)}
    if command := command_to_narrow(saved, compiled):
        console.notice(f"to find the operators to blame, a remedy and a reproducer: {command}")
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
        for group in result.plan.unfiltered
        for member in group.members
    )
