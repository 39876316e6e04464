"""benchcell compare: times two sides in turns and gives each cell a verdict."""

from __future__ import annotations

import contextlib
from argparse import ArgumentParser, Namespace

from ..commands.requests import parse_jobs
from ..commands.session import Session
from ..errors import ExitCode, MachineError
from ..reports.console import Console
from . import comparisons, hints, options

USAGE = "[TARGET...] --base REV [options]"
EXAMPLES = """\
benchcell compare bench.yaml --base origin/main
benchcell compare bench.yaml --base origin/main --gate +compile,-memory
benchcell compare bench.yaml --self
benchcell compare bench.yaml --base v1.2 --build 'make -j' --work-dir ~/.cache/builds
benchcell compare bench.yaml --base-python stable/bin/python --head-python nightly/bin/python
benchcell compare bench.yaml --base-with transformers==4.37.2 --head-with transformers==4.38.1"""


def add_arguments(parser: ArgumentParser) -> None:
    for side in ("base", "head"):
        parser.add_argument(
            f"--{side}", metavar="REV", help="a revision (default: the working tree)"
        )
        parser.add_argument(
            f"--{side}-python",
            metavar="EXE",
            help="this side's interpreter; {tree} in it stands for the side's folder",
        )
        parser.add_argument(
            f"--{side}-with",
            action="append",
            metavar="REQUIREMENT",
            help="install this for this side only, as in numpy==2.1.0; it can be repeated",
        )
    parser.add_argument(
        "--self",
        dest="against_itself",
        action="store_true",
        help="time the working tree against itself, to show the smallest usable threshold",
    )
    parser.add_argument(
        "--strict", action="store_true", help="also fail on a failing or inconclusive cell"
    )
    parser.add_argument(
        "--profile", action="store_true", help="find the lines and operators behind a slow-down"
    )
    parser.add_argument(
        "--resume", action="store_true", help="keep the verdicts in --out that are still valid"
    )
    options.add_jobs(parser)
    options.add_shard(parser)
    options.add_two_sided(parser)


def execute(args: Namespace, console: Console, session: Session) -> int:
    from ..analysis.verdicts import exit_code
    from ..commands.compare import CompareRequest, compare
    from ..commands.saved_request import with_saved_target
    from ..commands.saving import ComparisonResult
    from ..reports.causes import command_for_comparisons

    request = CompareRequest(
        **options.two_sided_fields(args),
        base=args.base,
        head=args.head,
        base_python=args.base_python,
        head_python=args.head_python,
        base_with=tuple(args.base_with or ()),
        head_with=tuple(args.head_with or ()),
        against_itself=args.against_itself,
        profile=args.profile,
        strict=args.strict,
        resume=args.resume,
        shard=args.shard,
        jobs=parse_jobs(args.jobs),
        typed_command=tuple(args.argv),
    )
    if request.resume:
        request = with_saved_target(request, "compare", console.notice)

    def show_partial_result(partial: ComparisonResult) -> None:
        with contextlib.suppress(MachineError):  # a closed stdout must not hide the interruption
            comparisons.show(partial, console)
        console.notice(hints.how_to_resume(args, partial.folder))

    result = compare(request, session, on_early_stop=show_partial_result)
    comparisons.add_to_github_summary(result, console)
    comparisons.show(result, console)
    if command := command_for_comparisons(
        [*hints.program(), *request.rerun_words()], result.comparisons
    ):
        console.notice(f"to see why: {command}")
    code = exit_code(result.comparisons, request.strict)
    was_timed = any(comparison.time_ratio for comparison in result.comparisons)
    if code is ExitCode.NO_ANSWER and not was_timed and result.other_shards_can_answer:
        # Which cells a shard gets is a matter of chance, so it must not fail that shard's job.
        console.notice(f"shard {request.shard} has no cell that works on both sides")
        return ExitCode.OK
    return code
