"""benchcell diff: compares two saved runs."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..commands.session import Session
from ..errors import ExitCode
from ..reports.console import Console
from . import comparisons, options

USAGE = "OLD NEW [options]"
EXAMPLES = "benchcell diff expected bench-results/latest"


def add_arguments(parser: ArgumentParser) -> None:
    for name in ("old", "new"):
        parser.add_argument(name, type=Path, metavar=name.upper(), help="a run's folder")
    options.add_out(parser)
    parser.add_argument("--strict", action="store_true", help="also fail on a failing cell")


def execute(args: Namespace, console: Console, session: Session) -> int:
    from ..analysis.verdicts import exit_code
    from ..commands.diff import DiffRequest, diff

    request = DiffRequest(old=args.old, new=args.new, out=args.out, typed_command=tuple(args.argv))
    result = diff(request, session)
    comparisons.add_to_github_summary(result, console)
    comparisons.show(result, console)
    code = exit_code(result.comparisons, args.strict)
    if code is ExitCode.OK and (result.head_is_incomplete or (args.strict and result.missing)):
        return ExitCode.NO_ANSWER
    return code
