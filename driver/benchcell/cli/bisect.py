"""benchcell bisect: finds the commit, release or interpreter that caused a change in some cells."""

from __future__ import annotations

from ..errors import ExitCode
from ..execute.session import Session
from ..reports.console import Console, write_result
from ..requests.commands import BisectRequest
from . import hints

REQUEST = BisectRequest
USAGE = """\
[TARGET...] ([--package NAME] --good REV --bad REV
       | --good-lock FILE --bad-lock FILE | --pythons EXE...) [options]"""
EXAMPLES = """\
benchcell bisect bench.yaml --good v1.2 --bad main
benchcell bisect bench.yaml --good v1.2 --bad main --for memory
benchcell bisect bench.yaml --good-lock old/uv.lock --bad-lock uv.lock
benchcell bisect bench.yaml --package transformers --good 4.36.2 --bad 4.38.2
benchcell bisect bench.yaml --for broken --pythons torch-2.11/bin/python torch-2.12/bin/python"""


def execute(request: BisectRequest, console: Console, session: Session) -> int:
    from ..commands.bisect import bisect
    from ..reports import render
    from ..results.saved import read_folder

    result = bisect(
        request,
        session,
        on_interrupt=lambda folder: console.notice(f"to resume: {hints.resuming(request, folder)}"),
    )
    console.clear()
    write_result(render.text(read_folder(result.folder, console.notice)))
    if (
        result.culprits
        and not request.profile
        and request.regression in ("slower", "faster", "mean")
    ):
        console.notice(f"to see why: {hints.resuming(request, result.folder, profile=True)}")
    return ExitCode.OK if result.culprits else ExitCode.NO_ANSWER
