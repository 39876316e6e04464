"""benchcell run: times the cells and prints the table."""

from __future__ import annotations

import contextlib
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from ..errors import ExitCode, InputError, Interrupted, MachineError
from ..reports.console import Console, write_result
from ..results.records import Record, Status
from . import options
from .sweep import Sweep

EXAMPLES = """\
benchcell run
benchcell run bench.yaml -k encoder --quick
benchcell run models.py:net --shape batch=1,8 --fusers eager,jit,inductor
benchcell run bench.yaml --shard 2/4 --out shard-2"""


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
    options.add_shard(parser)
    parser.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler, as tcp://HOST:PORT")
    options.add_interpreter(parser)
    options.add_selection(parser)


def execute(args: Namespace, console: Console) -> int:
    with contextlib.closing(Sweep(args, console)) as sweep:
        try:
            sweep.measure()
        except (Interrupted, MachineError, InputError) as error:
            if sweep.records() or not isinstance(error, InputError):  # a late worker may not fit
                with contextlib.suppress(MachineError):
                    _show(sweep, args, console)
                console.notice(f"to go on: {options.resume_command(args, sweep.folder.path)}")
            raise
        if sweep.plan.shard and not sweep.plan.groups:
            console.notice(f"shard {sweep.plan.shard} is empty: there are more shards than groups")
            return ExitCode.OK
        try:
            _show(sweep, args, console)
        except MachineError as error:
            raise MachineError(f"{error}; the results are whole, in {sweep.folder.path}") from None
        return ExitCode.OK if _dealt_only_skips(sweep) else exit_code(sweep.records(), args.strict)


def _dealt_only_skips(sweep: Sweep) -> bool:
    """Which shard the skipped cells fall to is chance, and must not fail its job."""
    shard, everyone = sweep.plan.shard, (m for g in sweep.plan.unfiltered for m in g.members)
    return (
        shard is not None
        and all(r.skipped_by in ("rule", "skip-list", "model") for r in sweep.records())
        and any(not m.skip and m.cell.id not in shard.cells for m in everyone)
    )


def _show(sweep: Sweep, args: Namespace, console: Console) -> None:
    from ..reports.table import render

    records, words = sweep.records(), [*options.program(), *options.rerun_words(args)]
    console.clear()
    write_result(render(records, sweep.folder.path, lambda r: shlex.join([*words, "--cell", r.id])))
    for record in records:
        if record.status is Status.OK and (reason := sweep.plan.lifted.get(record.id)):
            console.notice(f"stale skip: {record.id} is ok ({reason})")


def exit_code(records: Sequence[Record], strict: bool) -> ExitCode:
    for record in records:
        lax = record.status is Status.FALLBACK or record.skipped_by == "machine"
        if record.status.failed or (strict and lax):
            return ExitCode.FAILED
    return ExitCode.OK if any(record.time_s for record in records) else ExitCode.NO_ANSWER
