"""benchcell merge: joins shards into one run, comparison or search."""

from __future__ import annotations

from ..errors import ExitCode
from ..execute.session import Session
from ..reports.console import Console, write_result
from ..requests.commands import MergeRequest
from . import comparisons

REQUEST = MergeRequest
USAGE = "DIR... [options]"
EXAMPLES = "benchcell merge shard-1 shard-2 shard-3 --out nightly"


def execute(request: MergeRequest, console: Console, session: Session) -> int:
    from ..analysis.verdicts import exit_code
    from ..commands.merge import merge
    from ..reports import render
    from ..results.saved import SavedComparison, SavedFastest, SavedRun

    result = merge(request, session)
    code = ExitCode.OK
    if isinstance(result.saved, SavedComparison):
        comparisons.add_to_github_summary(result.saved, console)
        code = exit_code(result.saved.comparisons, bool(result.saved.info.strict))
    elif isinstance(result.saved, SavedFastest):
        if not (result.saved.fastest and all(answer.fuser for answer in result.saved.fastest)):
            code = ExitCode.NO_ANSWER
    elif isinstance(result.saved, SavedRun) and not any(r.time_s for r in result.saved.records):
        code = ExitCode.NO_ANSWER
    write_result(render.text(result.saved))
    for problem in result.problems:
        console.notice(problem)
    return ExitCode.FAILED if result.problems else code
