"""The metrics that `compare` judges besides the time, through the real code and the fake runner."""

import json
import random
import re
import shlex
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from fake_runner import Script, crash
from scripted_project import OWN_CODE

from benchcell.analysis.stopping import TREE_SPREAD
from benchcell.analysis.verdicts import with_metrics
from benchcell.reports.headline import headline as headline_of
from benchcell.requests.commands import CompareRequest
from benchcell.results.comparisons import Comparison, Verdict
from benchcell.results.metric_changes import MetricChange, MetricVerdict
from benchcell.results.saved import read_saved
from benchcell_child.contract.messages import (
    Quantity,
)
from benchcell_child.contract.outcomes import Phase
from benchcell_child.contract.side_outputs import Finding, OutputsCompared

MB = 10**6
DIFFERENT = OutputsCompared(Finding.CHANGED, "output differs from the base's by up to 0.5")
BROKEN = OutputsCompared(Finding.BROKEN, "output has NaN")
ANOTHER_DRAW = OutputsCompared(Finding.ANOTHER_DRAW, "the model is random")
NOTHING = OutputsCompared(Finding.NOTHING_TO_COMPARE, "the model returns nothing")


def model(compile_s=0.7, graph_breaks=0, memory_bytes=9 * MB, **script):
    """`compile_s` and `memory_bytes` may be functions of the child's number."""

    def report(child):
        amounts = {Quantity.COMPILE_TIME: compile_s, Quantity.PEAK_MEMORY: memory_bytes}
        readings = {key: x(child) if callable(x) else x for key, x in amounts.items()}
        return replace(OWN_CODE, readings=readings, evidence={"graph_breaks": graph_breaks})

    return Script(report=report, **script)


def every(period, seconds, phase=0):
    return lambda call: seconds if call % period == phase else 0.0


@pytest.fixture
def compare(scripted):
    """Compares one cell between two scripts. The result has `line` and `headline` too."""
    outs = map(str, range(100))

    def run(base, head, *flags, **settings):
        scripted.write_manifest("a", **settings)
        scripted.behaviour = {
            cell: lambda m: base if "old" in Path(m.side.python).parent.name else head
            for cell in ("a/-/eager", "a/-/eager/mode=train")
        }
        sides = ["--base-python", scripted.write_interpreter("old")]
        sides += ["--head-python", scripted.write_interpreter("new")]
        return scripted.call("compare", "bench.json", *sides, *flags, out=next(outs))

    return run


def line_of(result):
    return result.comparisons["a/-/eager"]


def outcome(result):
    return line_of(result)["verdict"], result.code


def headline(result):
    return (result.out / "summary.md").read_text().splitlines()[0].removeprefix("### benchcell: ")


def report(scripted, folder, suffix):
    path = folder.with_suffix(suffix)
    assert scripted.call_without_out("report", folder, "--output", path).code == 0
    return path.read_text()


REGRESSIONS = {
    "memory": (model(memory_bytes=277 * MB), "peak memory"),
    "compile": (model(compile_s=3.7), "compile time"),
    "graph-breaks": (model(graph_breaks=1), "graph breaks"),
    "output": (model(outputs=DIFFERENT), "outputs"),
}


@pytest.mark.parametrize("name", REGRESSIONS)
def test_a_regression_is_in_the_headline_and_is_worse_only_when_gated(compare, name):
    head, label = REGRESSIONS[name]
    others = ",".join(other for other in REGRESSIONS if other != name)
    for flags in (["--gate", "none"], ["--gate", others], ["--gate", f"all,-{name}"]):
        result = compare(model(), head, "--strict", *flags)
        assert outcome(result) == ("same", 0)
        assert headline(result) == f"worse but not gated: {label} in 1 cell"
        change = line_of(result)["metrics"][name]
        assert (change["verdict"], change["gated"]) == ("worse", False)
    for gate in (name, "all"):
        result = compare(model(), head, "--gate", gate)
        assert outcome(result) == ("worse", 1)
        assert headline(result) == f"1 regression (worse: {label} in 1 cell)"
        assert line_of(result)["reason"].startswith(label)


