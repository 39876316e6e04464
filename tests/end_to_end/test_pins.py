"""Sides with their own pins, with the real installer, a local folder of wheels and real children.

A bad release changes the output, so that no verdict depends on how busy the machine is.
"""

import json

import pytest
from wheels import Wheels

MODEL = """
    import torch, tinylib, otherlib

    def net():
        return (lambda x: otherlib.work(tinylib.work(x))), (torch.ones(4),)
"""
CELL = "net/-/eager"
COMMON = ["uses.py:net", "--fusers", "eager", "--threshold", "300%"]
OLD = "TinyLib==1.0\notherlib==1.0\nunused==1.0\ntiny-helper==1.0\n"
NEW = "tinylib==1.3\notherlib==1.1\nunused==9.9\ntiny-helper==1.0\n"


@pytest.fixture
def index(tmp_path_factory, monkeypatch):
    wheels = Wheels(tmp_path_factory.mktemp("wheels"))
    wheels.use(monkeypatch)
    for version in ("1.0", "2.0"):
        wheels.add("tiny-helper", version)
    for version, added in {"1.0": 1, "1.1": 1, "1.2": 2, "1.3": 2}.items():
        source = f"import tiny_helper\ndef work(x): return x + {added}"
        wheels.add("tinylib", version, source, ["tiny-helper"])
        wheels.add("otherlib", version, "def work(x): return x * 2")
    return wheels


def call(project, *words):
    out = project.new_out()
    return project.call(*words, *COMMON, "--out", out, out=out)


def test_a_change_of_pins_alone_is_gated(repo, index):
    base = repo.commit(**{"uses.py": MODEL, "requirements.txt": OLD})
    repo.commit(**{"requirements.txt": NEW})
    result = call(repo, "compare", "--base", base)
    line = result.comparisons[CELL]
    assert (result.code, line["metrics"]["output"]["verdict"]) == (1, "worse")
    assert [line[side]["evidence"]["packages"] for side in ("base", "head")] == [
        {"tinylib": "1.0", "otherlib": "1.0", "tiny-helper": "1.0"},
        {"tinylib": "1.3", "otherlib": "1.1", "tiny-helper": "1.0"},
    ]
    assert "otherlib 1.0 -> 1.1, tinylib 1.0 -> 1.3, 1 changed that no cell" in result.stdout

    repo.commit(**{"requirements.txt": NEW.replace("1.3", "7.0")})
    lacking = call(repo, "compare", "--base", base)
    assert lacking.code == 2 and "tinylib==7.0" in lacking.stderr
    assert "--same-packages" in lacking.stderr and "no regression" not in lacking.stdout


def test_pins_that_no_cell_imports_install_nothing(repo, index):
    model = "import torch\ndef net(): return torch.relu, torch.ones(4)"
    files = {"uses.py": model, "docs/requirements.txt": "sphinx==1\n", "requirements.txt": "a>=1"}
    base = repo.commit(**files)
    repo.write("docs/system-requirements.txt", "You need 8 GB of memory.")
    repo.commit(**{"docs/requirements.txt": "sphinx==2\n", "requirements.txt": "a>=2"})
    result = call(repo, "compare", "--base", base)
    assert result.code == 0 and "installing" not in result.stderr
    assert "requirements.txt changes a but does not pin it" in result.stderr


@pytest.mark.slow
def test_an_optional_import_gets_the_pin_that_the_interpreter_lacks(repo, index):
    model = """
        import torch
        def net():
            try:
                import quick
            except ImportError:
                return torch.neg, torch.ones(4)
            return torch.relu, torch.ones(4)
    """
    index.add("pyquick", "1.0", files={"quick.py": ""})
    base = repo.commit(**{"uses.py": model, "requirements.txt": "PyQuick==1.0\nunused==1"})
    repo.commit(**{"requirements.txt": "unused==2"})
    result = call(repo, "compare", "--base", base)
    assert result.code == 1 and "pyquick 1.0 -> as installed, 1 changed" in result.stdout


@pytest.mark.slow
def test_a_side_cannot_import_what_its_lock_file_lacks(project, index):
    model = """
        import importlib.util, torch
        def net():
            if importlib.util.find_spec("tabulate"):
                import tabulate
                return torch.neg, torch.ones(4)
            return torch.relu, torch.ones(4)
    """
    project.write("uses.py", model)
    index.add("tabulate", "99")
    entry = '[[package]]\nname = "{}"\nversion = "{}"\n'
    project.write("old.lock", entry.format("unused", 1))
    project.write("new.lock", entry.format("unused", 1) + entry.format("tabulate", 99))
    result = call(project, "compare", "--base-lock", "old.lock", "--head-lock", "new.lock")
    assert result.code == 1 and "tabulate absent -> 99" in result.stdout


@pytest.mark.slow
def test_bisect_finds_the_release_between_two_files_and_resumes(project, index):
    for name, text in {"uses.py": MODEL, "old.txt": OLD, "new.txt": NEW}.items():
        project.write(name, text)
    result = call(project, "bisect", "--good-lock=old.txt", "--bad-lock=new.txt", "--for=output")
    saved = json.loads((result.out / "bisect.json").read_text())
    assert (result.code, saved["culprits"]) == (0, ["tinylib==1.2"])
    assert "Verdict: culprit: tinylib==1.2" in result.stdout

    again = project.call("bisect", "--resume", "--out", result.out, out=result.out)
    assert again.code == 0 and json.loads((result.out / "bisect.json").read_text()) == saved
    assert project.call("report", result.out, "--output", "page.html").code == 0


@pytest.mark.slow
def test_a_culprit_commit_is_followed_down_to_the_package(repo, index):
    good = repo.commit(**{"uses.py": MODEL, "requirements.txt": OLD})
    repo.commit(notes="before")
    culprit = repo.commit(**{"requirements.txt": NEW})
    repo.commit(notes="after")
    result = call(repo, "bisect", "--good", good, "--bad", "HEAD", "--for", "output")
    saved = json.loads((result.out / "bisect.json").read_text())
    assert (
        saved["culprits"] == [culprit, "tinylib==1.2"] and "through tinylib==1.2" in result.stdout
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["compare", "--base-lock=loose.txt", "--head-lock=old.txt"], "loose.txt has no pins"),
        (["compare", "--base-lock=old.txt"], "give both --base-lock and --head-lock"),
        (["bisect", "--good-lock=old.txt", "--bad-lock=olde.txt"], "did you mean 'old.txt'"),
    ],
)
def test_a_mistake_is_refused(project, index, words, message):
    for name, text in {"uses.py": MODEL, "old.txt": OLD, "loose.txt": "tinylib>=1\n"}.items():
        project.write(name, text)
    result = call(project, *words)
    assert result.code == 2 and message in result.stderr
