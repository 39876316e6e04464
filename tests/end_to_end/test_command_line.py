"""The command line, as a user or a script meets it."""

import json
import os
import pty
import sys

import pytest

from benchcell.cli import dispatch


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a command"),
        (["rnu"], "did you mean 'run'"),
        (["run", "--quikc"], "did you mean '--quick'"),
        (["run", "defualt"], "did you mean 'default'"),
        (["run", "-k", "resnet"], "-k 'resnet' matches no cell"),
        (["run", "-k", "("], "not a regular expression"),
        (["run", "--fusers", "eager,inductr"], "--fusers: there is no fuser"),
        (["run", "--shape", "8"], "KEY=VALUES"),
        (["run", "--python", "no-such"], "--python: there is no interpreter"),
        (["run", "--resume"], "name the folder with --out"),
    ],
)
def test_bad_usage_exits_2_before_anything_is_written(project, words, message):
    result = project.call(*words)
    assert (result.code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not (project.path / "bench-results").exists()


@pytest.mark.parametrize("command", dispatch.COMMANDS)
def test_each_commands_help_has_an_example(project, command):
    assert (
        f"benchcell {command}" in project.call(command, "--help").stdout.partition("examples:")[2]
    )


def test_list_runs_no_user_code(project):
    project.write("mine.py", "open('ran', 'w')\ndef net(batch): ...")
    result = project.call("list", "mine.py:net", "--shape", "batch=1,8", "--json")
    cells = [json.loads(line) for line in result.stdout.splitlines()]
    assert [cell["id"] for cell in cells[1::2]] == ["net/batch=1/inductor", "net/batch=8/inductor"]
    assert (cells[2]["shape"], (project.path / "ran").exists()) == ({"batch": 8}, False)


def test_a_run_that_measures_nothing_exits_3_unless_its_skips_are_lifted(project):
    manifest = {"fusers": "eager", "skip": {"reason": "later"}, "benchmarks": {"model": "mlp"}}
    skipped = project.run(manifest)
    assert (skipped.code, skipped.records[0]["skipped_by"]) == (3, "rule")
    assert project.run(manifest, "--no-skip").records[0]["status"] == "ok"


def test_a_terminal_gets_a_bar_and_results_go_to_a_new_ignored_folder(project):
    screen, terminal = pty.openpty()
    words = ["run", "zoo.py:small", "--shape", "n=1,2", "--fusers", "eager", "--quick"]
    driver = project.start(*words, stderr=terminal, env={"CI": "", "TERM": "xterm"})
    stdout, _ = driver.communicate(timeout=120)
    shown = os.read(screen, 1 << 16).decode()
    assert "\r[##########----------] 1/2" in shown
    assert "s left  small/n=2/eager: measure" in shown
    assert "\r" not in stdout
    assert (project.path / "bench-results/latest/results.jsonl").read_text().count("\n") == 2
    assert (project.path / "bench-results/.gitignore").read_text() == "*\n"


def test_windows_is_refused_in_one_line(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    code, message = dispatch._outcome(["run"])
    assert (code, "WSL" in message, "\n" in message) == (2, True, False)
