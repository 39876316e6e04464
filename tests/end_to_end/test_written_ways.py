"""The code that `fastest` writes, with real models."""

import pytest

MODEL = """
import torch

def net():
    layers = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.BatchNorm1d(32), torch.nn.ReLU())
    def model(x, scale):
        return {"y": layers(x) * scale, "name": "text"}
    return model, {"x": torch.randn(4, 32), "scale": 2}
"""
WAYS = ["bf16", "autocast", "jit", "onednn"]


@pytest.mark.parametrize(
    "ways", [WAYS, pytest.param(["int8", "onnxruntime-int8"], marks=pytest.mark.slow)]
)
def test_each_ways_code_passes_the_check_and_is_a_fuser_by_itself(project, ways):
    project.write("net.py", MODEL)
    fusers = ",".join(["eager", *ways])
    flags = ["--fusers", fusers, "--budget", "0s", "--out", "out"]
    found = project.call("fastest", "net.py:net", *flags)
    assert found.code == 0, found.stderr
    for way in ways:
        record = found[f"net/-/{way}"]
        assert (record["status"], record["accuracy"]["new_values"]) == ("ok", True), record[
            "reason"
        ]

    (file,) = found.out.glob(f"code/net-{ways[0]}-*/optimize.py")
    variant = {"name": "written", "use": f"{file}:optimize", "min_snr_db": 20}
    again = project.run({"fusers": variant, "benchmarks": [{"model": "net.py:net"}]})
    accuracies = [run["accuracy"] for run in (again["net/-/written"], found[f"net/-/{ways[0]}"])]
    assert accuracies[0]["snr_db"] == pytest.approx(accuracies[1]["snr_db"])
    assert "benchcell" not in file.read_text()
