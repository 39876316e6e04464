"""Wrong outputs are caught, and right ones are not blamed."""

import pytest
from project import codes, variant


def eager_and(*names):
    return ["eager", *({"name": name, "use": f"own_fusers.py:{name}"} for name in names)]


@pytest.fixture(scope="module")
def run(shared_project):
    warm = [variant(f"from{n}", "own_fusers.py:wrong_from", call=n) for n in (3, 20)]
    modes, usual = ["eval", "backward", "train"], ["eager", "jit", "aot_eager"]
    benchmarks = [
        {"model": "zoo.py:small", "fusers": [*eager_and("adds_one", "returns_nan"), *warm]},
        {
            "model": "zoo.py:small",
            "name": "wide",
            "shapes": {"n": 512},
            "fusers": eager_and("wrong_gradient"),
            "modes": modes,
        },
        {"model": "zoo.py:nested", "fusers": [*eager_and("wrong_label"), "jit"], "modes": modes},
        {"model": "zoo.py:in_a_closure", "fusers": usual, "modes": modes, "dtypes": "bfloat16"},
        {"model": "conv", "fusers": usual, "modes": "train"},
        {"model": "mlp", "fusers": usual, "modes": "train", "dtypes": "amp-bfloat16"},
        {"model": "zoo.py:dropout", "fusers": eager_and("other_seed", "adds_one")},
        {"model": "zoo.py:rand_like", "fusers": eager_and("other_seed", "adds_one")},
        {"model": "zoo.py:unseeded_weights", "fusers": eager_and("faithful", "returns_nan")},
        {"model": "zoo.py:counts_calls", "fusers": eager_and("faithful")},
        {"model": "zoo.py:cancels", "fusers": eager_and("more_exact")},
        {"model": "zoo.py:float32_only", "fusers": eager_and("more_exact")},
        {"model": "zoo.py:small", "name": "off", "fusers": eager_and("adds_one"), "check": False},
        {"model": "zoo.py:small", "name": "loose", "fusers": eager_and("adds_one"), "tolerance": 2},
    ]
    return shared_project.run({"benchmarks": benchmarks})


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("small/-/adds_one", "differs from eager's by up to 1"),
        ("small/-/returns_nan", "NaN"),
        ("small/-/from3", "differs"),
        ("small/-/from20", "after timing"),
        ("wide/n=512/wrong_gradient/mode=backward", "gradient of"),
        ("wide/n=512/wrong_gradient/mode=train", "gradient of"),
        ("nested/-/wrong_label", "output.labels"),
        ("dropout/-/adds_one", "differs"),
        ("rand_like/-/adds_one", "differs"),
        ("unseeded_weights/-/returns_nan", "NaN"),
    ],
)
def test_a_wrong_fuser_is_caught_and_gets_no_number(run, cell, cause):
    record = run[cell]
    assert (record["status"], record["phase"]) == ("wrong", "check")
    assert (record["speedup"], record["time_s"], run.code) == (None, None, 1)
    assert cause in record["reason"]


def test_every_correct_cell_passes(run):
    correct = [r for r in run.records if r["fuser"] in ("eager", "jit", "aot_eager", "faithful")]
    assert len(correct) == 35
    assert [(r["id"], r["reason"]) for r in correct if r["status"] != "ok"] == []
    assert not any("unchecked" in codes(record) for record in correct)


@pytest.mark.parametrize(
    "cell",
    [
        "dropout/-/other_seed",
        "rand_like/-/other_seed",
        "dropout/-/eager",
        "unseeded_weights/-/eager",
    ],
)
def test_a_random_model_is_nondeterministic_and_not_wrong(run, cell):
    assert (run[cell]["status"], codes(run[cell])) == ("ok", {"nondeterministic"})


def test_float64_runs_only_when_the_tolerance_fails(run):
    assert run["cancels/-/eager"]["accuracy"]["method"] == "tolerance"
    assert run["cancels/-/more_exact"]["accuracy"]["method"] == "float64"
    assert run["cancels/-/more_exact"]["status"] == "ok"


def test_where_float64_cannot_run_the_tolerance_decides_and_accuracy_says_so(run):
    record = run["float32_only/-/more_exact"]
    assert record["status"] == "wrong"
    assert "float64 could not run" in record["accuracy"]["note"]


def test_a_cell_that_cannot_be_checked_never_lets_the_run_pass(project):
    alone = {"model": "zoo.py:only_traces", "name": "alone", "fusers": "jit"}
    beside = {"model": "zoo.py:only_traces", "fusers": ["eager", "jit"]}
    unchecked, baseline, kept = project.run({"benchmarks": [alone, beside]}).records
    assert (unchecked["status"], unchecked["phase"]) == ("error", "check")
    assert (baseline["status"], codes(kept), kept["speedup"]) == ("error", {"unchecked"}, None)
    assert kept["time_s"] > 0


def test_the_manifest_can_loosen_the_check_or_turn_it_off(run):
    assert (run["off/-/adds_one"]["status"], run["off/-/adds_one"]["accuracy"]) == ("ok", None)
    assert run["loose/-/adds_one"]["accuracy"]["tolerance"] == 2


KINK = """
import torch

def net():
    layer, x = torch.nn.Linear(64, 64), torch.randn(32, 64)
    with torch.no_grad():  # one value stands just above the kink, in float64 too
        layer.bias[0] += 1e-6 - layer(x)[0, 0]
    return torch.nn.Sequential(layer, torch.nn.ReLU()), x

def rounds_down(model, inputs):
    return lambda x: (model[0](x) - 2e-6).relu()

def a_tenth_off(model, inputs):
    model[0].weight.register_hook(lambda gradient: gradient * 1.1)
    return lambda x: model(x)
"""


def test_a_relu_that_rounding_flips_is_not_wrong_but_a_scaled_gradient_is(project):
    project.write("kink.py", KINK)
    fusers = ["kink.py:rounds_down", "kink.py:a_tenth_off"]
    manifest = {"fusers": fusers, "modes": "backward", "benchmarks": {"model": "kink.py:net"}}
    flipped, scaled = project.run(manifest).records
    assert (flipped["status"], flipped["accuracy"]["method"]) == ("ok", "nudges")
    assert scaled["status"] == "wrong"


def test_a_path_in_ignore_outputs_that_matches_nothing_gets_a_notice(project):
    benchmark = {"model": "zoo.py:nested", "ignore_outputs": ["labels", "lables"]}
    stderr = project.run({"fusers": "eager", "benchmarks": benchmark}).stderr
    assert "'lables', which is no output" in stderr
    assert "'labels'" not in stderr


@pytest.mark.slow
def test_a_model_that_varies_as_atomics_do_is_still_compared_in_float64(project):
    project.write(
        "atomics.py",
        """
        import random, torch

        def net():
            def forward(x):
                generator = torch.Generator().manual_seed(random.SystemRandom().getrandbits(32))
                noise = 2e-4 * torch.randn(x.shape, generator=generator)
                return (x + 65536) - 65536 + noise
            return forward, torch.randn(4096)

        def exact(model, inputs):
            return lambda x: x + 0

        def off(model, inputs):
            return lambda x: x + 0.02
        """,
    )
    fusers = ["eager", "atomics.py:exact", "atomics.py:off"]
    _, exact, off = project.run(
        {"fusers": fusers, "benchmarks": {"model": "atomics.py:net"}}
    ).records
    assert (exact["status"], exact["accuracy"]["method"], off["status"]) == (
        "ok",
        "float64",
        "wrong",
    )
