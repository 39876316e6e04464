"""Manifests expand as the docs say, and mistakes name their place and their fix."""

import json
import math

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from project import ROOT

from benchcell.errors import InputError
from benchcell.manifest import schema
from benchcell.manifest.plan.filters import select
from benchcell.manifest.schema import MANIFEST

ONE = "fusers: eager\nbenchmarks:\n  - model: m.py:free\n    "


def test_an_id_lists_the_axes_that_are_not_at_their_default(planner):
    axes = "modes: train\n    dtypes: half\n    devices: cuda:1\n    threads: all\n    "
    (member,) = planner.members(ONE + axes + 'shapes: [{b: "x/y, 5%", a: [1, 2.5], c: true}]')
    assert member.cell.id == (
        "free/a=[1%2C2.5],b=x%2Fy%2C%205%25,c=true/eager/mode=train/dtype=float16/device=cuda:1"
        "/threads=all"
    )
    assert member.cell.workload.threads == 3


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ("{a: [1, 2], b: x}", ["a=1,b=x", "a=2,b=x"]),
        ("{a: {from: 64, to: 300, times: 2}}", ["a=64", "a=128", "a=256"]),
        ("{a: {from: 1, to: 5, step: 2}}", ["a=1", "a=3", "a=5"]),
        ("{a: {from: 0.1, to: 0.3, step: 0.1}}", ["a=0.1", "a=0.2", "a=0.3"]),
        ("{a: [[1, 2]]}", ["a=[1%2C2]"]),
        ("[{}, {a: 1e3}, {a: 1e-5}]", ["-", "a=1000", "a=1e-5"]),
    ],
)
def test_shapes_expand(planner, shapes, expected):
    assert planner.ids(f"{ONE}shapes: {shapes}") == [f"free/{shape}/eager" for shape in expected]


def test_an_option_beats_the_benchmark_which_beats_the_top(planner):
    manifest = f"timeout: 1m\nseed: 3\nenv: {{A: 1, B: 1}}\n{ONE}timeout: 90s\n    env: {{B: 010}}"
    (member,) = planner.members(manifest)
    assert (member.cell.timeout_s, member.cell.workload.seed) == (90, 3)
    assert member.side.env == (("A", "1"), ("B", "010"))
    assert planner.members(manifest, timeout=["2h"])[0].cell.timeout_s == 7200


def test_options_replace_shapes_and_may_name_the_manifests_variants(planner):
    manifest = ONE + "fusers: [{name: fast, use: inductor, options: {freezing: true}}]"
    members = planner.members(manifest, fusers=["jit,fast"], shapes=["a=1,8", "b=x,c=[1,2]"])
    assert [m.cell.id for m in members[2:]] == [
        f"free/a=8,b=x,c=[1%2C2]/{f}" for f in ("jit", "fast")
    ]
    assert members[1].cell.fuser.options == {"freezing": True}


def test_skip_rules_give_their_reason_and_an_idle_one_a_notice(planner):
    rules = "skip: [{shape: {a: 2}, mode: train, reason: slow}, {fuser: te, reason: idle}]\n"
    members = planner.members(rules + ONE + "shapes: {a: [1, 2]}\n    modes: [eval, train]")
    assert [member.skip and member.skip.reason for member in members] == [None, None, None, "slow"]
    assert planner.notices == ["bench.yaml:1: skip[1]: this skip rule matches no cell"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fusers: [eager, inductr]", r"bench.yaml:4: benchmarks\[0\].fusers\[1\]: .*'inductor'"),
        ("timout: 5m", r":4: benchmarks\[0\].timout: unknown key; did you mean 'timeout'"),
        ("modes: [eval, trian]", r"modes\[1\]: 'trian' is not known; did you mean 'train'"),
        ("dtypes: bflaot16", "did you mean 'bfloat16'"),
        ("devices: gpu", "did you mean 'cuda'"),
        ("threads: many", "a number from 1 to 4096 or all"),
        ("threads: 0", "a number from 1"),
        ("timeout: soon", "a duration such as 90s"),
        ("timeout: 1:30", "base 60"),
        ("precision: 2", "write 2%"),
        ("memory_limit: 2", "write the unit"),
        ("skip: {fuser: te}", "'reason' is missing"),
        ("fusers: [{name: a, use: jit, options: {capture: scirpt}}]", "did you mean 'script'"),
        ("fusers: [{name: a, use: jit, fullgraph: true}]", "not for jit"),
        ("fusers: [{name: inductor, use: eager}]", "would credit inductor"),
        ("fusers: [{name: a, use: eager, python: no-such}]", "no interpreter 'no-such'"),
        ("fusers: [eager, eager]", "listed twice"),
        ("env: {OMP_NUM_THREADS: 4}", "set `threads`"),
        ("modes: []", "empty"),
        ("shapes: {a: []}", "empty axis"),
        ("shapes: {a: [1, 1]}", "two cells have the id free/a=1/eager"),
        ("shapes: {a: {from: 1, to: 9, times: 1}}", "must rise"),
        ("shapes: {a: {from: 1, to: 9, stpe: 1}}", "did you mean 'step'"),
        ("shapes: {bias: no}", 'write false or "no"'),
        ("shapes: {bias: off}", 'write false or "off"'),
        ("shapes: {a: 010}", 'write 10 or "010"'),
        ("shapes: {a: .inf}", "finite"),
        ("shapes: {dtype: int8}", "set `dtypes`"),
        ("shapes: [3]", "must be a mapping"),
        ("model: mlp", ":4: 'model' is already set on line 3"),
        ("Model: mlp", "'model' is set twice"),
        ("seed: !!python/object/apply:os.getpid []", "tag .* is not allowed"),
        ("seed: [1", "bench.yaml:[45]"),
    ],
)
def test_a_mistake_names_the_file_the_place_and_the_fix(planner, line, message):
    with pytest.raises(InputError, match=message):
        planner.groups(ONE + line)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{model: mpl}", "did you mean 'mlp'"),
        ("{model: mlp, shapes: {widht: 3}}", "did you mean 'width'"),
        ("{model: mlp, shapes: [{batch: [1, 2]}]}", "make `shapes` a mapping"),
        ("{model: 'mm.py:net'}", "no file mm.py; did you mean 'm.py'"),
        ("{model: 'm.py:nte'}", "did you mean 'net'"),
        ("{model: 'm.py:net'}", "needs 'batch'"),
        ("{model: 'm.py:net', shapes: {bacth: 1}}", "did you mean 'batch'"),
        ("{model: m.py}", "m.py:FUNCTION"),
    ],
)
def test_a_wrong_model_or_shape_key_is_found_without_running_it(planner, entry, message):
    with pytest.raises(InputError, match=message):
        planner.groups(f"benchmarks: [{entry}]")


