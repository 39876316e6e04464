"""The work of planning grows in step with the input, and too large a plan is never expanded."""

import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchcell.commands.planning import make_plan
from benchcell.errors import InputError
from benchcell.manifest.kinds import SkipRule
from benchcell.manifest.models import Model
from benchcell.manifest.plan.rule_index import RuleIndex
from benchcell.requests.commands import Selection
from benchcell.results.records import to_json
from benchcell.results.run_info import RunInfo


def calls_and_bytes(folder, size):
    """Counts the function calls in planning, and the size of run.json. Time would be noisy."""
    (folder / "nets.py").write_text("".join(f"def f{i}(n): ...\n" for i in range(size)))
    (folder / "skips.yaml").write_text(json.dumps({"all": [f"x{i}" for i in range(size)]}))
    manifest = {
        "fusers": "eager",
        "shapes": {"n": [1, 2]},
        "skip_lists": "skips.yaml",
        "skip": [{"shape": {"n": i}, "reason": "r"} for i in range(size)],
        "benchmarks": [{"model": f"nets.py:f{i}"} for i in range(size)],
    }
    (folder / "bench.json").write_text(json.dumps(manifest))
    events = []
    sys.setprofile(lambda *_: events.append(None))
    try:
        plan = make_plan(Selection(targets=("bench.json",)), lambda text: None)
    finally:
        sys.setprofile(None)
    return len(events), len(to_json(RunInfo.starting_now([], None, plan.benchmarks).to_dict()))


def test_five_times_the_cells_and_rules_take_five_times_the_work(planner):
    calls_and_bytes(planner.folder, 1)  # for the imports
    small, large = calls_and_bytes(planner.folder, 6), calls_and_bytes(planner.folder, 30)
    assert large[0] < 5.2 * small[0] and large[1] < 5.2 * small[1]


@pytest.mark.parametrize("sharing", ["shapes: *grid", "name: top", "shapes: s.csv, threads: *many"])
def test_the_cell_limit_is_checked_before_any_shape_is_made(planner, monkeypatch, sharing):
    monkeypatch.setattr(Model, "check_shape", lambda *_: pytest.fail("a shape was expanded"))
    (planner.folder / "s.csv").write_text("batch\n" + "\n".join(map(str, range(1, 1001))))
    manifest = (
        "shapes: &grid {batch: &r {from: 1, to: 400, step: 1}, width: *r}\n"
        f"x-threads: &many {list(range(1, 41))}\nfusers: eager\nbenchmarks:\n"
        + f"  - {{model: mlp, {sharing}}}\n"
        * 8
    )
    with pytest.raises(InputError, match=r"bench.yaml:\d+: .* is over the limit of 200,000"):
        planner.groups(manifest)


def test_a_benchmarks_own_rule_gives_the_reason_and_hidden_rules_count_as_used(planner):
    manifest = """\
skip: [{fuser: eager, reason: top}, {fuser: te, reason: stale}]
benchmarks: [{model: mlp, skip: {shape: {}, reason: own}}, {model: mlp, name: other}]
"""
    reasons = [member.skip and member.skip.reason for member in planner.members(manifest)]
    assert reasons == ["own", "own", "top", None]
    assert planner.notices == ["bench.yaml:1: skip[1]: this skip rule matches no cell"]


VALUES = st.sampled_from([1, 2, "a", None, [1, 2], [[1, 2], "a"], {"k": 1}])
SHAPES = st.dictionaries(st.sampled_from("mn"), VALUES)
FUSERS = st.sampled_from(["eager", "te", "jit"])
AXES = st.dictionaries(st.just("fuser"), st.lists(FUSERS, min_size=1).map(tuple))


@settings(max_examples=30)
@given(st.lists(st.builds(SkipRule, st.just(""), st.just(""), SHAPES, AXES)), SHAPES, FUSERS)
def test_the_index_finds_what_trying_each_rule_would(rules, shape, fuser):
    def accepts(wanted, value):
        return wanted == value or (isinstance(wanted, list) and value in wanted)

    matching = (
        rule
        for rule in rules
        if fuser in rule.axes.get("fuser", [fuser])
        and all(key in shape and accepts(wanted, shape[key]) for key, wanted in rule.shape.items())
    )
    assert RuleIndex(rules).first_match({"fuser": fuser}, shape) is next(matching, None)
