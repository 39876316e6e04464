"""The first promise: a program that follows a release's manual keeps working.

The names here are those that the manuals gave. One may go only with a line in the changelog.
"""

import dataclasses
import inspect
import json
import os
import re
from pathlib import Path

import pytest
from project import FIXTURES, ROOT, read_lines

import benchcell

# An option that ends with `=` takes a value.
CELLS = """--python= --launch=fork --shape= --fusers= --modes= --dtypes= --devices= --threads=
    --dynamic= --timeout= --precision= --budget= --latency= -k= -x= --cell= --no-skip"""
TWO_SIDES = f"{CELLS} --out= --build= --build-timeout= --work-dir= --threshold= --gate="
OPTIONS = {
    "run": f"""{CELLS} --out= --quick --resume --profile --dump-code --strict --jobs= --shard=
        --cluster= --work-dir=""",
    "fastest mlp": f"{CELLS} --out= --min-snr-db= --time-limit= --output=",
    "list": f"{CELLS} --json --models --shard=",
    "doctor": "--python= --launch=spawn --fusers= --devices= --self-test",
    "compare": f"""{TWO_SIDES} --base= --base-python= --base-with= --head= --head-python=
        --head-with= --self --strict --profile --resume --jobs= --shard=""",
    "diff old new": "--out= --strict",
    "bisect": f"{TWO_SIDES} --good= --bad= --package= --pythons= --for=broken --resume --profile",
    "bisect-step": f"{TWO_SIDES} --good= --for=memory",
    "report folder": "--format=junit --output=",
    "merge folder": "--out=",
}
SETTINGS = {
    "shapes": [{"batch": [1, 2]}, [{"batch": 1}], {"batch": {"from": 1, "to": 4, "times": 2}}],
    "fusers": [
        ["eager", "jit", "te", "old", "nvf", "onednn", "inductor", "aoti", "aot_eager"],
        ["cudagraphs", "openxla", "onnxruntime", "dynamo:eager", "own_fusers.py:faithful"],
        [{"name": "mine", "use": "inductor", "options": {"freezing": True}, "fullgraph": True}],
        [{"name": "mine", "use": "eager", "env": {"A": 1}, "dtype": "bfloat16", "threads": 2}],
    ],
    "modes": [["eval", "backward", "train", "call"]],
    "optimizer": ["sgd", "adam", "adamw"],
    "dtypes": [["native", "float16", "amp-bfloat16", "amp-float16"]],
    "devices": [["cpu", "cuda", "cuda:1", "xla"]],
    "threads": [2, "all"],
    "dynamic": [["static", "batch", "all"]],
    "timeout": [90, "5m"],
    "memory_limit": ["2GB", "512MiB"],
    "precision": ["2%"],
    "budget": [0, "30s"],
    "threshold": ["5%"],
    "gate": [["memory", "compile"], "all", {"memory": "5%"}],
    "latency": [100, True],
    "check": [False],
    "tolerance": [0.001],
    "ignore_outputs": [["output[1]"]],
    "min_snr_db": [20],
    "allocator": ["steady", "system"],
    "cache": ["warm", "cold"],
    "env": [{"NAME": "text", "NUMBER": 1}],
    "pythonpath": ["."],
    "preload": ["zoo"],
    "seed": [7],
    "skip": [{"reason": "why", "benchmark": "mlp", "fuser": "eager", "shape": {"batch": 8}}],
    "skip_lists": ["skips.yaml"],
}
STATUSES = "ok skipped fallback wrong error crashed timeout oom"
VERDICTS = "broken removed slower worse failing inconclusive faster fixed added same skipped"


def option_names(text):
    return [word.partition("=")[0] for word in text.split()]


def listed(project, manifest):
    project.write("bench.json", manifest)
    result = project.call("list", "bench.json", "--json")
    assert result.code == 0, (manifest, result.stderr)
    return result.stdout.splitlines()


