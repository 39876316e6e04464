"""Which lines and operators are blamed, given scripted profiles of two versions."""

import random
from dataclasses import replace

import pytest
from fake_profiles import Line, places_of, report_of, seconds_of, turn_of

from benchcell.analysis.causes.profiles import Gap, Profile, ProfilePair
from benchcell.analysis.causes.ranking import explain
from benchcell.measure.profiling.lines import differing_packages
from benchcell_child.contract.profiles import CompilerNotes, Kernel, Note, Package, Part, Place
from benchcell_child.contract.workload import Fuser

CONV = {"aten::conv2d 8x3": (1000, 1)}
PAD = Line("x = pad(x)", 5, {"aten::pad 8x3": (100, 1)})
BLUR = Line("return conv(x)", 10, CONV)
ENTRY = Place(Part.LINE, "model.py", 99)


def causes(base, head, noise=0.0, seed=0, event_s=0.0, reports=({}, {}), use="eager"):
    """`noise` is how much each line's time varies between processes."""
    chance = random.Random(seed)

    def profile(program, fields):
        factors = {id(line): chance.gauss(1, noise) for line in program}
        turns = (turn_of(program, lambda line: factors[id(line)], event_s),) * 3
        return Profile(turns, report_of(program, entry=ENTRY, **fields))

    pairs = [ProfilePair(*map(profile, (base, head), reports)) for _ in range(6)]
    gap = Gap("cell", seconds_of(base), seconds_of(head), seconds_of(head) - seconds_of(base))
    return explain(pairs, gap, Fuser(use, use)).causes


def brief(found):
    return [(c.kind, c.name, c.location, round(c.delta_s * 1e6)) for c in found]


def test_a_new_python_line_is_blamed_and_not_the_lines_that_it_pushed_down():
    (cause,) = causes([PAD, BLUR], [Line("check(f'{sigma}')", 200, events=50), PAD, BLUR])
    assert brief([cause]) == [("python", "check(f'{sigma}')", "model.py:1", 200)]
    assert (cause.share, cause.cell) == (pytest.approx(1), "cell")


def test_a_noisy_unchanged_operator_is_never_listed_and_the_interval_holds_the_truth():
    head = [PAD, Line("x = where(m, x, y)", 3, {"aten::where 8x3": (147, 3)}), BLUR]
    runs = [causes([PAD, BLUR], head, noise=0.15, seed=seed) for seed in range(20)]
    assert {tuple(cause.name for cause in found) for found in runs} == {("aten::where",)}
    intervals = [cause.delta_interval for (cause,) in runs]
    assert sum(low < 150e-6 < high for low, high in intervals) >= 18


def test_an_edited_line_is_charged_only_for_its_new_operator():
    edited = Line("return conv(x).erf()", 10, {**CONV, "aten::erf 8x3": (300, 1)})
    assert brief(causes([BLUR], [edited])) == [("operator", "aten::erf", "model.py:1", 300)]


def test_an_operator_that_moves_to_another_function_is_not_a_cause():
    moved = Line("features = self.stem(images)", 10, CONV, function="stem")
    found = causes([PAD, BLUR], [moved, PAD, Line("log(x)", 150)])
    assert brief(found) == [("python", "log(x)", "model.py:3", 150)]


def test_code_that_is_rewritten_is_charged_only_what_it_adds():
    base, head = [Line("a = slow_sum(v)", 400)], [Line("total: int = reduce(add, items)", 500)]
    assert [delta for *_, delta in brief(causes(base, head))] == [100]


def test_shapes_and_calls_are_given_for_both_sides():
    base = [Line("m = mask.mul(2)", 0, {"aten::mul 8x8": (10, 1)})]
    head = [Line("m = mask.mul(2)", 0, {"aten::mul 512x512": (910, 2)})]
    (cause,) = causes(base, head)
    assert (cause.base_shapes, cause.head_shapes) == ("8x8", "512x512")
    assert (cause.base_calls, cause.head_calls, cause.delta_s) == (1, 2, pytest.approx(900e-6))