def test_filters_keep_each_selected_cells_baseline(planner):
    groups = planner.groups("fusers: [eager, jit, te]\nbenchmarks: [{model: mlp}, {model: conv}]")

    def chosen(keep=(), drop=(), ids=()):
        return [m.cell.id for group in select(groups, keep, drop, ids) for m in group.members]

    assert chosen(keep=["conv.*/te/mode=eval"]) == ["conv/-/eager", "conv/-/te"]
    assert (
        chosen(drop=["conv", "eager|jit"])
        == chosen(ids=["mlp/-/te"])
        == ["mlp/-/eager", "mlp/-/te"]
    )
    for filters in ({"keep": ["mlp", "gpt"]}, {"drop": ["gpt"]}, {"ids": ["gpt"]}):
        with pytest.raises(InputError, match="'gpt' matches no cell"):
            chosen(**filters)


def test_the_published_schema_is_current_and_accepts_the_shipped_manifests():
    published = json.loads((ROOT / "manifests/manifest.schema.json").read_text())
    assert published == schema.published(), "run `make schema`"
    for path in (ROOT / "manifests").glob("*.yaml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), published)


def axis(*values):
    return st.lists(st.sampled_from(values), min_size=1, unique=True)


@given(
    st.dictionaries(st.sampled_from("abc"), axis(1, 2.5, "x", "1,b=2", "1%2Cb%3D2", "a b/c")),
    st.fixed_dictionaries(
        {"fusers": axis("eager", "te"), "modes": axis("eval", "train"), "threads": axis(1, "all")}
    ),
)
def test_every_combination_is_planned_once_and_groups_differ_only_in_fuser(planner, shapes, axes):
    manifest = json.dumps({**axes, "benchmarks": {"model": "m.py:free", "shapes": shapes}})
    groups = planner.groups(manifest)
    ids = {member.cell.id for group in groups for member in group.members}
    assert len(ids) == math.prod(map(len, [*shapes.values(), *axes.values()]))
    for group in groups:
        assert [member.cell.fuser.name for member in group.members] == axes["fusers"]
        assert all(m.cell.workload == group.members[0].cell.workload for m in group.members)


KEYS = [*MANIFEST["properties"], "model", "name", "use", "options", "reason", "from", "to", "step"]
TEXTS = ["mlp", "m.py:free", "eager", "jit", "train", "all", "5m", "2%", "", "a:b", "\0", "~x"]
WORDS = st.sampled_from(KEYS + TEXTS)
ANYTHING = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(-1, 9) | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.parametrize("key", [*MANIFEST["properties"], "model", "name"])
@pytest.mark.parametrize("examples", [10, pytest.param(100, marks=pytest.mark.slow)])
def test_any_value_gives_a_plan_or_an_error_that_names_the_file(planner, key, examples):
    @settings(max_examples=examples)
    @given(ANYTHING)
    def check(value):
        manifest = yaml.safe_dump({"benchmarks": {"model": "m.py:free", key: value}})
        try:
            assert planner.groups(manifest)
        except InputError as error:
            assert str(error).startswith("bench.yaml:")

    check()


@given(st.binary(max_size=40) | st.text("[]{}:,-&*!? \n\t'\"ab1#|>%", max_size=30))
def test_any_bytes_give_an_error_that_names_the_file(planner, data):
    with pytest.raises(InputError, match=r"^bench\.yaml"):
        planner.groups(data)
