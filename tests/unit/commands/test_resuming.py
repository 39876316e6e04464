"""`--resume` notices the files that a cell read, and never removes a saved result."""

import json
import os

import pytest
from fake_runner import FakeHost, Script
from project import read_lines

from benchcell import version
from benchcell.errors import MachineError
from benchcell.results import file_versions
from benchcell.results.folder import Folder
from benchcell_child.contract.messages import Finished
from benchcell_child.contract.paths import file_digest, file_stamp

CELLS = ["a/-/eager", "b/-/eager"]


@pytest.fixture(params=["run", "compare"])
def command(request, scripted):
    """The words of a run, or of a comparison of two interpreters."""
    scripted.write_manifest("ab")
    if request.param == "run":
        return ["run", "bench.json", "--quick"]
    return ["compare", "bench.json", "--head-python", scripted.write_interpreter("new")]


def reading(path, call_s=0.001):
    def report(child):
        return Finished(files_read={str(path): file_stamp(path)})

    return Script(call_s=call_s, report=report)


def lines(result):
    return result.records or list(result.comparisons.values())


def dropped(result):
    return read_lines(result.out / "dropped.jsonl")


@pytest.mark.parametrize("exists", [True, False])
def test_only_the_cell_that_read_a_changed_file_is_measured_again(scripted, command, exists):
    config = scripted.write("config.json", "1") if exists else scripted.path / "config.json"
    scripted.behaviour = {"b/-/eager": reading(config)}
    before = lines(scripted.call(*command))
    if exists:
        os.utime(config, (0, 0))
    scripted.call(*command, "--resume")
    assert scripted.measured == []
    config.write_text("2")
    resumed = scripted.call(*command, "--resume")
    assert (scripted.measured, dropped(resumed)) == (CELLS[1:], before[1:])
    assert "the model's source or data changed" in resumed.stderr


def test_a_file_that_changed_after_it_was_read_is_no_error_but_is_noticed(scripted, command):
    config = scripted.write("config.json", "1")

    def report(child):
        stamp = file_stamp(config)
        config.write_text(config.read_text() + "1")
        return Finished(files_read={str(config): stamp})

    scripted.behaviour = {"b/-/eager": Script(report=report)}
    assert scripted.call(*command).code == 0
    scripted.call(*command, "--resume")
    assert scripted.measured == CELLS[1:]


def test_a_large_file_is_not_hashed_and_a_middling_one_only_once(tmp_path, monkeypatch):
    hashed = []
    monkeypatch.setattr(file_versions, "file_digest", hashed.append)
    for name, size in {"large": 10**10, "middling": 10**7}.items():
        with (tmp_path / name).open("w") as file:
            file.truncate(size)
    large, middling = str(tmp_path / "large"), str(tmp_path / "middling")
    before, *_ = map(file_versions.current_digest, [large, middling, middling])
    os.utime(large, (0, 0))
    assert (file_versions.current_digest(large) != before, hashed) == (True, [middling])


def test_an_interrupted_resume_with_another_variable_loses_nothing(scripted, command, monkeypatch):
    before = lines(scripted.call(*command))
    monkeypatch.setenv("TORCH_TRIAL", "1")
    scripted.behaviour = {"a/-/eager": "ctrl-c"}
    for _ in range(2):
        stopped = scripted.call(*command, "--resume")
        assert (stopped.code, lines(stopped), dropped(stopped)) == (130, [], before)


def test_results_stay_in_their_file_until_they_are_safe(scripted, command, monkeypatch):
    def fail(folder, lines):
        raise MachineError("the disk is full")

    before = lines(scripted.call(*command))
    monkeypatch.setattr(Folder, "set_aside", fail)
    result = scripted.call(*command, "--resume", "--budget", "1s")
    assert (result.code, lines(result)) == (4, before)


def test_an_interpreter_without_torch_is_refused_and_nothing_is_touched(
    scripted, command, monkeypatch
):
    def contents():
        return {path: path.read_bytes() for path in scripted.out.rglob("*") if path.is_file()}

    scripted.call(*command)
    before = contents()
    monkeypatch.setattr(FakeHost, "find_build", lambda host, member: None)
    result = scripted.call(*command, "--resume")
    assert (result.code, contents(), scripted.measured) == (2, before, [])
    assert "cannot import torch" in result.stderr


@pytest.mark.parametrize("name", ["run", "fastest", "compare", "bisect"])
def test_a_mistyped_folder_does_not_run_the_default_manifest(scripted, name):
    result = scripted.call(name, "--resume", out="typo")
    assert (result.code, result.out.exists(), scripted.host) == (2, False, None)
    assert "typo" in result.stderr


def test_a_job_that_names_its_target_may_resume_a_new_folder(scripted, command):
    assert scripted.call(*command, "--resume").code == 0


def test_a_bare_resume_keeps_the_options_of_a_command_without_a_target(scripted):
    words = ["-k", "mlp", "--fusers", "eager", "--dtypes", "bfloat16", "--quick"]
    before = scripted.call("run", *words).records
    for _ in range(2):
        resumed = scripted.call("run", "--resume")
        assert (resumed.code, resumed.records, scripted.measured) == (0, before, [])


