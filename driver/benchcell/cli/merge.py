"""benchcell merge: joins shards into one run."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import ExitCode
from ..reports.console import Console, write_result
from ..workflows.session import Session
from . import options

USAGE = "DIR... [options]"
EXAMPLES = "benchcell merge shard-1 shard-2 shard-3 --out nightly"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="each shard's --out")
    options.add_out(parser)


def execute(args: Namespace, console: Console, session: Session) -> int:
    from ..reports.formats.table import render
    from ..workflows.merge import MergeRequest, merge

    result = merge(MergeRequest(folders=tuple(args.folders), out=args.out), session)
    write_result(render([result.run]))
    for problem in result.problems:
        console.notice(problem)
    return ExitCode.FAILED if result.problems else ExitCode.OK