def test_an_unchanged_operator_is_listed_if_nothing_else_explains_the_gap():
    slower = Line(BLUR.text, 10, {"aten::conv2d 8x3": (1500, 1)})
    found = causes([PAD, BLUR], [PAD, slower])
    assert brief(found) == [("operator", "aten::conv2d", "model.py:2", 500)]


def test_a_line_with_much_python_and_a_large_operator_gives_both():
    line = Line("y = f(x.sort())", 400, {"aten::sort 8x3": (600, 1)})
    found = brief(causes([BLUR], [line, BLUR]))
    assert [(kind, delta) for kind, *_, delta in found] == [("operator", 600), ("python", 400)]


def test_many_small_lines_are_listed_together():
    small = [Line(f"step_{i}()", 5, function="validate") for i in range(40)]
    (cause,) = causes([BLUR], [*small, BLUR])
    assert (cause.share, cause.detail) == (
        pytest.approx(1),
        "with smaller costs on 40 lines of validate",
    )


def test_the_cost_of_tracing_is_taken_off():
    loop = Line("total += i", 200, events=5000)
    assert brief(causes([BLUR], [loop, BLUR], event_s=2e-7))[0][-1] == 200


def test_code_that_is_slower_only_under_tracing_is_not_listed():
    base, head = [BLUR], [Line("sum(squares)", 100), BLUR]
    cold = replace(turn_of(head), seconds=(100e-6, 1400e-6))
    pair = ProfilePair(
        Profile((turn_of(base),), report_of(base)), Profile((cold,), report_of(head))
    )
    gap = Gap("cell", seconds_of(base), seconds_of(head), 100e-6)
    found = explain([pair] * 6, gap, Fuser("eager", "eager")).causes
    assert [(cause.name, round(cause.share, 1)) for cause in found] == [("sum(squares)", 1)]


def compiled(wrapper_us, graph_us, *lines):
    return [*lines, Line("", wrapper_us, part=Part.WRAPPER), Line("", graph_us, part=Part.GRAPH)]


def notes(**fields):
    return {"compiler": CompilerNotes(**fields)}


def test_compiled_code_is_placed_at_the_kernel_that_loses_most_and_not_the_slowest():
    base = [
        Line("big(x)", 0, {"aten::big 8": (900, 1)}),
        Line("warp(x)", 0, {"aten::warp 8": (100, 1)}),
    ]
    big, warp = map(Note, places_of(base), ("aten.big", "aten.warp"))
    facts = notes(kernels=(Kernel(0.0008, (big,)), Kernel(0.0007, (warp,))))
    first, *_ = causes(base, compiled(20, 1500), reports=({}, facts), use="inductor")
    assert (first.name, first.location) == ("compiled code for aten.warp", "model.py:2")


def test_the_wrappers_are_blamed_only_for_their_fixed_cost():
    reports = ({}, notes(fixed_s=25e-6))
    found = causes([BLUR], compiled(200, 1050), reports=reports, use="inductor")
    assert [(cause.kind, round(cause.delta_s * 1e6)) for cause in found] == [
        ("operator", round(1225 - BLUR.seconds * 1e6)),
        ("overhead", 25),
    ]


def test_a_compiled_model_that_loses_has_its_overhead_and_each_graph_break():
    head = compiled(60, 1000, Line("print(x)", 30), Line("if x.sum():", 20))
    breaks = tuple(map(Note, places_of(head), ("print", "branch")))
    found = causes([BLUR], head, reports=({}, notes(graph_breaks=breaks)), use="inductor")
    assert brief(found) == [
        ("overhead", "torch.compile's guards and wrappers", "model.py:99", 60),
        ("graph-break", "print", "model.py:1", 30),
        ("graph-break", "branch", "model.py:2", 20),
    ]


def test_a_new_graph_break_is_charged_for_the_fusion_that_it_prevents():
    head = compiled(70, 400, Line("print(x)", 30))
    reports = ({}, notes(graph_breaks=(Note(places_of(head)[0], "print"),)))
    found = causes(compiled(60, 200), head, reports=reports, use="inductor")
    assert brief(found) == [("graph-break", "print", "model.py:1", 240)]


