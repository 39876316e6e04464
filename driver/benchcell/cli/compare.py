"""benchcell compare: times two sides in turns and gives each cell a verdict."""

from __future__ import annotations

from dataclasses import replace

from ..errors import ExitCode
from ..execute.session import Session
from ..reports.console import Console
from ..requests.commands import CompareRequest
from . import comparisons, hints

REQUEST = CompareRequest
USAGE = "[TARGET...] --base REV [options]"
EXAMPLES = """\
benchcell compare bench.yaml --base origin/main
benchcell compare bench.yaml --base origin/main --gate +compile,-memory
benchcell compare bench.yaml --self
benchcell compare bench.yaml --base v1.2 --build 'make -j' --work-dir ~/.cache/builds
benchcell compare bench.yaml --base-python stable/bin/python --head-python nightly/bin/python
benchcell compare bench.yaml --base-with transformers==4.37.2 --head-with transformers==4.38.1"""


def execute(request: CompareRequest, console: Console, session: Session) -> int:
    from ..analysis.verdicts import exit_code
    from ..commands.compare import compare
    from ..commands.saving import ComparisonResult
    from ..reports.causes import command_for_comparisons

    def show(result: ComparisonResult) -> None:
        comparisons.show(result.saved, console)

    result = compare(request, session, hints.show_early_stop(request, console, show))
    comparisons.add_to_github_summary(result.saved, console)
    comparisons.show(result.saved, console)
    if command := command_for_comparisons(replace(result.saved, program=hints.program())):
        console.notice(f"to see why: {command}")
    code = exit_code(result.saved.comparisons, request.strict)
    was_timed = any(comparison.time_ratio for comparison in result.saved.comparisons)
    if code is ExitCode.NO_ANSWER and not was_timed and result.other_shards_can_answer:
        # Which cells a shard gets is a matter of chance, so it must not fail that shard's job.
        console.notice(f"shard {request.shard} has no cell that works on both sides")
        return ExitCode.OK
    return code
