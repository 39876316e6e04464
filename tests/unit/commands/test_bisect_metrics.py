"""Bisecting for each metric, through the real code and the fake runner."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from fake_runner import Script
from scripted_project import OWN_CODE

from benchcell_child.contract.messages import Quantity
from benchcell_child.contract.side_outputs import Finding, OutputsCompared

MB = 10**6


def model(compile_s=0.7, graph_breaks=0, memory_bytes=9 * MB, **script):
    readings = {Quantity.COMPILE_TIME: compile_s, Quantity.PEAK_MEMORY: memory_bytes}
    report = replace(OWN_CODE, readings=readings, evidence={"graph_breaks": graph_breaks})
    return Script(report=report, **script)


def slow_call_in(period, seconds):
    return lambda call: seconds if call % period == 0 else 0.0


def bisect(scripted, models, *flags, **settings):
    """Bisects an interpreter for each model. Returns the result, and bisect.json."""
    scripted.write_manifest("a", **settings)
    pythons = [scripted.write_interpreter(f"env/{i}") for i in range(len(models))]
    scripted.behaviour["a/-/eager"] = lambda member: models[number(member.side.python)]
    result = scripted.call("bisect", "bench.json", "--pythons", *pythons, *flags)
    return result, json.loads((result.out / "bisect.json").read_text())


def number(python):
    return int(Path(python).parent.name)


def effects(saved):
    return [
        (number(finding["suspects"][0]), effect["reading"]["metric"])
        for finding in saved["findings"]
        for effect in finding["effects"]
    ]


WORSE = {
    "mean": ({"extra_s": slow_call_in(10, 0.02)}, "mean time 1.00 ms to"),
    "memory": ({"memory_bytes": 277 * MB}, "peak memory 9.00 MB to 277 MB, +2,980% ("),
    "compile": ({"compile_s": 3.7}, "compile time 700 ms to 3.70 s"),
    "graph-breaks": ({"graph_breaks": 1}, "graph breaks 0 to 1"),
    "p99": ({"extra_s": slow_call_in(50, 0.002)}, "p99 latency 1.00 ms to 3.00 ms"),
}


@pytest.mark.parametrize("metric", WORSE)
def test_a_metric_is_followed_past_a_version_that_changes_only_the_time(scripted, metric):
    change, text = WORSE[metric]
    models = [model(), model(call_s=0.0011), model(), model(**change), model(**change)]
    result, saved = bisect(scripted, models, "--for", metric)
    assert (result.code, effects(saved)) == (0, [(3, metric)])
    assert text in result.stdout


def test_changed_outputs_are_followed(scripted):
    changed = model(outputs=OutputsCompared(Finding.CHANGED, "output differs by up to 0.5"))
    result, saved = bisect(scripted, [model(), model(), model(), changed], "--for", "output")
    assert (result.code, effects(saved)) == (0, [(3, "output")])
    assert "output differs by up to 0.5" in result.stdout


def test_for_slower_follows_the_mean_if_only_that_differs(scripted):
    uneven = model(extra_s=slow_call_in(10, 0.02))
    _, saved = bisect(scripted, [model(), model(), uneven, uneven])
    assert effects(saved) == [(2, "mean")]


def test_for_faster_follows_the_mean_too(scripted):
    uneven = model(extra_s=slow_call_in(10, 0.02))
    _, saved = bisect(scripted, [uneven, uneven, model(), model()], "--for", "faster")
    assert effects(saved) == [(2, "mean")]


def test_the_median_and_the_mean_can_each_have_a_culprit(scripted):
    uneven = model(call_s=0.002, extra_s=slow_call_in(10, 0.04))
    _, saved = bisect(scripted, [model(), model(call_s=0.002), model(call_s=0.002), uneven])
    assert effects(saved) == [(1, "time"), (3, "mean")]


def test_each_new_graph_break_is_found_with_its_share(scripted):
    models = [model(graph_breaks=count) for count in (0, 1, 1, 4, 4)]
    _, saved = bisect(scripted, models, "--for", "graph-breaks")
    assert effects(saved) == [(1, "graph-breaks"), (3, "graph-breaks")]
    assert [finding["effects"][0]["share"] for finding in saved["findings"]] == [0.25, 0.75]


def test_a_few_megabytes_do_not_make_a_small_model_bad(scripted):
    models = [model(memory_bytes=size * MB) for size in (1, 3, 3, 100)]
    assert effects(bisect(scripted, models, "--for", "memory")[1]) == [(3, "memory")]


def test_the_threshold_of_the_gate_setting_applies(scripted):
    models = [model(memory_bytes=size * MB) for size in (100, 130)]
    result, _ = bisect(scripted, models, "--for", "memory", gate={"memory": "50%"})
    assert (result.code, "No cell is worse in peak memory" in result.stdout) == (3, True)


def test_other_gates_neither_cost_children_nor_make_a_version_bad(scripted):
    models = [model(), model(memory_bytes=277 * MB, compile_s=5), model(call_s=0.002)]
    _, saved = bisect(scripted, models, gate="all")
    assert effects(saved) == [(2, "time")]
    assert sum(scripted.host.children_of.values()) == 2 * (5 + 3 + 5)


def test_a_metric_that_no_cell_has_is_named(scripted):
    result, _ = bisect(scripted, [1, 2], "--for", "graph-breaks")
    assert (result.code, "No selected cell has graph breaks" in result.stdout) == (3, True)


@pytest.mark.parametrize(
    ("head", "change", "code"),
    [
        (model(memory_bytes=277 * MB), "memory", 1),
        (model(memory_bytes=277 * MB), "slower", 0),
        (model(call_s=0.002), "memory", 0),
        (model(graph_breaks=1), "graph-breaks", 1),
        (model(), "graph-breaks", 0),
        (model(extra_s=slow_call_in(10, 0.02)), "slower", 1),
        (model(outputs=OutputsCompared(Finding.NOTHING_TO_COMPARE, "scripted")), "output", 125),
    ],
)
def test_bisect_step_judges_only_what_it_is_asked_for(scripted, head, change, code):
    good = scripted.commit()
    scripted.write_manifest("a", gate="all")
    scripted.behaviour["a/-/eager"] = lambda member: (
        head if member.side.tree.root == str(scripted.path) else model()
    )
    assert scripted.call("bisect-step", "bench.json", "--good", good, "--for", change).code == code


def test_bisect_step_aborts_if_no_cell_has_the_metric(scripted):
    good = scripted.commit()
    scripted.write_manifest("a")
    result = scripted.call("bisect-step", "bench.json", "--good", good, "--for", "graph-breaks")
    assert (result.code, "no selected cell has that metric" in result.stderr) == (128, True)
