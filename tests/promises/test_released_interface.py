"""The first promise: every released command, flag, manifest key and Python name still works.

released-interface.json was generated from commit 5fb6691. A later release adds its new names to it.
Nothing is ever removed from it or changed in it.
"""

import dataclasses
import inspect
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from project import FIXTURES, ROOT, read_lines

import benchcell

RELEASED = json.loads(Path(__file__).with_name("released-interface.json").read_text())
REQUIRED_ARGUMENTS = {
    "diff": ["old", "new"],
    "report": ["folder"],
    "merge": ["folder"],
    "bisect-step": ["--good", "main"],
}
# Values for the manifest keys that take more than a fixed choice of words, in each released form.
EXAMPLE_VALUES = {
    "$schema": ["manifest.schema.json"],
    "benchmarks": [{"model": "mlp"}, [{"model": "mlp"}]],
    "model": ["mlp", "zoo.py:small", "py:zoo:small"],
    "name": ["mine"],
    "shapes": [
        {"batch": [1, 2]},
        [{"batch": 1}],
        {"batch": {"from": 1, "to": 4, "times": 2}},
        {"batch": {"from": 1, "to": 4, "step": 1}},
        "shapes.csv",
        "shapes.json",
    ],
    "fusers": ["eager", ["eager", "dynamo:eager", "own_fusers.py:faithful"]],
    "devices": [*RELEASED["devices"], "cuda:1"],
    "threads": [2, [1, 2]],
    "timeout": [90, "90s", "5m"],
    "memory_limit": ["2GB", "512MiB"],
    "precision": ["2%"],
    "budget": [0, "30s"],
    "threshold": ["5%"],
    "check": [True, False],
    "tolerance": [0.001],
    "min_snr_db": [20],
    "env": [{"NAME": "text", "NUMBER": 1}],
    "pythonpath": [".", []],
    "preload": ["zoo", []],
    "seed": [7],
    "skip": [{"reason": "why"}, []],
    "skip_lists": ["skips.yaml", []],
    "use": ["eager"],
    "options": [{"freezing": True}],
    "fullgraph": [True],
    "python": ["other/bin/python"],
    "benchmark": ["mlp"],
    "shape": [{"batch": 8}],
    "fuser": ["eager"],
    "device": ["cpu"],
    "reason": ["why"],
}


def words_in(text):
    return set(re.findall(r"[\w-]+", text))


def listed(project, manifest):
    """Returns the cells of a manifest, which must be accepted."""
    project.write("bench.json", manifest)
    result = project.call("list", "bench.json", "--json")
    assert result.code == 0, (manifest, result.stderr)
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_each_flag_is_in_the_help_and_takes_what_it_took(project, command):
    flags = RELEASED["commands"][command]
    assert command in words_in(project.call("--help").stdout)
    assert set(flags) <= words_in(project.call(command, "--help").stdout)
    words = [command, *REQUIRED_ARGUMENTS.get(command, [])]
    for flag, takes in flags.items():
        if takes == "switch":
            words.append(flag)
        elif takes == "value":
            words.append(f"{flag}=1")
        elif takes == "values":
            words += [flag, "1", "2"]
        else:
            words += [f"{flag}={choice}" for choice in takes]
    project.assert_arguments_parse(*words)


@pytest.mark.parametrize("mistake", ["--gone", "--quick=1", "--out", "--launch=gone"])
def test_the_check_of_the_flags_notices_a_change(project, mistake):
    with pytest.raises(AssertionError):
        project.assert_arguments_parse("run", mistake)


def test_version_prints_the_packages_version(project):
    result = project.call("--version")
    assert (result.code, result.stdout) == (0, f"benchcell {benchcell.__version__}\n")


def manifest_with(place, key, value):
    """Returns a small manifest that has this key at the top, or in one of its parts."""
    benchmark = {"model": "mlp"}
    manifest = {"benchmarks": [benchmark]}
    if place == "top":
        manifest[key] = value
    elif place == "benchmark":
        benchmark[key] = value
    elif place == "variant":
        manifest["fusers"] = [{"name": "mine", "use": "inductor", key: value}]
    else:
        manifest["skip"] = [{"reason": "why", key: value}]
    return manifest


@pytest.mark.parametrize("place", RELEASED["manifest_keys"])
def test_each_manifest_key_is_accepted_with_each_of_its_values(project, place):
    project.write("shapes.csv", "batch\n1\n")
    project.write("shapes.json", [{"batch": 1}])
    project.write("skips.yaml", "skip:\n  all: [mlp]\n")
    project.write_interpreter("other/bin/python")
    for key, choices in RELEASED["manifest_keys"][place].items():
        values = [*choices, *EXAMPLE_VALUES.get(key, [])]
        assert values, f"{key} needs an example"
        for value in values:
            assert listed(project, manifest_with(place, key, value))


def test_each_fuser_is_accepted_with_each_of_its_options(project):
    fusers = list(RELEASED["fusers"])
    examples = {"bool": [True, False], "int": [256]}
    for fuser, options in RELEASED["fusers"].items():
        for option, takes in options.items():
            for value in takes if isinstance(takes, list) else examples[takes]:
                name = f"{fuser}-{option}-{value}"
                fusers.append({"name": name, "use": fuser, "options": {option: value}})
    assert len(listed(project, {"fusers": fusers, "benchmarks": {"model": "mlp"}})) == len(fusers)