def test_the_headline_is_the_same_in_every_format(compare, scripted):
    result = compare(model(), model(memory_bytes=277 * MB), gate="none")
    expected = "worse but not gated: peak memory in 1 cell"
    assert f"Verdict: {expected}" in result.stdout
    assert "9.00 MB -> 277 MB" in result.stdout
    for suffix in (".md", ".xml", ".html"):
        assert expected in report(scripted, result.out, suffix)


def test_unchanged_code_passes_every_gate(compare):
    result = compare(model(), model(), "--strict", gate="all")
    metrics = line_of(result)["metrics"]
    assert (outcome(result), headline(result)) == (("same", 0), "no regression")
    assert list(metrics) == ["mean", "memory", "compile", "graph-breaks", "output", "p99"]
    assert {(change["verdict"], change["gated"]) for change in metrics.values()} == {("same", True)}
    assert all(metrics[name]["interval"] for name in ("mean", "memory", "compile", "p99"))


def test_an_improvement_is_in_the_headline(compare):
    result = compare(model(memory_bytes=277 * MB), model(), gate="memory")
    assert outcome(result) == ("same", 0)
    assert headline(result) == "no regression; better: peak memory in 1 cell"


@pytest.mark.parametrize(
    ("base_mb", "head_mb", "gate", "verdict"),
    [
        (100, 115, "memory", "worse"),
        (100, 107, "memory", "same"),
        (100, 107, {"memory": "5%"}, "worse"),
        (100, 107, ["all", "memory=5%"], "worse"),
        (2, 5, "memory", "same"),
        (0, 0, "memory", "same"),
        (0, 30, "memory", "worse"),
    ],
)
def test_memory_must_grow_by_the_threshold_and_by_4_mb(compare, base_mb, head_mb, gate, verdict):
    result = compare(model(memory_bytes=base_mb * MB), model(memory_bytes=head_mb * MB), gate=gate)
    assert line_of(result)["verdict"] == verdict


def test_some_new_graph_breaks_may_be_allowed(compare):
    verdicts = [
        line_of(compare(model(), model(graph_breaks=count), "--gate", "graph-breaks=1"))["verdict"]
        for count in (1, 2)
    ]
    assert verdicts == ["same", "worse"]


def test_only_a_gate_adds_cold_compilations_and_the_sides_alternate(compare, scripted):
    def cold_starts():
        return [Path(m.side.python).parent.name for m, warm in scripted.host.started if not warm]

    compare(model(), model(compile_s=3.7), gate="-memory")
    assert (len(cold_starts()), len(scripted.host.started)) == (2, 10)
    compare(model(), model(compile_s=3.7), gate="compile")
    assert cold_starts()[2:] == ["old", "new", "new", "old"] * 2 + ["old", "new"]


def test_memory_is_what_a_call_needs_and_not_what_the_heap_happens_to_hold(compare):
    def holding(peak):
        readings = {Quantity.PEAK_MEMORY: peak * MB, Quantity.NEEDED_MEMORY: 181 * MB}
        return Script(report=replace(OWN_CODE, readings=readings))

    result = compare(holding(205), holding(229))
    assert (outcome(result), line_of(result)["metrics"]["memory"]["ratio"]) == (("same", 0), 1)


def test_one_odd_reading_of_memory_is_not_a_change(compare):
    odd = model(memory_bytes=lambda child: (90 if child == 0 else 50) * MB)
    assert headline(compare(model(memory_bytes=50 * MB), odd)) == "no regression"


def test_a_gated_metric_that_stays_open_makes_the_cell_inconclusive(compare):
    noisy = model(compile_s=lambda child: (0.5, 1.3)[child % 2])
    assert outcome(compare(model(), noisy, "--strict")) == ("same", 0)
    result = compare(model(), noisy, "--strict", gate="compile", budget=2)
    assert outcome(result) == ("inconclusive", 3)
    assert headline(result) == "inconclusive: 1 of 1 cell (compile time)"


