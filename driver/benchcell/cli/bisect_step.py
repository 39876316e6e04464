"""benchcell bisect-step: judges the working tree against a good commit, for `git bisect run`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..commands.session import Session
from ..errors import ExitCode
from ..reports.console import Console, write_result
from . import options

USAGE = "[TARGET...] --good REV [options]"
EXAMPLES = """\
git bisect start main v1.2
git bisect run benchcell bisect-step bench.yaml --good v1.2"""

_MEANING_TO_GIT = {
    ExitCode.OK: "good",
    ExitCode.FAILED: "bad",
    ExitCode.CANNOT_JUDGE: "cannot be judged",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--good", metavar="REV", required=True, help="a commit known to be good")
    options.add_regression(parser)
    options.add_two_sided(parser)


def execute(args: Namespace, console: Console, session: Session) -> int:
    from ..commands.bisect_step import BisectStepRequest, bisect_step
    from ..reports.comparison import render

    request = BisectStepRequest(
        **options.two_sided_fields(args), good=args.good, regression=args.regression
    )
    result = bisect_step(request, session)
    if result.why_untestable is not None:
        console.notice(f"this commit cannot be judged: {result.why_untestable}")
        return ExitCode.CANNOT_JUDGE
    console.clear()
    write_result(render(result.comparisons, result.header, result.folder, in_turns=True))
    code = result.exit_code()
    if request.regression != "slower":
        write_result(
            f"That is the whole comparison; only --for {request.regression} counts here.\n"
        )
    write_result(f"This commit: {_MEANING_TO_GIT[code]}\n")
    return code
