"""benchcell list: shows the planned cells, and runs no user code but pytest's collection."""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass

from benchcell_child.contract.model_catalogue import FAMILIES, MODELS

from ..cells import Member
from ..errors import ExitCode
from ..execute.session import Session
from ..ids import written
from ..reports.console import Console, StdoutClosed, write_result
from ..reports.text import escape_controls, terminal_width, wrapped
from ..requests.commands import Sharded, StartsChildren
from ..requests.options import switch
from ..units import count_text

USAGE = "[TARGET...] [options]"
EXAMPLES = """\
benchcell list
benchcell list bench.yaml -k inductor --json
benchcell list --models"""


@dataclass(frozen=True, kw_only=True)
class ListRequest(StartsChildren, Sharded):
    command = "list"
    json: bool = switch("print a line of JSON for each cell")
    models: bool = switch("list the built-in models instead")


REQUEST = ListRequest


def execute(request: ListRequest, console: Console, session: Session) -> int:
    with contextlib.suppress(StdoutClosed):  # as in `benchcell list | head`
        if request.models:
            write_result(_models(request.json))
        else:
            _list_cells(request, console, session)
    return ExitCode.OK


def _list_cells(request: ListRequest, console: Console, session: Session) -> None:
    from ..commands.planning import make_plan

    with session.open(request.launch):
        plan = make_plan(request, console.notice, request.python, collect=session.collect)
    console.clear()
    plan = plan.for_shard(request.shard)
    members = plan.members
    if request.json:
        write_result("".join(map(_json_line, members)), verbatim=True)
        return
    write_result("".join(map(_text_line, members)))
    summary = f"{count_text(len(members), 'cell')} in {count_text(len(plan.groups), 'group')}"
    if skipped := [member for member in members if member.skip]:
        summary += f", {len(skipped):,} skipped"
    console.line(summary)


def _text_line(member: Member) -> str:
    skip = f"  skipped: {member.skip.reason}" if member.skip else ""
    return escape_controls(member.cell.id + skip) + "\n"


def _json_line(member: Member) -> str:
    fields = member.cell.identity()
    fields["skipped_by"] = member.skip.by if member.skip else None
    fields["reason"] = member.skip.reason if member.skip else None
    return json.dumps(fields) + "\n"


def _models(as_json: bool) -> str:
    models = {**MODELS, **{f"{family}:NAME": entry for family, entry in FAMILIES.items()}}
    if as_json:
        return "".join(
            json.dumps({"model": name, "shape": entry.shape}) + "\n"
            for name, entry in models.items()
        )
    from tabulate import tabulate

    rows = []
    for name, entry in models.items():
        shape = " ".join(f"{key}={written(value)}" for key, value in entry.shape.items())
        rows.append((name, shape, entry.summary))
    headers = ("model", "shape keys, with their defaults", "what it is")
    table: str = tabulate(rows, headers, maxcolwidths=[None, 38, None])
    if max(map(len, table.splitlines())) > terminal_width():
        entries = (f"{name}: {summary}. {shape}" for name, shape, summary in rows)
        table = "\n".join(line for entry in entries for line in wrapped(entry, rest="    "))
    return table + "\n"
