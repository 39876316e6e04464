"""benchcell list: shows the planned cells, without torch and without running any user code."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace

from benchcell_child.contract.model_catalogue import FAMILIES, MODELS

from ..cells import Member
from ..errors import ExitCode
from ..ids import written
from ..reports.console import Console, StdoutClosed, write_result
from ..reports.text import escape_controls
from ..units import count_text
from . import options

EXAMPLES = """\
benchcell list
benchcell list bench.yaml -k inductor --json
benchcell list --models"""


def add_arguments(parser: ArgumentParser) -> None:
    options.add_targets(parser)
    parser.add_argument("--json", action="store_true", help="the id and identity, a cell a line")
    parser.add_argument("--models", action="store_true", help="the built-in models instead")
    options.add_shard(parser)
    options.add_interpreter(parser)
    options.add_selection(parser)


def execute(args: Namespace, console: Console) -> int:
    try:
        if args.models:
            write_result(_models(args.json))
            return ExitCode.OK
        groups = options.plan_of(args, console.notice).groups
        members = [member for group in groups for member in group.members]
        write_result("".join(map(_json_line if args.json else _line, members)))
    except StdoutClosed:  # as in `benchcell list | head`
        return ExitCode.OK
    if not args.json:
        skipped = sum(member.skip is not None for member in members)
        counts = f"{count_text(len(members), 'cell')} in {count_text(len(groups), 'group')}"
        console.line(counts + (f", {skipped:,} skipped" if skipped else ""))
    return ExitCode.OK


def _line(member: Member) -> str:
    skip = f"  skipped: {member.skip.reason}" if member.skip else ""
    return escape_controls(member.cell.id + skip) + "\n"


def _json_line(member: Member) -> str:
    skip = {"skipped_by": member.skip.by, "reason": member.skip.reason} if member.skip else {}
    return json.dumps({**member.cell.identity(), "skipped_by": None, "reason": None, **skip}) + "\n"


def _models(as_json: bool) -> str:
    models = {**MODELS, **{f"{family}:NAME": entry for family, entry in FAMILIES.items()}}
    if as_json:
        return "".join(
            json.dumps({"model": name, "shape": entry.shape}) + "\n"
            for name, entry in models.items()
        )
    from tabulate import tabulate

    rows = [
        (name, " ".join(f"{k}={written(v)}" for k, v in entry.shape.items()), entry.summary)
        for name, entry in models.items()
    ]
    headers = ("model", "shape keys, with their defaults", "what it is")
    return tabulate(rows, headers, maxcolwidths=[None, 38, None]) + "\n"
