"""Which unchecked cells fail `run --strict`."""

from pathlib import Path

import pytest
from saved_runs import record

from benchcell.cli.run import _exit_code
from benchcell.commands.planning import Plan
from benchcell.commands.run import RunResult
from benchcell.results.records import CellWarning

MANIFEST = """
fusers: [eager, jit, {name: same, use: eager}, {name: int8, use: eager, quantize: int8-dynamic}]
benchmarks: [{name: net, model: mlp}]
"""


@pytest.mark.parametrize(("fuser", "code"), [("eager", 0), ("same", 0), ("jit", 1), ("int8", 1)])
def test_an_unchecked_cell_fails_strict_unless_it_is_plain_eager(planner, fuser, code):
    groups = planner.groups(MANIFEST)
    unchecked = record(fuser, time_s=1.0, warnings=(CellWarning("unchecked", "why"),))
    result = RunResult(Path("out"), Plan([], groups, groups, {}, None), [unchecked])
    assert _exit_code(result, strict=False) == 0
    assert _exit_code(result, strict=True) == code
