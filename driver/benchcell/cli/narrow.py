"""benchcell narrow: finds the operators behind a loss or a fault of torch.compile's."""

from __future__ import annotations

from ..errors import ExitCode
from ..execute.session import Session
from ..reports.console import Console, write_result
from ..requests.commands import NarrowRequest
from . import hints

REQUEST = NarrowRequest
USAGE = "TARGET... [options]"
EXAMPLES = """\
benchcell narrow models.py:net
benchcell narrow models.py:net --shape batch=8 --modes train --time-limit 10m
benchcell narrow bench.yaml -k decoder"""


def execute(request: NarrowRequest, console: Console, session: Session) -> int:
    from ..commands.narrow import NarrowResult, narrow
    from ..reports import render
    from ..results.folder import RESULTS
    from ..results.saved import read_folder

    def show(result: NarrowResult) -> None:
        console.clear()
        if (result.folder / RESULTS).exists():
            write_result(render.text(read_folder(result.folder, console.notice)))

    result = narrow(request, session, hints.show_early_stop(request, console, show))
    show(result)
    if not all(one.finished for one in result.found):
        console.notice(f"to go on: {hints.resuming(request, result.folder, time_limit=None)}")
    return ExitCode.OK if any(one.is_narrowed for one in result.found) else ExitCode.NO_ANSWER
