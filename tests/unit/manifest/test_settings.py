"""The table of settings, and the overrides that flags and Python keywords give."""

import subprocess
import sys

import pytest

from benchcell.cli.dispatch import parse
from benchcell.errors import InputError, InterpreterNeedsTree
from benchcell.manifest.overrides import Overrides
from benchcell.manifest.plan.expansion import expand
from benchcell.manifest.plan.filters import select
from benchcell.manifest.targets import load_targets
from benchcell.requests.commands import CompareRequest, RunRequest


def cells(overrides):
    groups = expand(load_targets(["m.py:free"], overrides, print), "python", 3, print)
    return [member.cell for group in groups for member in group.members]


def test_only_comparisons_have_a_threshold_flag():
    with_threshold = {option.flag for option in CompareRequest.options() if option.setting}
    without = {option.flag for option in RunRequest.options() if option.setting}
    assert with_threshold - without == {"--threshold", "--gate"}


def test_help_shows_each_default_as_a_user_would_type_it():
    texts = {option.setting: option.help for option in CompareRequest.options()}
    defaults = {"timeout": "5m", "budget": "30s", "precision": "2%", "threshold": "5%"}
    for name, default in defaults.items():
        assert texts[name].endswith(f"(default {default})")


def test_the_flags_can_be_listed_without_importing_yaml_or_jsonschema():
    code = (
        "import sys, benchcell.manifest.overrides\n"
        "print(sorted({'yaml', 'jsonschema', 'bs4'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.usefixtures("planner")
@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({"shape": {"a": [1, 8], "b": "no"}}, {"shape": ["a=1,8", 'b="no"']}),
        ({"shape": [{"a": 1e-5}, {"a": True}]}, {"shape": ["a=1e-5,true"]}),
        ({"fusers": ("jit", "te"), "modes": None}, {"fusers": ["jit,te"]}),
        ({"threads": [1, "all"], "timeout": 90}, {"threads": ["1", "all"], "timeout": ["1.5m"]}),
    ],
)
def test_keywords_plan_the_same_cells_as_flags(keywords, flags):
    request = RunRequest.from_keywords(keywords)
    assert cells(request.overrides) == cells(RunRequest.from_keywords(flags).overrides)
    _, retyped = parse(request.to_words())
    assert cells(RunRequest.from_keywords(retyped).overrides) == cells(request.overrides)


@pytest.mark.usefixtures("planner")
def test_an_empty_shape_means_the_models_default():
    assert cells(RunRequest.from_keywords({"shape": {}}).overrides) == cells(Overrides())


@pytest.mark.usefixtures("planner")
@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"fusers": []}, InputError, "fusers is empty"),
        ({"modes": "trian"}, InputError, "--modes: 'trian' is not known"),
        ({"shape": {"a": {1, 2}}}, InputError, "must be a number, text"),
        ({"threshold": "2%"}, TypeError, "unexpected keyword"),
    ],
)
def test_a_wrong_keyword_is_refused(keywords, error, message):
    with pytest.raises(error, match=message):
        cells(RunRequest.from_keywords(keywords).overrides)


def test_a_cell_knows_its_group_and_whether_it_uses_all_threads(planner):
    manifest = "threads: [3, all]\nmodes: train\nbenchmarks: {model: mlp, shapes: {batch: 8}}"
    assert [(m.cell.group, m.cell.all_threads) for m in planner.members(manifest)] == [
        *[("mlp/batch=8/mode=train/threads=3", False)] * 2,
        *[("mlp/batch=8/mode=train/threads=all", True)] * 2,
    ]


def test_an_interpreter_in_a_sides_tree_has_an_error_of_its_own(planner):
    with pytest.raises(InterpreterNeedsTree):
        planner.groups("benchmarks: {model: mlp, fusers: {name: a, use: jit, python: '{tree}/py'}}")


def test_filters_leave_an_empty_plan_empty():
    assert select([], ["x"], ["y"], ["z"]) == []