def test_a_child_that_fails_while_it_is_sampled_leaves_the_metric_open(compare):
    result = compare(model(), model(fault=crash(Phase.COMPILE), faulty_child=5), gate="compile")
    assert outcome(result) == ("inconclusive", 0)
    assert "failed (scripted)" in line_of(result)["metrics"]["compile"]["reason"]


@pytest.mark.parametrize("call_s", [1e-5, 0.001, 0.02, 0.15])
@pytest.mark.parametrize("period", [10, 20])
def test_a_rare_cost_that_doubles_the_mean_is_slower(compare, call_s, period):
    head = model(call_s=call_s, extra_s=every(period, period * call_s))
    result = compare(model(call_s=call_s), head)
    assert outcome(result) == ("slower", 1)
    assert line_of(result)["time_ratio"] == pytest.approx(1)
    assert line_of(result)["metrics"]["mean"]["ratio"] == pytest.approx(2, rel=0.2)
    assert "mean time: worse" in result.stdout


def test_a_rare_cost_that_only_the_heads_short_replicates_meet_is_no_regression(compare):
    # Every fork of the head starts just before the slow call, and the base's just miss it.
    base, head = (model(extra_s=every(100, 0.05, phase)) for phase in (95, 45))
    assert outcome(compare(base, head)) == ("same", 0)


def test_the_mean_takes_the_threshold_if_that_is_larger(compare):
    head = model(mean_over_median=1.4)
    assert outcome(compare(model(), head)) == ("slower", 1)
    assert outcome(compare(model(), head, "--threshold", "50%")) == ("same", 0)
    assert outcome(compare(head, model())) == ("faster", 0)


def test_a_slower_median_is_not_told_again_as_a_slower_mean(compare):
    result = compare(model(), model(call_s=0.002))
    assert headline(result) == "1 regression (1 slower)"
    assert "mean time" not in result.stdout


def test_p99_is_measured_only_when_gated_or_with_latency(compare):
    head = model(extra_s=every(40, 0.003))
    assert "p99" not in line_of(compare(model(), head))["metrics"]
    result = compare(model(), head, latency=True)
    assert (outcome(result), headline(result)) == (
        ("same", 0),
        "worse but not gated: p99 latency in 1 cell",
    )
    result = compare(model(), head, gate="p99")
    assert outcome(result) == ("worse", 1)
    assert line_of(result)["metrics"]["p99"]["ratio"] == pytest.approx(4)


def test_a_gated_p99_of_slow_calls_says_why_it_is_not_known(compare):
    result = compare(model(call_s=1.0), model(call_s=1.0), gate="p99")
    assert outcome(result) == ("inconclusive", 0)
    assert "takes too long" in line_of(result)["reason"]


@pytest.mark.parametrize("flags", [[], ["--quick"]])
@pytest.mark.parametrize(("calls", "known"), [(19, 0), (20, 1), (100, 2), (999, 2), (1000, 3)])
def test_latency_gives_the_percentiles_that_have_ten_calls_beyond(scripted, flags, calls, known):
    scripted.write_manifest("a", latency=calls)
    scripted.behaviour = {"a/-/eager": Script(extra_s=every(15, 0.004))}
    result = scripted.call("run", "bench.json", *flags)
    latency = json.loads((result.out / "results.jsonl").read_text())["latency"]
    percentiles = [latency[key] for key in ("p50_s", "p90_s", "p99_s")]
    assert percentiles == [0.001, 0.001, 0.005][:known] + [None] * (3 - known)
    assert latency["calls"] == calls
    assert re.search(rf"single calls.* {calls:,}\s", result.stdout, re.DOTALL)


def test_a_faster_cell_whose_outputs_changed_says_so(compare):
    result = compare(model(), model(call_s=0.0005, outputs=DIFFERENT), gate="-output")
    assert outcome(result) == ("faster", 0)
    assert "outputs changed" in line_of(result)["reason"]
    assert "outputs changed (not gated), output differs" in result.stdout
    assert headline(result) == "worse but not gated: outputs in 1 cell; faster: 1 cell"


