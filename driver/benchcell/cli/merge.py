"""benchcell merge: joins shards into one run or comparison."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..commands.session import Session
from ..errors import ExitCode
from ..reports.console import Console, write_result
from . import comparisons, options

USAGE = "DIR... [options]"
EXAMPLES = "benchcell merge shard-1 shard-2 shard-3 --out nightly"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="each shard's --out")
    options.add_out(parser)


def execute(args: Namespace, console: Console, session: Session) -> int:
    from ..analysis.verdicts import exit_code
    from ..commands.merge import MergeRequest, merge
    from ..reports.formats.table import render

    result = merge(MergeRequest(folders=tuple(args.folders), out=args.out), session)
    code = ExitCode.OK
    if result.comparison:
        comparisons.add_to_github_summary(result.comparison, console)
        code = exit_code(result.comparison.comparisons, bool(result.saved.info.strict))
    elif not any(record.time_s for record in result.saved.records):
        code = ExitCode.NO_ANSWER
    write_result(render([result.saved]))
    for problem in result.problems:
        console.notice(problem)
    return ExitCode.FAILED if result.problems else code
