"""Quantisation, with real torchao."""

import importlib.util

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torchao"), reason="no torchao")

SCHEMES = ["int8-weight-only", "int8-dynamic", "int4-weight-only"]
SPARE_HEAD = """
import torch
def spare():
    layer = torch.nn.Linear(20, 20)
    layer.head = torch.nn.Linear(32, 32)
    return layer, torch.randn(4, 20)
"""


@pytest.fixture(scope="module")
def run(shared_project):
    shared_project.write("shapes.csv", "m,k,n\n4,64,32\n4,48,32\n")
    shared_project.write("spare.py", SPARE_HEAD)
    fusers = ["eager", *({"name": s, "use": "eager", "quantize": s} for s in SCHEMES)]
    compiled = {"name": "compiled", "use": "aot_eager", "quantize": "int8_weight_only"}
    benchmarks = [
        {"model": "linear", "shapes": "shapes.csv", "dtypes": "bfloat16"},
        {"model": "zoo.py:small", "shapes": {"n": 64}, "fusers": ["eager", compiled]},
        {"model": "zoo.py:chain"},
        {"model": "spare.py:spare", "fusers": fusers[3]},
        {"model": "mlp", "min_snr_db": 90, "modes": ["eval", "train"], "fusers": fusers[:2]},
    ]
    return shared_project.run({"fusers": fusers, "benchmarks": benchmarks})


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_scheme_quantises_and_stays_above_its_signal_to_noise_floor(run, scheme):
    record = run[f"linear/k=64,m=4,n=32/{scheme}/dtype=bfloat16"]
    assert (record["status"], record["evidence"]["quantized"], record["launch"]) == (
        "ok",
        1,
        "fork",
    )
    assert record["accuracy"]["min_snr_db"] < record["accuracy"]["snr_db"] < 60


def test_a_users_model_is_quantised_and_compiled(run):
    evidence = run["small/n=64/compiled"]["evidence"]
    assert (evidence["quantized"], evidence["graphs"]) == (2, 1)
    assert run["small/n=64/compiled"]["speedup"]


@pytest.mark.parametrize(
    "cell", ["chain/-/int8-dynamic", "linear/k=48,m=4,n=32/int4-weight-only/dtype=bfloat16"]
)
def test_a_quantisation_that_changes_no_weight_is_a_fallback(run, cell):
    assert (run[cell]["status"], run[cell]["speedup"]) == ("fallback", None)
    assert "left every weight as it was" in run[cell]["reason"]


def test_a_quantised_layer_that_never_runs_does_not_count(run):
    record = run["spare/-/int4-weight-only"]
    assert (record["status"], record["evidence"]["quantized"]) == ("fallback", 0)


def test_too_much_noise_is_wrong_and_training_is_skipped(run):
    assert run["mlp/-/int8-weight-only"]["status"] == "wrong"
    assert "under min_snr_db (90)" in run["mlp/-/int8-weight-only"]["reason"]
    assert run["mlp/-/int8-weight-only/mode=train"]["status"] == "skipped"
