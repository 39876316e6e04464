"""benchcell fastest: finds the fastest correct way to run a model, and can write it to a file."""

from __future__ import annotations

from ..errors import ExitCode
from ..execute.session import Session
from ..reports.console import Console, write_result
from ..requests.commands import FastestRequest
from . import hints

REQUEST = FastestRequest
USAGE = "TARGET... [options]"
EXAMPLES = """\
benchcell fastest models.py:net --shape batch=8 --output fast.py
benchcell fastest hf:intfloat/e5-small-v2 --shape texts=lines.txt --min-cosine 0.99 --output winner
benchcell fastest mlp --shape batch=1,8,64 --threads 1,2 --max-p99 5ms --time-limit 10m
benchcell fastest mlp --fusers eager,onednn,onnxruntime,frozen"""


def execute(request: FastestRequest, console: Console, session: Session) -> int:
    from ..commands.fastest import FastestResult, fastest
    from ..reports import render
    from ..results.folder import RESULTS
    from ..results.saved import read_folder

    def show(result: FastestResult) -> None:
        console.clear()
        if (result.folder / RESULTS).exists():
            write_result(render.text(read_folder(result.folder, console.notice)))

    result = fastest(request, session, hints.show_early_stop(request, console, show))
    if request.shard and not result.answers and result.has_all_winners:
        console.notice(f"shard {request.shard} is empty: there are more shards than cases")
    else:
        show(result)
    if result.wrote_output:
        write_result(f"{'Package' if request.saves_package else 'Code'}: {request.output}\n")
    return ExitCode.OK if result.has_all_winners else ExitCode.NO_ANSWER