def test_each_built_in_model_is_accepted_and_has_its_shape_keys(project):
    lines = map(json.loads, project.call("list", "--models", "--json").stdout.splitlines())
    shape_keys = {line["model"]: set(line["shape"]) for line in lines}
    families = {f"{family}:NAME": keys for family, keys in RELEASED["model_families"].items()}
    models = {**RELEASED["models"], **families}
    for model, keys in models.items():
        assert set(keys) <= shape_keys[model]
    manifest = {"fusers": "eager", "benchmarks": [{"model": model} for model in models]}
    assert len(listed(project, manifest)) == len(models)


@pytest.mark.parametrize("name", RELEASED["shipped_manifests"])
def test_each_shipped_manifest_is_found_by_its_name(project, name):
    result = project.call("list", name)
    assert (result.code, bool(result.stdout)) == (0, True)


@pytest.mark.parametrize("name", RELEASED["python"])
def test_each_python_name_takes_the_arguments_that_it_took(name):
    assert name in benchcell.__all__
    released = RELEASED["python"][name]
    parameters = inspect.signature(getattr(benchcell, name)).parameters
    for parameter_name, expected in released.items():
        parameter = parameters[parameter_name]
        assert parameter.kind.name.lower() == expected["kind"], parameter_name
        if "default" in expected:
            # Through JSON, as the listing went, so that a tuple equals its list.
            assert json.loads(json.dumps(parameter.default)) == expected["default"], parameter_name
    for added in parameters.keys() - released.keys():
        assert parameters[added].default is not inspect.Parameter.empty, f"{added} is required"
    positional = [key for key, expected in released.items() if expected["kind"] != "keyword_only"]
    assert list(parameters)[: len(positional)] == positional


def test_a_record_is_a_frozen_dataclass_with_each_released_field():
    fields = {field.name for field in dataclasses.fields(benchcell.Record)}
    assert set(RELEASED["record_fields"]) <= fields
    with pytest.raises(dataclasses.FrozenInstanceError):
        benchcell.load(FIXTURES / "format-1")[0].time_s = 1.0


def test_a_new_run_and_a_new_diff_write_each_released_field(project):
    run = project.run({"skip": {"reason": "why"}, "benchmarks": {"model": "mlp"}})
    assert set(RELEASED["record_fields"]) <= set(run.records[0])
    diff = project.call("diff", run.out, run.out, "--out", "out")
    assert set(RELEASED["comparison_fields"]) <= set(diff.comparisons[run.records[0]["id"]])


def save_lines(project, name, lines):
    project.write(name, "".join(json.dumps(line) + "\n" for line in lines))


def test_each_status_and_warning_code_is_read(project):
    record = read_lines(FIXTURES / "format-1/results.jsonl")[0]
    record["warnings"] = [{"code": code, "message": "text"} for code in RELEASED["warning_codes"]]
    lines = [{**record, "id": status, "status": status} for status in RELEASED["statuses"]]
    save_lines(project, "run/results.jsonl", lines)
    records = benchcell.load(project.path / "run")
    assert [record.status for record in records] == RELEASED["statuses"]
    assert [warning.code for warning in records[0].warnings] == RELEASED["warning_codes"]


def test_each_verdict_and_operator_field_is_read(project):
    shutil.copytree(FIXTURES / "format-1-comparison", project.path / "compared")
    line = read_lines(project.path / "compared/comparison.jsonl")[0]
    lines = [{**line, "id": verdict, "verdict": verdict} for verdict in RELEASED["verdicts"]]
    save_lines(project, "compared/comparison.jsonl", lines)
    reported = json.loads(project.call("report", "compared", "--format", "json").stdout)
    assert [line["verdict"] for line in reported] == RELEASED["verdicts"]
    assert set(RELEASED["operator_fields"]) <= set(reported[0]["operators"][0])


@pytest.mark.parametrize("kind", ["statuses", "verdicts", "warning_codes", "record_fields"])
def test_each_name_in_the_results_is_still_documented(kind):
    text = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert [name for name in RELEASED[kind] if f"`{name}`" not in text] == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs /dev/full")
def test_each_exit_code_keeps_its_meaning(repo):
    skipped = {"skip": {"reason": "why"}, "benchmarks": {"model": "mlp"}}
    repo.commit(**{"bench.json": skipped})
    repo.commit(unbuildable="")
    step = ["bisect-step", "bench.json", "--good", "HEAD~1", "--build", "test ! -e unbuildable"]
    codes = {
        "success": repo.call("list").code,
        "regression": repo.call("diff", FIXTURES / "format-1", FIXTURES / "format-1-run").code,
        "bad input": repo.call("list", "no-such.yaml").code,
        "nothing measured": repo.run(skipped).code,
        "cannot write": repo.standalone.call("list", preexec_fn=write_stdout_to_a_full_disk).code,
        "commit cannot be judged": repo.call(*step).code,
        "abort git bisect": repo.call("bisect-step", "--good", "no-such").code,
    }
    assert list(codes.values()) == RELEASED["exit_codes"], codes


def write_stdout_to_a_full_disk():
    os.dup2(os.open("/dev/full", os.O_WRONLY), 1)
