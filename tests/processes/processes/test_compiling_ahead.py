"""Real children of several groups compile together, unless they run the user's code."""

import pytest

from benchcell.measure.process_host import ProcessHost
from benchcell.measure.process_runner import ProcessRunner
from benchcell_child.contract.messages import Finish

STORE = """
import sqlite3, torch

def store(n):
    with sqlite3.connect("features.db") as file:
        file.executescript(f"drop table if exists t; create table t as select {n} as scale")
    (scale,) = file.execute("select scale from t").fetchone()
    return (lambda x: x * scale + 1), torch.randn(n)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "model, order",
    [
        ("pointwise", ["build 16", "build 32", "time 16", "time 32"]),
        ("sized.py:store", ["build 16", "time 16", "build 32", "time 32"]),
    ],
)
def test_only_built_in_models_are_built_ahead(project, monkeypatch, model, order):
    events, start, ask = [], ProcessHost.start_runner, ProcessRunner.ask

    def noted_start(host, member, *rest):
        events.append(f"build {member.cell.workload.shape['n']}")
        return start(host, member, *rest)

    def noted_ask(runner, request, reply):
        if isinstance(request, Finish):
            events.append(f"time {runner._member.cell.workload.shape['n']}")
        return ask(runner, request, reply)

    monkeypatch.setattr(ProcessHost, "start_runner", noted_start)
    monkeypatch.setattr(ProcessRunner, "ask", noted_ask)
    monkeypatch.setattr(ProcessHost, "idle_cores", lambda host: 2)
    project.write("sized.py", STORE)
    benchmarks = [{"model": model, "shapes": {"n": [16, 32]}}]
    result = project.run({"fusers": "inductor", "benchmarks": benchmarks})
    assert [record["status"] for record in result.records] == ["ok", "ok"]
    assert all(record["compile_s"] > 0 and record["accuracy"] for record in result.records)
    assert events == order
