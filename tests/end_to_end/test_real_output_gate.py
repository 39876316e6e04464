"""The default gate on outputs, with real torch, on the models in changed_answers.py."""

from pathlib import Path

import pytest

SOURCE = (Path(__file__).parents[1] / "models/changed_answers.py").read_text()
TRAIN, UNCHECKED = {"modes": "train"}, {"check": False}


def verdicts(repo, **benchmarks):
    """Returns the exit code, and the verdict that each model's outputs got."""
    entries = [{"model": f"nets.py:{name}", **settings} for name, settings in benchmarks.items()]
    manifest = {"fusers": "eager", "threshold": "10000%", "budget": 0, "benchmarks": entries}
    repo.write("bench.json", manifest)
    base = repo.commit(SOURCE, library="nets.py")
    repo.commit(SOURCE.replace("CHANGED = False", "CHANGED = True"), library="nets.py")
    result = repo.benchcell("compare", "--base", base, "--gate", "-memory")
    print(result.stdout, result.stderr)  # shown if the test fails
    changes = (line["metrics"].get("output", {}) for line in result.comparisons.values())
    return result.code, [change.get("verdict") for change in changes]


def test_other_answers_fail_beside_a_new_parameter_that_alone_does_not(repo):
    outcome = verdicts(repo, changed_beside_an_unused_parameter={}, unused_parameter={})
    assert outcome == (1, ["worse", "same"])


def test_importing_one_more_library_is_not_more_memory(repo):
    source = "import torch\ndef net(): return torch.sin, torch.ones(4)\n"
    manifest = {"fusers": "eager", "threshold": "10000%", "benchmarks": {"model": "nets.py:net"}}
    repo.write("bench.json", manifest)
    base = repo.commit(source, library="nets.py")
    repo.commit("import pandas\n" + source, library="nets.py")
    (line,) = repo.benchcell("compare", "--base", base).comparisons.values()
    assert line["metrics"]["memory"]["verdict"] == "same"
    assert line["head"]["peak_memory_bytes"] > line["base"]["peak_memory_bytes"] + 10e6


@pytest.mark.slow
def test_changed_answers_are_worse(repo):
    benchmarks = {
        "one_percent": UNCHECKED,
        "all_nan": TRAIN,
        "other_shape": {},
        "changed_and_renamed": {"fusers": "dynamo:eager"},
        "changed_mask": {},
        "changed_constant": {},
        "changed_frozen_parameter": {},
        "changed_folded_weight": {},
        "other_gradient": {"modes": "backward"},
        "nan_from_the_initialisation": {},
        "removed_output": {},
        "changed_with_dropout": TRAIN,
        "nan_with_unseeded_noise": {},
        "changed_with_unseeded_noise": {},
        "changed_with_unseeded_weights": {},
        "changed_beside_accidents": UNCHECKED,
    }
    assert verdicts(repo, **benchmarks) == (1, ["worse"] * len(benchmarks))


@pytest.mark.slow
def test_refactorings_and_accidents_are_the_same(repo):
    benchmarks = {
        "reordered": {"modes": "backward"},
        "renamed": TRAIN,
        "inserted_layer": {"modes": "backward"},
        "other_initialisation": {"dtypes": "bfloat16"},
        "shifted_random_tensors": {},
        "batch_norm_beside_an_unused_parameter": TRAIN,
        "renamed_in_a_step": {"modes": "call"},
        "rounding": {"modes": "backward"},
        "renamed_and_reordered": {},
        "frozen_and_reordered": {},
        "named_tuple": {},
        "added_output": {"modes": "backward"},
        "same_dropout": TRAIN,
        "unseeded_weights": UNCHECKED,
        "accidents": UNCHECKED,
    }
    assert verdicts(repo, **benchmarks) == (0, ["same"] * len(benchmarks))


@pytest.mark.slow
def test_what_cannot_be_told_does_not_fail(repo):
    outcome = verdicts(repo, other_draws=TRAIN, unseeded_noise={}, joined_layers={})
    assert outcome == (0, ["inconclusive"] * 3)