@pytest.mark.parametrize(
    ("seen", "reruns", "verdict", "reason"),
    [
        (DIFFERENT, [DIFFERENT], "worse", "differs from the base's"),
        (BROKEN, [OutputsCompared(reason="only rounding")], "same", "only rounding"),
        (DIFFERENT, [ANOTHER_DRAW, OutputsCompared()], "inconclusive", "random"),
        (DIFFERENT, [ANOTHER_DRAW, crash()], "inconclusive", "random"),
        (DIFFERENT, [ANOTHER_DRAW, DIFFERENT], "worse", "in eval mode, output differs"),
        (DIFFERENT, [crash()], "inconclusive", "a closer look failed"),
        (BROKEN, [crash()], "worse", "NaN"),
    ],
)
def test_a_rerun_decides_whether_the_code_changed_the_outputs(
    compare, seen, reruns, verdict, reason
):
    result = compare(model(), model(outputs=seen, reruns=reruns), gate="output", modes="train")
    (line,) = result.comparisons.values()
    assert line["verdict"] == verdict
    assert reason in " ".join(result.stdout.split())


def test_outputs_that_agree_get_no_rerun(compare, scripted):
    assert line_of(compare(model(), model()))["metrics"]["output"]["verdict"] == "same"
    assert scripted.host.tried == []


@pytest.mark.parametrize(
    ("settings", "fuser"),
    [({}, "eager"), ({"check": False}, "jit"), ({"gate": "output=1e-6"}, "jit")],
)
def test_eager_stands_for_a_checked_fuser_in_a_rerun(scripted, settings, fuser):
    scripted.write_manifest("a", fusers="jit", **settings)
    scripted.behaviour = {"a/-/jit": model(outputs=DIFFERENT)}
    scripted.call("compare", "bench.json", "--self")
    assert [member.cell.fuser.name for member in scripted.host.tried] == [fuser]


@pytest.mark.parametrize("name", REGRESSIONS)
@pytest.mark.parametrize("check", [True, False])
def test_outputs_and_memory_are_gated_by_default(compare, scripted, name, check):
    head, label = REGRESSIONS[name]
    result = compare(model(), head, check=check)
    failures = ElementTree.fromstring(report(scripted, result.out, ".xml")).findall(".//failure")
    if name in ("output", "memory"):
        assert (outcome(result), len(failures)) == (("worse", 1), 1)
        assert headline(result) == f"1 regression (worse: {label} in 1 cell)"
    else:
        assert (outcome(result), failures) == (("same", 0), [])


@pytest.mark.parametrize(
    ("name", "head", "news"),
    [
        ("memory", model(memory_bytes=lambda child: (30, 90)[child % 2] * MB), ""),
        (
            "output",
            model(memory_bytes=50 * MB, outputs=ANOTHER_DRAW),
            "; outputs may differ: 1 cell",
        ),
    ],
)
def test_an_undecided_gate_leaves_a_cell_open_only_if_it_is_named(
    compare, scripted, name, head, news
):
    base = model(memory_bytes=50 * MB)
    result = compare(base, head, "--strict", "--gate", "+graph-breaks", budget=0)
    assert line_of(result)["metrics"][name]["verdict"] == "inconclusive"
    assert (outcome(result), headline(result)) == (("same", 0), f"no regression{news}")
    assert "<skipped" not in report(scripted, result.out, ".xml")
    for gate in (name, f"+{name}"):
        named = compare(base, head, "--strict", "--gate", gate, budget=0)
        assert outcome(named) == ("inconclusive", 3)
        assert headline(named).startswith("inconclusive: 1 of 1 cell")


