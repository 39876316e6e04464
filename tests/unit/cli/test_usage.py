"""Bad usage, and the commands that only print."""

import json
import sys

import pytest


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "command"),
        (["rnu"], "'run'"),
        (["run", "--quikc"], "'--quick'"),
        (["run", "defualt"], "'default'"),
        (["run", "-k", "resnet"], "resnet"),
        (["run", "-k", "("], "regular expression"),
        (["run", "--fusers", "eager,inductr"], "'inductor'"),
        (["run", "--shape", "8"], "KEY=VALUES"),
        (["run", "--python", "no-such"], "no-such"),
        (["run", "--resume"], "--out"),
    ],
)
def test_bad_usage_exits_2_before_anything_is_written(project, words, message):
    result = project.call(*words)
    assert (result.code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not (project.path / "bench-results").exists()


def test_list_runs_no_user_code(project):
    project.write("mine.py", "open('ran', 'w')\ndef net(batch): ...")
    result = project.call("list", "mine.py:net", "--shape", "batch=1,8", "--json")
    cells = [json.loads(line) for line in result.stdout.splitlines()]
    assert [cell["id"] for cell in cells[1::2]] == ["net/batch=1/inductor", "net/batch=8/inductor"]
    assert (cells[2]["shape"], (project.path / "ran").exists()) == ({"batch": 8}, False)


def test_list_models_shows_the_shape_keys(project):
    lines = project.call("list", "--models").stdout.splitlines()
    assert any(line.split()[:3] == ["tensorexpr:softmax", "M=128", "N=2048"] for line in lines)
    assert any(line.startswith("hf:NAME") and "seq=" in line for line in lines)
    assert max(map(len, lines)) <= 100


def test_windows_is_refused_in_one_line(project, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    result = project.call("run")
    assert (result.code, "WSL" in result.stderr, result.stderr.count("\n")) == (2, True, 1)
