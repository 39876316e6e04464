"""benchcell report: renders saved runs, comparisons and bisects."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from ..errors import ExitCode
from ..reports import formats
from ..reports.console import Console, write_result
from ..workflows.session import Session

USAGE = "DIR... [options]"
EXAMPLES = """\
benchcell report bench-results/latest --output report.html
benchcell report monday tuesday --format markdown"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="DIR", help="runs, comparisons or bisects"
    )
    parser.add_argument(
        "--format", choices=formats.FORMATS, help="default: by the suffix of --output, or table"
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: stdout")


def execute(args: Namespace, console: Console, session: Session) -> int:
    from ..results.folder import write_file
    from ..results.saved import read_saved

    format_of_suffix = formats.SUFFIXES.get(args.output.suffix.lower()) if args.output else None
    report_format = formats.FORMATS[args.format or format_of_suffix or "table"]
    saved = [read_saved(folder, console.notice) for folder in _without_repeats(args.folders)]
    text = report_format.render(saved)
    if args.output:
        write_file(args.output, text)
    else:
        write_result(text, verbatim=report_format.name != "table")
    return ExitCode.OK


def _without_repeats(folders: Sequence[Path]) -> list[Path]:
    """Keeps each folder once, under its first name and at its last position.

    `bench-results/*` names the latest run twice: by its own name, and as the link `latest`.
    """
    by_real_path: dict[Path, Path] = {}
    for folder in folders:
        first_name = by_real_path.pop(folder.resolve(), folder)
        by_real_path[folder.resolve()] = first_name
    return list(by_real_path.values())
