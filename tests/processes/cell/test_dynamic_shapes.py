"""A dynamic cell is `ok` only if the compiled model really accepts other sizes."""

import pytest

MODELS = """
import torch

def square(batch):
    weight = torch.randn(8, 8)
    inputs = {"x": torch.randn(batch, 8), "time_first": torch.randn(8, batch), "table": weight}
    return (lambda x, time_first, table: (x + time_first.T) @ table), inputs

def unbatched(batch):
    return (lambda x: x * 2 + 1), torch.randn(8)

def specialised(batch):
    return (lambda x: sum(row * 2 for row in x.unbind())), torch.randn(batch, 4)
"""


@pytest.fixture(scope="module")
def run(shared_project):
    shared_project.write("d.py", MODELS)
    fusers = ["eager", "aot_eager", "jit"]
    benchmarks = [
        {"model": "d.py:square", "shapes": {"batch": [8, 1]}, "fusers": fusers},
        {"model": "d.py:square", "dynamic": "all", "modes": ["eval", "backward"]},
        {"model": "d.py:unbatched"},
        {"model": "d.py:specialised"},
        {"model": "pointwise", "shapes": {"n": 8}},
        {"model": "linear", "shapes": {"m": [1, 4], "k": 8, "n": 8}, "dynamic": "all"},
    ]
    manifest = {"dynamic": "batch", "fusers": "aot_eager", "shapes": {"batch": 8}}
    return shared_project.run({**manifest, "benchmarks": benchmarks})


def assert_follows_the_batch(record):
    evidence = record["evidence"]
    assert (record["status"], record["dynamic"], evidence["graphs"]) == ("ok", "batch", 1)
    assert evidence["dynamic_dims"] == {"input.x": [0], "input.time_first": [1]}
    assert evidence["batch_sizes"] == [8, 7, 6]


def test_only_the_dimensions_that_follow_the_batch_are_marked(run):
    assert_follows_the_batch(run["square/batch=8/aot_eager/dynamic=batch"])


@pytest.mark.slow
def test_aoti_marks_the_same_dimensions(project):
    project.write("d.py", MODELS)
    square = {"model": "d.py:square", "dynamic": "batch", "shapes": {"batch": 8}}
    (record,) = project.run({"fusers": "aoti", "benchmarks": square}).records
    assert_follows_the_batch(record)


@pytest.mark.parametrize("mode", ["", "/mode=backward"])
def test_all_marks_every_dimension(run, mode):
    record = run[f"square/batch=8/aot_eager{mode}/dynamic=all"]
    assert (record["status"], record["evidence"]["recompiles"]) == ("ok", 0)
    assert record["evidence"]["dynamic_dims"]["input.table"] == [0, 1]


@pytest.mark.parametrize(
    ("cell", "status", "cause"),
    [
        ("unbatched/batch=8/aot_eager", "error", "batch size of 8"),
        ("square/batch=1/aot_eager", "error", "a batch of 2 or more"),
        ("pointwise/n=8/aot_eager", "error", "the shape key `batch`"),
        ("specialised/batch=8/aot_eager", "fallback", "the guard: tensor 'x' size mismatch"),
        ("square/batch=8/jit", "skipped", "TorchScript"),
    ],
)
def test_a_cell_is_never_silently_static(run, cell, status, cause):
    record = run[f"{cell}/dynamic=batch"]
    assert (record["status"], record["speedup"]) == (status, None)
    assert cause in record["reason"]


def test_all_reports_only_the_dimensions_that_stayed_dynamic(run):
    one, four = (run[f"linear/k=8,m={m},n=8/aot_eager/dynamic=all"] for m in (1, 4))
    assert (four["status"], four["evidence"]["dynamic_dims"]) == ("ok", {"input": [0]})
    assert (one["status"], "every marked dimension" in one["reason"]) == ("fallback", True)


@pytest.mark.slow
def test_aoti_runs_nested_inputs_and_outputs_and_says_when_it_specialises(project):
    project.write("d.py", MODELS)
    specialised = {"model": "d.py:specialised", "dynamic": "batch", "shapes": {"batch": 8}}
    manifest = {"fusers": "aoti", "benchmarks": [{"model": "zoo.py:nested"}, specialised]}
    nested, fixed = project.run(manifest).records
    assert (nested["status"], nested["evidence"]["executor"]) == ("ok", "aoti")
    assert nested["compile_s"] > 0
    assert (fixed["status"], "the guard: input.size(0) == 8" in fixed["reason"]) == (
        "fallback",
        True,
    )
