"""The code that `fastest` writes, with real models."""

import json
import os
import subprocess
import sys

import pytest

from benchcell.search.ways.choices import applies
from benchcell.search.ways.code import source_of
from benchcell.search.ways.table import WAYS
from benchcell_child.contract.workload import Workload

MODEL = """
import torch

class Layer(torch.nn.Linear):
    pass

def net(batch=4):
    layers = torch.nn.Sequential(Layer(32, 32), torch.nn.BatchNorm1d(32), torch.nn.ReLU())
    def model(x, scale):
        return {"y": layers(x) * scale, "name": "text"}
    return model, {"x": torch.randn(batch, 3, 32).flatten(0, 1), "scale": 2}

def reads_its_width(batch=4):
    return (lambda x: x @ torch.ones(8, 2)), torch.randn(batch, 8)
"""
# Each file gets a fork of its own, because compilers' settings are global.
USER = """
import importlib.util, os, sys, traceback
sys.modules["benchcell"] = sys.modules["benchcell_child"] = None
import torch, torch._dynamo, torch._inductor.compile_fx, net
torch.set_num_threads(1)

def error_of(file):
    torch.manual_seed(0)
    model, example = net.net()
    spec = importlib.util.spec_from_file_location("fast", file)
    spec.loader.exec_module(fast := importlib.util.module_from_spec(spec))
    # A calibrated way clips what lies outside its samples' range, so it needs more than one.
    other, *samples = ({**example, "x": torch.randn(12, 32)} for _ in range(33))
    model.__closure__[0].cell_contents.eval()
    want = model(**other)["y"]
    model.__closure__[0].cell_contents.train()
    asks_for_samples = "`samples`" in fast.optimize.__doc__
    got = fast.optimize(model, example, samples if asks_for_samples else None)(**other)
    assert got["name"] == "text" and not got["y"].requires_grad
    return float((got["y"] - want).norm() / want.norm())

for file in sys.argv[1:]:
    if not os.fork():
        try:
            print("error", file, error_of(file), flush=True)
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.wait()
"""
# This torch has no LLVM for `te`.
CPU_WAYS = [way for way in WAYS if applies(way, Workload("net")) and way.name != "te"]


@pytest.mark.slow
def test_every_cpu_ways_file_runs_without_benchcell(planner, tmp_path):
    fusers = [way.manifest_entry for way in CPU_WAYS]
    members = planner.members(json.dumps({"fusers": fusers, "benchmarks": [{"model": "mlp"}]}))
    for member in members:
        (tmp_path / f"way-{member.cell.fuser.name}").with_suffix(".py").write_text(
            source_of(member.cell)
        )
    (tmp_path / "net.py").write_text(MODEL)
    env = {
        **os.environ,
        "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    files = {f"way-{way.name}.py": way for way in CPU_WAYS}
    done = subprocess.run(
        [sys.executable, "-c", USER, *files], env=env, capture_output=True, text=True
    )
    errors = dict(
        line.split()[1:] for line in done.stdout.splitlines() if line.startswith("error ")
    )
    assert errors.keys() == files.keys(), done.stderr
    for file, way in files.items():
        least, most = (1e-5, 0.05) if way.reduces_precision else (0, 1e-5)
        if way.name == "frozen-int8":  # torch's kernel saturates on a CPU without VNNI
            most = 0.5
        assert least <= float(errors[file]) < most, way.name


def fastest(project, model, ways, *flags):
    project.write("net.py", MODEL)
    fusers = ",".join(["eager", *ways])
    found = project.call(
        "fastest", f"net.py:{model}", "--fusers", fusers, "--budget", "0s", "--out", "out", *flags
    )
    assert found.code == 0, found.stderr
    return found


@pytest.mark.parametrize(
    "ways",
    [
        ["bf16", "autocast", "jit", "onednn"],
        pytest.param(["int8", "onnxruntime-int8"], marks=pytest.mark.slow),
    ],
)
def test_each_ways_code_passes_the_check_and_is_a_fuser_by_itself(project, ways):
    found = fastest(project, "net", ways)
    for record in (found[f"net/-/{way}"] for way in ways):
        assert (record["status"], record["reason"], record["accuracy"]["new_values"]) == (
            "ok",
            None,
            True,
        )

    (file,) = found.out.glob(f"code/net-{ways[0]}-*/optimize.py")
    variant = {"name": "written", "use": f"{file}:optimize", "min_snr_db": 20}
    again = project.run({"fusers": variant, "benchmarks": [{"model": "net.py:net"}]})
    accuracies = [run["accuracy"] for run in (again["net/-/written"], found[f"net/-/{ways[0]}"])]
    assert accuracies[0]["snr_db"] == pytest.approx(accuracies[1]["snr_db"])


@pytest.mark.parametrize("dynamic", ["batch", "all"])
def test_only_the_dimensions_that_stay_dynamic_are_listed_and_written(project, dynamic):
    found = fastest(
        project, "reads_its_width", ["aot_eager"], "--shape", "batch=4", "--dynamic", dynamic
    )
    record = found[f"reads_its_width/batch=4/aot_eager/dynamic={dynamic}"]
    assert (record["status"], record["evidence"]["dynamic_dims"]) == ("ok", {"input": [0]})
    texts = (file.read_text() for file in found.out.glob("code/*/optimize.py"))
    (code,) = (text for text in texts if "'use': 'aot_eager'" in text)
    assert f"'dynamic': '{dynamic}'" in code and "{'input': [0]}" in code