@pytest.mark.parametrize(
    ("top", "own", "flags", "gated"),
    [
        (None, None, [], "memory output"),
        (None, None, ["--gate", "-memory"], "output"),
        (None, None, ["--gate", "-memory,+compile", "--gate=-output"], "compile"),
        ("compile", None, ["--gate", "+output"], "compile output"),
        ("+compile", "-output", ["--gate", "-memory"], "compile"),
        ("+compile", "graph-breaks", [], "graph-breaks"),
        ("all", None, ["--gate", "output,+compile"], "compile output"),
        ("none", {"+graph_breaks": 1}, [], "graph-breaks"),
        ([], None, [], ""),
        (None, "-all", [], ""),
    ],
)
def test_signs_adjust_the_gates_of_the_layer_below(scripted, top, own, flags, gated):
    benchmark = {"model": "nets.py:a", **({} if own is None else {"gate": own})}
    scripted.write_manifest("", benchmarks=[benchmark], **({} if top is None else {"gate": top}))
    scripted.behaviour = {"a/-/eager": model()}
    result = scripted.call("compare", "bench.json", "--self", *flags)
    rerun = shlex.split(read_saved(result.out, print).rerun())
    for one in (result, scripted.call(*rerun[1:], out="again")):
        names = [name for name, change in line_of(one)["metrics"].items() if change["gated"]]
        assert names == ["mean", *gated.split()]


@pytest.mark.parametrize(
    ("own", "flag", "threshold"),
    [("none", "+memory=5%", 0.05), ("memory=7%", "+memory", 0.07), ("memory=7%", "memory", 0.1)],
)
def test_a_plus_keeps_the_manifests_threshold_unless_it_has_one(compare, own, flag, threshold):
    large = model(memory_bytes=500 * MB)
    result = compare(large, large, "--gate", flag, gate=own)
    assert line_of(result)["metrics"]["memory"]["threshold"] == threshold


def test_outputs_that_cannot_be_compared_are_never_same(compare):
    head = model(outputs=NOTHING)
    assert "output" not in line_of(compare(model(), head))["metrics"]
    assert outcome(compare(model(), head, gate="output")) == ("inconclusive", 0)


def test_sides_that_cannot_take_turns_are_not_slower_on_drift_alone(compare):
    def drifting(offset):
        return model(shareable=False, call_s=lambda child, _: 0.001 * 1.1 ** (2 * child + offset))

    result = compare(drifting(0), drifting(1))
    assert outcome(result) == ("inconclusive", 0)
    assert "warning: not-interleaved" in result.stdout
    assert "not-interleaved" in (result.out / "summary.md").read_text()
    assert outcome(compare(model(shareable=False), model(shareable=False, call_s=0.0012))) == (
        "slower",
        1,
    )


def test_inconclusive_cells_are_not_called_no_regression(compare):
    noisy = model(call_s=lambda child, _: 0.0013 * (1.0, 0.5, 2.0, 0.5, 2.0)[child % 5])
    result = compare(model(), noisy, budget=0)
    assert headline(result) == "inconclusive: 1 of 1 cell (time, which reads up to +30.0%)"


def test_the_headline_names_an_open_time_beside_an_open_metric(compare):
    def call_s(child, _):
        return 0.0013 * (1.0, 0.5, 2.0, 0.5, 2.0)[child % 5]

    head = model(call_s=call_s, outputs=NOTHING)
    result = compare(model(), head, budget=0, gate=["mean", "output"])
    assert headline(result) == "inconclusive: 1 of 1 cell (time, which reads up to +30.0%; outputs)"
    assert line_of(result)["time_verdict"] == "inconclusive"
    assert result.stdout.count("outputs: inconclusive") == 1


def test_the_headline_does_not_blame_the_time_for_an_open_mean():
    time = Comparison(
        id="a", verdict=Verdict.SAME, time_ratio=1.0, time_ratio_interval=(0.99, 1.01)
    )
    mean = MetricChange(
        verdict=MetricVerdict.INCONCLUSIVE,
        gated=True,
        ratio=1.1,
        interval=(0.8, 1.5),
        threshold=0.25,
    )
    named, unnamed = (with_metrics(time, {"mean": mean}, names) for names in (["mean"], []))
    assert headline_of([named], in_turns=True) == "inconclusive: 1 of 1 cell (mean time)"
    assert headline_of([unnamed], in_turns=True) == "no regression"


