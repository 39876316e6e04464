"""benchcell report: renders saved runs and comparisons."""

from __future__ import annotations

import importlib
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import ExitCode
from ..reports import formats
from ..reports.console import Console, write_result
from ..results.folder import write_file

USAGE = "DIR... [options]"
EXAMPLES = """\
benchcell report bench-results/latest --output report.html
benchcell report monday tuesday --format markdown"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="runs or comparisons")
    parser.add_argument(
        "--format", choices=formats.FORMATS, help="default: by the ending of --output, or table"
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: stdout")


def execute(args: Namespace, console: Console) -> int:
    from ..results.saved import read_saved

    by_ending = formats.SUFFIXES.get(args.output.suffix.lower()) if args.output else None
    name = (args.format or by_ending or "table").replace("-", "_")
    # A wildcard over bench-results/ names the latest run twice.
    folders = {folder.resolve(): folder for folder in reversed(args.folders)}
    saved = [read_saved(folder, console.notice) for folder in reversed(folders.values())]
    text = importlib.import_module(f".{name}", formats.__name__).render(saved)
    if args.output:
        write_file(args.output, text)
    else:
        write_result(text)
    return ExitCode.OK