def test_an_option_that_is_given_again_counts_even_at_its_default(scripted):
    scripted.call("run", "nets.py:a", "--quick", "--launch", "spawn", "--budget", "1s")
    resumed = scripted.call("run", "--resume", "--launch", "fork")
    request = json.loads((resumed.out / "run.json").read_text())["request"]
    assert ("launch" in request, request["budget"], request["quick"]) == (False, ["1s"], True)


def test_a_secret_that_was_not_saved_is_asked_for_again(scripted):
    variant = json.dumps({"name": "own", "use": "jit", "env": {"MY_TOKEN": "s3cr3t-v4lue-9"}})
    scripted.behaviour = {"b/-/own": "ctrl-c"}
    stopped = scripted.call("run", "nets.py:a", "nets.py:b", "--fusers", variant)
    before, scripted.behaviour = stopped.records, {}
    assert "s3cr3t" not in stopped.stderr + (stopped.out / "run.json").read_text()
    for refused in (scripted.call("run", "--resume"), scripted.resume_as_told(stopped)):
        assert (refused.code, refused.records) == (2, before)
        assert "a secret in --fusers" in refused.stderr
    resumed = scripted.call("run", "--resume", "--fusers", variant)
    assert (resumed.code, scripted.measured) == (0, ["b/-/own"])


@pytest.fixture
def change_benchcell(monkeypatch):
    """Returns a function after which benchcell has the same version, and other code."""

    def change():
        for module in (
            "results.fingerprint",
            "results.run_info",
            "commands.sweep",
            "search.bisecting.journal",
        ):
            monkeypatch.setattr(f"benchcell.{module}.code_digest", lambda: "0123abcd")

    return change


def test_results_of_other_code_are_not_mixed_with_new_ones(scripted, command, change_benchcell):
    before = lines(scripted.call(*command))
    change_benchcell()
    refused = scripted.call(*command, "--resume", "--cell", CELLS[0])
    assert (refused.code, lines(refused)) == (2, before)
    resumed = scripted.call(*command, "--resume")
    assert (scripted.measured, dropped(resumed)) == (CELLS, before)


def test_a_bisect_starts_again_with_other_code(scripted, change_benchcell):
    scripted.write_manifest("a")
    pythons = [scripted.write_interpreter(f"env{ms}", a=ms) for ms in (1, 2)]
    scripted.call("bisect", "bench.json", "--pythons", *pythons)
    change_benchcell()
    resumed = scripted.call("bisect", "--resume")
    assert (resumed.code, scripted.measured, len(dropped(resumed))) == (0, CELLS[:1], 1)


def test_the_digest_follows_the_code(tmp_path, monkeypatch):
    monkeypatch.setattr(version, "__file__", str(tmp_path / "version.py"))
    digests = []
    for text in ("x = 1", "x = 2", "x = 1"):
        (tmp_path / "module.py").write_text(text)
        digests.append(version.code_digest.__wrapped__())
    assert digests[0] == digests[2] != digests[1]


def test_the_printed_command_resumes_the_default_manifest_before_anything_is_saved(scripted):
    first, *_ = scripted.call("run", "-k", "mlp", "--quick", out="whole").records
    scripted.behaviour = {first["id"]: "ctrl-c"}
    stopped = scripted.call("run", "-k", "mlp", "--quick")
    (stopped.out / "run.json").unlink()
    scripted.behaviour = {}
    assert scripted.resume_as_told(stopped).code == 0


@pytest.mark.parametrize("other", [{"benchcell": "0.1.0"}, {"code": "0123abcd"}])
def test_merge_leaves_out_a_shard_of_another_version_or_of_other_code(scripted, other):
    scripted.write_manifest("abc")
    shards = [
        scripted.call("run", "bench.json", "--quick", "--shard", f"{n}/3", out=f"shard-{n}").out
        for n in (1, 2, 3)
    ]
    info = json.loads((shards[0] / "run.json").read_text())
    (shards[0] / "run.json").write_text(json.dumps(info | other))
    merged = scripted.call("merge", *shards)
    assert (merged.code, len(merged.records)) == (1, 2)
    assert "benchcell {benchcell} (code {code}) measured it".format(**info | other) in merged.stderr


@pytest.mark.parametrize("use", ["import", "read"])
def test_a_bisect_starts_again_after_a_file_changed(scripted, use):
    helper = scripted.write("helper.py", "1")

    def behaviour(member):
        call_s = 0.002 if pythons.index(member.side.python) >= int(helper.read_text()) else 0.001
        report = Finished(sources={str(helper): file_digest(helper)})
        return reading(helper, call_s) if use == "read" else Script(call_s=call_s, report=report)

    def bisect():
        result = scripted.call("bisect", "bench.json", "--resume", "--pythons", *pythons)
        return json.loads((result.out / "bisect.json").read_text())

    scripted.write_manifest("a")
    scripted.behaviour = {"a/-/eager": behaviour}
    pythons = [scripted.write_interpreter(f"env{n}") for n in range(3)]
    first = bisect()
    assert (first["culprits"], bisect(), scripted.measured) == (pythons[1:2], first, [])
    helper.write_text("2")
    assert bisect()["culprits"] == pythons[2:]
    assert read_lines(scripted.out / "dropped.jsonl") == [first]