def test_the_totals_say_which_metrics_were_gated_and_where(scripted):
    benchmarks = [{"model": "nets.py:a", "gate": ["output", "compile"]}, {"model": "nets.py:b"}]
    scripted.write_manifest("", benchmarks=benchmarks, gate="none")
    result = scripted.call("compare", "bench.json", "--base", scripted.commit())
    facts = (result.out / "summary.md").read_text().splitlines()
    assert "- Time, geometric mean: +0.0%" in facts
    gated = next(fact for fact in facts if fact.startswith("- Gated: "))
    assert gated.startswith("- Gated: time, mean, output (in 1 of 2 cells). ")
    assert "compile" in gated.partition("Not compared: ")[2]


def test_the_reason_starts_with_what_got_worse(compare):
    result = compare(model(), model(call_s=0.0005, outputs=DIFFERENT), gate="output")
    assert outcome(result) == ("worse", 1)
    assert line_of(result)["reason"].startswith("outputs changed")
    assert "mean time: better" in line_of(result)["reason"]


def test_a_small_memory_agrees_with_its_ratio(compare):
    result = compare(model(memory_bytes=2.4 * MB), model(memory_bytes=24 * MB))
    assert "2.40 MB -> 24.0 MB, +900%" in result.stdout


def test_a_benchmark_that_old_commits_lack_is_told_once_and_without_temp_folders(scripted):
    scripted.write_manifest("ad")
    good = scripted.commit()
    for number in range(4):
        scripted.write("nets.py", f"def a(): ...\ndef other{number}(): ...\n")
        scripted.commit(a=2)
    scripted.write("nets.py", "def a(): ...\ndef d(): ...\n")
    bad = scripted.commit(a=2)
    added = scripted.call("compare", "bench.json", "--base", good, out="added")
    reason = added.comparisons["d/-/eager"]["reason"]
    assert "(on the base, bench.json" in reason
    assert ": nets.py has no function 'd'" in reason
    result = scripted.call("bisect", "bench.json", "--good", good, "--bad", bad)
    assert (result.code, result.stderr.count("on neither side")) == (0, 1)
    assert ": nets.py has no function 'd'" in result.stderr


@pytest.mark.parametrize("command", ["run", "compare"])
def test_junit_of_one_shard_has_only_that_shards_cells(scripted, command):
    scripted.write_manifest("abc")
    sides = ["--base", scripted.commit()] if command == "compare" else []
    result = scripted.call(command, "bench.json", *sides, "--shard", "1/2")
    lines = result.comparisons if sides else result.records
    suites = ElementTree.fromstring(report(scripted, result.out, ".xml"))
    assert 0 < len(suites.findall(".//testcase")) == len(lines) < 3
    assert suites.findall(".//error") == []


def test_a_new_benchmark_that_crashes_fails_strict_and_junit_shows_it(scripted):
    scripted.write_manifest("a")
    scripted.write("shapes.csv", "unknown_key\n1\n")
    base = scripted.commit()
    scripted.write("shapes.csv", "n\n1\n")
    scripted.write("behaviour.json", {"b": "crash"})
    benchmarks = [{"model": "nets.py:a"}, {"model": "nets.py:b", "shapes": "shapes.csv"}]
    scripted.write_manifest("", benchmarks=benchmarks)
    assert scripted.call("compare", "bench.json", "--base", base, out="lenient").code == 0
    result = scripted.call("compare", "bench.json", "--base", base, "--strict")
    assert (result.code, headline(result)) == (1, "new and failing: 1 cell")
    suites = ElementTree.fromstring(report(scripted, result.out, ".xml"))
    assert "crashed" in suites.find(".//testcase[@name='b/n=1/eager']/error").get("message")


