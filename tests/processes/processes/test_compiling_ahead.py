"""Real children of several groups compile together, unless their models could meet."""

import pytest

from benchcell.measure.process_host import ProcessHost
from benchcell.measure.process_runner import ProcessRunner
from benchcell_child.contract.messages import Finish

MODELS = """
import os, subprocess, tempfile, torch

def plain(n):
    return (lambda x: x * 2 + 1), torch.randn(n)

def writes_a_temp_file(n):
    torch.save(torch.ones(n), os.path.join(tempfile.gettempdir(), "weights.pt"))
    return plain(n)

def maps_a_file_with_a_fixed_name(n):
    model, x = plain(n)
    torch.save(torch.full((8,), float(n)), "weights.pt")
    weights = torch.load("weights.pt", mmap=True)
    return (lambda x: model(x) * weights.sum()), x

def keeps_a_helper(n):
    subprocess.Popen(["sleep", "1000"])
    return plain(n)
"""
TOGETHER = ["build 16", "build 32", "time 16", "time 32"]
AGAIN_ALONE = ["build 16", "build 32", "build 16", "time 16", "build 32", "time 32"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "factory, order",
    [
        ("plain", TOGETHER),
        ("writes_a_temp_file", TOGETHER),
        ("maps_a_file_with_a_fixed_name", AGAIN_ALONE),
        ("keeps_a_helper", AGAIN_ALONE),
    ],
)
def test_only_models_that_keep_to_themselves_are_built_ahead(project, monkeypatch, factory, order):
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
    project.write("sized.py", MODELS)
    benchmarks = [{"model": f"sized.py:{factory}", "shapes": {"n": [16, 32]}}]
    result = project.run({"fusers": "inductor", "benchmarks": benchmarks})
    assert [record["status"] for record in result.records] == ["ok", "ok"]
    assert all(record["compile_s"] > 0 and record["accuracy"] for record in result.records)
    assert events == order