@pytest.mark.parametrize("command", OPTIONS)
def test_each_option_is_in_the_help_and_is_accepted(project, command):
    help_text = project.call(command.split()[0], "--help").stdout
    assert set(option_names(OPTIONS[command])) <= set(re.findall(r"[\w-]+", help_text))
    options = [re.sub("=$", "=1", word) for word in OPTIONS[command].split()]
    project.assert_arguments_parse(*command.split(), *options)


@pytest.mark.parametrize("mistake", ["--gone", "--quick=1", "--out"])
def test_the_check_of_the_options_notices_a_change(project, mistake):
    with pytest.raises(AssertionError):
        project.assert_arguments_parse("run", mistake)


@pytest.mark.parametrize("command", ["run", "fastest mlp", "compare", "bisect"])
def test_each_option_is_a_python_keyword(command):
    parameters = inspect.signature(getattr(benchcell, command.split()[0])).parameters
    keywords = {name.strip("-").replace("-", "_") for name in option_names(OPTIONS[command])}
    if command == "run":
        keywords.remove("strict")  # it only changes the exit code
    assert {"target", *keywords} <= {name.rstrip("_") for name in parameters}


def test_version_prints_the_packages_version(project):
    result = project.call("--version")
    assert (result.code, result.stdout) == (0, f"benchcell {benchcell.__version__}\n")


def test_each_setting_is_accepted_at_the_top_level_and_in_a_benchmark(project):
    project.write("skips.yaml", "skip:\n  all: [mlp]\n")
    for key, values in SETTINGS.items():
        for value in values:
            assert listed(project, {key: value, "benchmarks": [{"model": "mlp"}]})
            assert listed(project, {"benchmarks": {"model": "mlp", "name": "mine", key: value}})


@pytest.mark.parametrize("name", ["default", "models", "quantized", "tbe", "tensorexpr"])
def test_each_shipped_manifest_is_found_by_its_name(project, name):
    result = project.call("list", name)
    assert (result.code, bool(result.stdout)) == (0, True)


@pytest.mark.parametrize("name", ["Record", "Comparison", "Bisect", "Fastest"])
def test_each_kind_of_result_is_a_frozen_dataclass(name):
    kind = getattr(benchcell, name)
    assert dataclasses.is_dataclass(kind) and kind.__dataclass_params__.frozen


def test_new_results_have_each_field_that_the_last_release_wrote(scripted):
    scripted.write_manifest("a")
    scripted.commit(a=1)
    scripted.commit(a=2)
    commands = {
        "run/results.jsonl": ["run"],
        "comparison/comparison.jsonl": ["compare", "--base", "HEAD~"],
        "fastest/fastest.json": ["fastest"],
    }
    for path, (command, *options) in commands.items():
        scripted.call(command, "bench.json", *options, out=Path(path).parent)
        new, old = (
            json.loads(file.read_text()) if file.suffix == ".json" else read_lines(file)
            for file in (scripted.path.parent / path, FIXTURES / f"release-2-{path}")
        )
        assert old[0].keys() <= new[0].keys()


@pytest.mark.parametrize(
    ("file", "field", "words", "load"),
    [
        ("run/results.jsonl", "status", STATUSES, benchcell.load),
        ("diff/comparison.jsonl", "verdict", VERDICTS, benchcell.load_comparison),
    ],
)
def test_each_status_and_verdict_is_read_and_documented(tmp_path, file, field, words, load):
    line = read_lines(FIXTURES / f"release-2-{file}")[0]
    lines = [json.dumps({**line, "id": word, field: word}) + "\n" for word in words.split()]
    (tmp_path / Path(file).name).write_text("".join(lines))
    assert [getattr(one, field) for one in load(tmp_path)] == words.split()
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    assert [word for word in words.split() if f"`{word}`" not in manual] == []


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
    assert list(codes.values()) == [0, 1, 2, 3, 4, 125, 128], codes


def write_stdout_to_a_full_disk():
    os.dup2(os.open("/dev/full", os.O_WRONLY), 1)
