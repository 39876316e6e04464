"""benchcell bisect: finds the commit, release or interpreter that caused a change in some cells."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..commands.session import Session
from ..errors import ExitCode
from ..reports.console import Console, write_result
from . import hints, options

USAGE = "[TARGET...] ([--package NAME] --good REV --bad REV | --pythons EXE...) [options]"
EXAMPLES = """\
benchcell bisect bench.yaml --good v1.2 --bad main
benchcell bisect bench.yaml --good v1.2 --bad main --for memory
benchcell bisect bench.yaml --package transformers --good 4.36.2 --bad 4.38.2
benchcell bisect bench.yaml --for broken --pythons torch-2.11/bin/python torch-2.12/bin/python"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--good", metavar="REV", help="a commit or release without the change")
    parser.add_argument("--bad", metavar="REV", help="a later one that has the change")
    parser.add_argument("--package", metavar="NAME", help="search this package's releases")
    parser.add_argument("--pythons", nargs="+", metavar="EXE", help="interpreters, oldest first")
    options.add_regression(parser)
    parser.add_argument("--resume", action="store_true", help="resume the bisect in --out")
    parser.add_argument("--profile", action="store_true", help="find the lines behind each culprit")
    options.add_two_sided(parser)


def execute(args: Namespace, console: Console, session: Session) -> int:
    from ..commands.bisect import BisectRequest, bisect
    from ..reports.findings import render
    from ..results.folder import BISECT

    request = BisectRequest(
        **options.two_sided_fields(args),
        good=args.good,
        bad=args.bad,
        pythons=tuple(args.pythons or ()),
        package=args.package,
        regression=args.regression,
        resume=args.resume,
        profile=args.profile,
    )
    result = bisect(
        request,
        session,
        on_interrupt=lambda folder: console.notice(hints.how_to_resume(args, folder)),
    )
    console.clear()
    write_result(f"{render(result)}\nResults: {result.folder / BISECT}\n")
    if result.culprits and not args.profile and args.regression in ("slower", "faster", "mean"):
        console.notice(hints.how_to_explain_culprits(args, result.folder))
    return ExitCode.OK if result.culprits else ExitCode.NO_ANSWER