def test_slower_compiled_code_is_located_at_the_line_with_the_new_operation():
    old, new = places_of([Line("x = x.sin()"), Line("x = x.lgamma()")])
    nodes = (Note(old, "sin 8"), Note(new, "lgamma 8"))
    reports = (notes(nodes=nodes[:1]), notes(nodes=nodes))
    found = causes(compiled(60, 200), compiled(60, 500), reports=reports, use="inductor")
    assert brief(found) == [("operator", "compiled code with lgamma", "model.py:2", 300)]


def test_the_guards_of_new_versions_are_a_recompile():
    reports = ({}, notes(recompiles=(Note(ENTRY, "self.step == 3"),)))
    found = causes(compiled(60, 200), compiled(90, 200), reports=reports, use="inductor")
    assert brief(found) == [("recompile", "self.step == 3", "model.py:99", 30)]


def test_only_packages_of_another_release_count_as_the_projects():
    def side(folder, version):
        return {
            "lib": Package(f"/{folder}/site-packages/lib", version),
            "numpy": Package(f"/{folder}/site-packages/numpy", "2.0"),
            "shared": Package("/site-packages/shared"),
            "project": Package(f"/{folder}/project"),
        }

    assert differing_packages(side("a", "1.0"), side("b", "1.1")) == {"lib"}


def test_a_cost_that_few_calls_pay_is_not_scaled_down_to_the_median():
    base, head = [BLUR], [Line("flush(log)", 3000), BLUR]
    pair = ProfilePair(*(Profile((turn_of(side),), report_of(side)) for side in (base, head)))
    gap = Gap("cell", seconds_of(base), seconds_of(base), 3000e-6, of_the_mean=True)
    (cause,) = explain([pair] * 6, gap, Fuser("eager", "eager")).causes
    assert (cause.delta_s, cause.share) == pytest.approx((3000e-6, 1))
    assert cause.detail == "in forward; in the mean time of a call"


@pytest.mark.parametrize("small_us", [50, 10])
def test_an_operator_is_not_charged_for_many_smaller_ones_on_its_line(small_us):
    small = {f"aten::op{i} 8": (small_us, 1) for i in range(400 // small_us)}
    found = causes([BLUR], [Line("y = library(x)", 0, {"aten::exp 8": (200, 1), **small}), BLUR])
    assert ("operator", "aten::exp", "model.py:1", 200) in brief(found)
    assert sum(cause.share for cause in found) == pytest.approx(1)
    others = [cause for cause in found if cause.name != "aten::exp"]
    assert all(cause.delta_s < 51e-6 or cause.name.endswith("and 37 more") for cause in others)


@pytest.mark.parametrize(
    ("steady_us", "expected"),
    [
        (0, [("aten::exp, aten::sin", 400)]),
        (100, [("aten::exp, aten::sin", 400), ("aten::to", 100)]),
    ],
)
def test_a_line_that_surely_costs_more_is_listed_though_its_operators_shares_vary(
    steady_us, expected
):
    def pair(exp_us):
        operators = {"aten::exp 8": (exp_us, 1), "aten::sin 8": (400 - exp_us, 1)}
        head = [Line("y = f(x)", 0, {**operators, "aten::to 8": (steady_us, 1)}), BLUR]
        return ProfilePair(*(Profile((turn_of(side),), report_of(side)) for side in ([BLUR], head)))

    added_s = (400 + steady_us) / 1e6
    gap = Gap("cell", BLUR.seconds, BLUR.seconds + added_s, added_s)
    explanation = explain([*map(pair, (50, 380, 70, 360))], gap, Fuser("eager", "eager"))
    assert [(name, us) for _, name, _, us in brief(explanation.causes)] == expected
    assert not explanation.is_settled


def test_a_graph_break_without_a_clear_cost_is_still_named():
    head = compiled(60, 1000, Line("print(x)", 30), Line("if x.sum():", 20))
    breaks = tuple(map(Note, places_of(head), ("print", "branch")))
    base = [Line("if x.sum():", 20), BLUR]
    found = causes(base, head, reports=({}, notes(graph_breaks=breaks)), use="inductor")
    assert [(cause.kind, cause.detail) for cause in found] == [
        ("overhead", "not counted: 1 graph break at model.py:2"),
        ("graph-break", None),
    ]
