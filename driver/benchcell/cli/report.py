"""benchcell report: renders saved runs, comparisons and bisects."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..commands.session import Session
from ..errors import ExitCode
from ..reports import formats
from ..reports.console import Console, write_result

USAGE = "DIR... [options]"
EXAMPLES = """\
benchcell report bench-results/latest --output report.html
benchcell report monday tuesday --format markdown
benchcell report nights/"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        nargs="+",
        type=Path,
        metavar="DIR",
        help="runs, comparisons or bisects, or a folder of them",
    )
    parser.add_argument(
        "--format", choices=formats.FORMATS, help="default: by the suffix of --output, or table"
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: stdout")


def execute(args: Namespace, console: Console, session: Session) -> int:
    from ..reports import history
    from ..results.discovery import read_folders
    from ..results.outputs import REPORT, write_output

    format_of_suffix = formats.SUFFIXES.get(args.output.suffix.lower()) if args.output else None
    report_format = formats.FORMATS[args.format or format_of_suffix or "table"]
    saved = history.with_lost_shards(read_folders(args.folders, console.notice), console.notice)
    text = report_format.render(saved)
    if not report_format.shows_gaps:
        for gap in history.gap_texts(saved):
            console.notice(gap)
    if args.output:
        write_output(args.output, text, REPORT)
    else:
        write_result(text, verbatim=report_format.name != "table")
    return ExitCode.OK
