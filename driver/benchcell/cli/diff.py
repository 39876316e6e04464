"""benchcell diff: compares two saved runs."""

from __future__ import annotations

from ..errors import ExitCode
from ..execute.session import Session
from ..reports.console import Console
from ..requests.commands import DiffRequest
from . import comparisons

REQUEST = DiffRequest
USAGE = "OLD NEW [options]"
EXAMPLES = "benchcell diff expected bench-results/latest"


def execute(request: DiffRequest, console: Console, session: Session) -> int:
    from ..analysis.verdicts import exit_code
    from ..commands.diff import diff

    result = diff(request, session)
    comparisons.add_to_github_summary(result.saved, console)
    comparisons.show(result.saved, console)
    code = exit_code(result.saved.comparisons, request.strict)
    if code is ExitCode.OK and (
        result.head_is_incomplete or (request.strict and result.saved.missing)
    ):
        return ExitCode.NO_ANSWER
    return code
