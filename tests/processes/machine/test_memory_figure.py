"""A cell's memory figure counts mapped weights, and does not depend on the other cells."""

import pytest

MB = 1 << 20


def test_memory_mapped_weights_count_once(project):
    benchmark = {"model": "evidence.py:mapped", "shapes": {"kind": ["torch", "numpy"]}}
    run = project.run({"fusers": "eager", "check": False, "benchmarks": [benchmark]})
    figures = [record["peak_memory_bytes"] for record in run.records]
    assert figures == pytest.approx([36 * MB] * 2, abs=6 * MB)


def test_importing_dynamo_is_left_out_whether_or_not_the_template_has_it(project):
    model = "evidence.py:imports_dynamo"
    benchmarks = [
        {"model": model, "name": "before", "shapes": {"already": False}},
        {"model": "evidence.py:sine", "fusers": "dynamo:eager"},
        {"model": model, "name": "after", "shapes": {"already": False}},
        {
            "model": model,
            "name": "preloaded",
            "shapes": {"already": True},
            "preload": "torch._dynamo",
        },
    ]
    # A variable of its own gives this run a new template.
    settings = {"fusers": "eager", "check": False, "env": {"NEW_TEMPLATE": "memory"}}
    run = project.run({**settings, "benchmarks": benchmarks})
    figures = {record["benchmark"]: record["peak_memory_bytes"] for record in run.records}
    names = ("before", "after", "preloaded")
    assert [figures[name] for name in names] == pytest.approx([17 * MB] * 3, abs=4 * MB)
