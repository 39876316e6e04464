"""`narrow` with real children, on faults that the models' own file plants in torch.compile."""

import json
import os
import subprocess
import sys

import pytest

MODELS = """
    import os, time, torch
    from torch._inductor import decomposition

    aten = torch.ops.aten

    def plant(operator, function):
        if not os.environ.get("MENDED"):
            decomposition.decompositions[operator] = function
            decomposition.fast_random_decomps.cache_clear()

    def wrong_after_a_break():
        plant(aten.atan.default, lambda x: x * 0.9)
        def run(x):
            x = x.flip(0)
            torch._dynamo.graph_break()
            return torch.atan(x * 2) + 1  # the culprit
        return run, torch.randn(8, 4)

    def wrong_backward():
        plant(aten.tanh_backward.default, lambda grad, y: grad * (1 - y))
        return (lambda x: torch.tanh(x * 2) * x), torch.randn(8, 4)  # the culprit

    def wrong_on_other_values():
        x = torch.rand(16)
        first = x[0].item()
        plant(aten.atan.default, lambda y: torch.atan2(y, y * 0 + 1) + (y[0] != first))
        return (lambda x: torch.atan(x) * 3), x  # the culprit

    def broken():
        def refuse(x):
            raise NotImplementedError("planted")
        plant(aten.atan.default, refuse)
        return (lambda x: torch.atan(x.flip(0)).flip(1)), torch.randn(8, 4)  # the culprit

    def slow():
        def slowly(x):
            for _ in range(40):
                x = x + torch.linalg.inv(torch.eye(128) + x.sum() * 0).sum() * 0
            return torch.atan2(x, x * 0 + 1)
        plant(aten.atan.default, slowly)
        return (lambda x: torch.atan(x.flip(0)).flip(1)), torch.randn(8, 4)  # the culprit

    def wrong_by_a_setting():
        torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
        return (lambda x: torch.relu(x * 2) - x), torch.randn(8, 4)  # the culprit
"""


def narrowed(project, name, *words):
    project.write("planted.py", MODELS)
    out = project.new_out()
    result = project.call("narrow", f"planted.py:{name}", "--out", out, *words, out=out)
    assert result.code == 0, result.stdout + result.stderr
    (found,) = json.loads((out / "narrow.json").read_text())
    lines = (project.path / "planted.py").read_text().splitlines()
    assert all("the culprit" in lines[int(x.split(":")[1]) - 1] for x in found["locations"])
    assert found["stage"] == "inductor" and found["reproduces"]
    return found, out


def run_script(path, **variables):
    env = {**os.environ, "TORCHINDUCTOR_VEC_ISA_OK": "0", **variables}  # its probe takes long
    return subprocess.run([sys.executable, "-B", path], env=env, capture_output=True).returncode


def test_a_wrong_result_gets_an_operator_a_remedy_and_a_script_without_secrets(
    project, monkeypatch
):
    monkeypatch.setenv("SERVICE_TOKEN", "a-very-secret-value")
    found, out = narrowed(project, "wrong_by_a_setting")
    assert (found["finding"], found["operators"]) == ("wrong", ["aten.relu"])
    assert "leave aten.relu to its eager kernel" in [one["change"] for one in found["remedies"]]
    script, report = ((out / found[name]).read_text() for name in ("reproducer", "report"))
    assert "benchcell" not in script and "planted" not in script and script in report
    assert "a-very-secret" not in report and "PyTorch version" in report
    assert "aten.relu at planted.py" in project.call("report", out).stdout
    assert run_script(out / found["reproducer"]) == 1
    assert run_script(out / found["reproducer"], TORCH_COMPILE_DISABLE="1") == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "finding", "operator", "words"),
    [
        ("wrong_after_a_break", "wrong", "aten.atan", []),
        ("wrong_backward", "wrong", "aten.tanh_backward", ["--modes=backward"]),
        ("wrong_on_other_values", "wrong", "aten.atan", []),
        ("slow", "slower", "aten.atan", ["--budget=0s"]),
    ],
)
def test_a_planted_fault_is_narrowed(project, name, finding, operator, words):
    found, _ = narrowed(project, name, *words)
    assert (found["finding"], found["operators"]) == (finding, [operator])
    assert found["imports_model"] and found["in_backward"] == ("backward" in name)
    assert f"leave {operator} to its eager kernel" in [one["change"] for one in found["remedies"]]


@pytest.mark.slow
def test_the_script_of_an_error_says_when_it_is_mended(project):
    found, out = narrowed(project, "broken")
    assert (found["finding"], found["operators"]) == ("error", ["aten.atan"])
    assert "NotImplementedError: planted" in (out / found["report"]).read_text()
    assert [run_script(out / found["reproducer"], MENDED=x) for x in ("", "1")] == [1, 0]
    assert run_script(out / found["reproducer"], MENDED="1", CXX="/no/compiler") == 125


@pytest.mark.slow
def test_a_graph_break_under_fullgraph_gets_its_line_and_a_remedy(project):
    project.write(
        "loud.py",
        "import torch\ndef run(x):\n    print(1)\n    return x.flip(0)\n"
        "def net(): return run, torch.rand(4)",
    )
    fusers = ["eager", {"name": "whole", "use": "aot_eager", "fullgraph": True}]
    project.write(
        "loud.json", json.dumps({"fusers": fusers, "benchmarks": [{"model": "loud.py:net"}]})
    )
    out = project.new_out()
    assert project.call("narrow", "loud.json", "--out", out, "--budget=0s", out=out).code == 0
    (found,) = json.loads((out / "narrow.json").read_text())
    assert (found["stage"], found["locations"]) == ("dynamo", ["loud.py:3"])
    assert [one["change"] for one in found["remedies"]] == ["compile with the default settings"]
    assert "print" in (out / found["report"]).read_text()
