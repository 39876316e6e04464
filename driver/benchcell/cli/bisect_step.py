"""benchcell bisect-step: judges the working tree against a good commit, for `git bisect run`."""

from __future__ import annotations

from ..errors import ExitCode
from ..execute.session import Session
from ..reports.console import Console, write_result
from ..requests.commands import BisectStepRequest

REQUEST = BisectStepRequest
USAGE = "[TARGET...] --good REV [options]"
EXAMPLES = """\
git bisect start main v1.2
git bisect run benchcell bisect-step bench.yaml --good v1.2"""

_MEANING_TO_GIT = {
    ExitCode.OK: "good",
    ExitCode.FAILED: "bad",
    ExitCode.CANNOT_JUDGE: "cannot be judged",
}


def execute(request: BisectStepRequest, console: Console, session: Session) -> int:
    from ..commands.bisect_step import bisect_step
    from ..reports import render

    result = bisect_step(request, session)
    if result.why_untestable is not None:
        console.notice(f"this commit cannot be judged: {result.why_untestable}")
        return ExitCode.CANNOT_JUDGE
    console.clear()
    write_result(render.text(result.saved, has_folder=bool(request.out)))
    code = result.exit_code()
    if request.regression != "slower":
        write_result(
            f"That is the whole comparison; only --for {request.regression} counts here.\n"
        )
    write_result(f"This commit: {_MEANING_TO_GIT[code]}\n")
    return code
