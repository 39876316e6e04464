"""benchcell fastest: finds the fastest correct way to run a model, and can write it to a file."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..commands.session import Session
from ..errors import ExitCode
from ..reports.console import Console, write_result
from . import options

USAGE = "TARGET... [options]"
EXAMPLES = """\
benchcell fastest models.py:net --shape batch=8 --output fast.py
benchcell fastest hf:sentence-transformers/all-MiniLM-L6-v2 --min-snr-db 30 --time-limit 5m
benchcell fastest mlp --fusers eager,onednn,onnxruntime,frozen"""


def add_arguments(parser: ArgumentParser) -> None:
    text = "a model, a manifest, or a shipped manifest's name"
    parser.add_argument("targets", nargs="+", metavar="TARGET", help=text)
    parser.add_argument(
        "--min-snr-db",
        metavar="DB",
        help="let reduced precision win, down to this signal-to-noise ratio",
    )
    parser.add_argument(
        "--time-limit", metavar="TIME", help="try the most promising ways that fit in this time"
    )
    parser.add_argument(
        "--output",
        type=Path,
        metavar="FILE.py",
        help="write the winner as optimize(model, inputs), which needs no benchcell",
    )
    options.add_out(parser)
    options.add_interpreter(parser)
    options.add_selection(parser)


def execute(args: Namespace, console: Console, session: Session) -> int:
    from ..commands.fastest import FastestRequest, fastest
    from ..reports.fastest import render

    request = FastestRequest(
        **options.measure_fields(args),
        min_snr_db=args.min_snr_db,
        time_limit=args.time_limit,
        output=args.output,
    )
    result = fastest(request, session)
    has_winners = bool(result.answers) and all(answer.fuser for answer in result.answers)
    console.clear()
    written = f"Code: {args.output}\n" if args.output and has_winners else ""
    write_result(render(result.answers, result.records, result.folder) + written)
    return ExitCode.OK if has_winners else ExitCode.NO_ANSWER