def test_a_comparison_that_was_stopped_says_what_is_missing(scripted):
    scripted.write_manifest("abc")
    base = scripted.commit()
    scripted.commit(b="ctrl-c")
    result = scripted.call("compare", "bench.json", "--base", base)
    expected = "incomplete: 2 of 3 cells have no result"
    assert expected in result.stdout
    assert all(expected in report(scripted, result.out, suffix) for suffix in (".md", ".html"))
    suites = ElementTree.fromstring(report(scripted, result.out, ".xml"))
    assert len(suites.findall(".//testcase/error")) == 2


def test_a_diff_does_not_call_a_doubled_time_the_same(scripted):
    scripted.write_manifest("a")
    old = scripted.call("run", "bench.json", out="old")
    scripted.behaviour = {"a/-/eager": 2}
    new = scripted.call("run", "bench.json", out="new")
    result = scripted.call("diff", old.out, new.out, "--strict")
    assert result.code == 0
    assert headline(result).startswith("times are not judged, but read up to +100% in 1 cell")
    assert "+100%  time not judged" in result.stdout


def test_self_gives_a_larger_threshold_on_a_noisier_machine(scripted):
    scripted.write_manifest("a", budget=3)
    smallest = []
    for noise in (0.0, 0.1):
        chance = random.Random(0)

        def script(member, chance=chance, noise=noise):
            factor = chance.lognormvariate(0, noise)  # one for each process
            return Script(call_s=0.001 * factor)

        scripted.behaviour = {"a/-/eager": script}
        result = scripted.call("compare", "bench.json", "--self", out=f"noise {noise}")
        assert result.code == 0
        assert headline(result).startswith("the smallest usable threshold is ")
        smallest.append(line_of(result)["smallest_threshold"])
    assert smallest[0] == pytest.approx(1.96 * TREE_SPREAD, rel=0.1)
    assert smallest[1] > 0.05
    assert "--self" in shlex.split(read_saved(result.out, print).rerun())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--gate", "memroy"], "--gate: 'memroy' cannot be gated; did you mean 'memory'"),
        (["--gate", "none,memory"], "none turns every gate off"),
        (["--gate", "-memroy"], "did you mean 'memory'"),
        (["--gate", "-memory=5%"], "takes no threshold"),
        (["--gate", "-k", "a"], "expected one argument"),
        (["--gate", "time"], "time is always gated"),
        (["--gate", "memory=lots"], "must be a percentage"),
        (["--gate", "{graph-breaks: 5%}"], "a number of new graph breaks"),
        (["--gate", "output=-1"], "a tolerance such as"),
        (["--latency", "soon"], "--latency: it must be a number of calls"),
        (["--self"], "leave out the options that name a side"),
    ],
)
def test_a_bad_option_is_refused_with_the_fix(compare, flags, message):
    result = compare(model(), model(), *flags)
    assert result.code == 2
    assert message in result.stderr


def test_the_option_replaces_the_manifests_gate(compare):
    head = model(graph_breaks=1)
    assert outcome(compare(model(), head, gate={"graph_breaks": True})) == ("worse", 1)
    assert outcome(compare(model(), head, "--gate", "none", gate="all")) == ("same", 0)


def test_a_resume_takes_a_saved_gate_with_a_minus_and_notices_another(scripted):
    scripted.write_manifest("a")
    base = scripted.commit()
    first = scripted.call("compare", "bench.json", "--base", base, "--gate", "-memory")
    assert "keeping 1 cell" in scripted.call("compare", "--resume", out=first.out.name).stderr
    again = scripted.call("compare", "bench.json", "--base", base, "--resume", out=first.out.name)
    assert "keeping 0 cells" in again.stderr


@pytest.mark.parametrize("gate", ["-memory", ["-memory"], ["-memory", {"+output": "default"}]])
def test_the_python_keyword_takes_signs(scripted, gate):
    scripted.write_manifest("a")
    _, *flags = CompareRequest.from_keywords({"gate": gate}).to_words()
    metrics = line_of(scripted.call("compare", "bench.json", "--self", *flags))["metrics"]
    assert [name for name in metrics if metrics[name]["gated"]] == ["mean", "output"]
