"""The manual's examples run, as they are written."""

import re
import shlex
import subprocess
import sys
from importlib import import_module

import pytest
from project import ROOT
from repository import MANIFEST, MODEL

from benchcell.cli import dispatch

COMMANDS = [import_module(f"benchcell.cli.{name}".replace("-", "_")) for name in dispatch.COMMANDS]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    found = [re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S) for page in pages]
    return [block for page in found for block in page]


def interpreters(project, *names):
    for name in names:
        script = f'#!/bin/sh\nexec {sys.executable} "$@"\n'
        project.write(f"{name}/bin/python", script).chmod(0o755)


def test_every_command_in_the_docs_and_the_help_is_valid():
    texts = blocks("sh") + [module.EXAMPLES for module in COMMANDS]
    lines = [line for text in texts for line in text.replace("\\\n", "").splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("benchcell")]
    assert len(commands) > 25
    for words in commands:
        dispatch.parse(words[1:])


@pytest.mark.parametrize(
    "manifest", [b for b in blocks("yaml") if "benchmarks:\n  -" in b], ids=len
)
def test_every_manifest_is_valid(project, manifest):
    interpreters(project, "torch-2.0")
    project.write("bench.yaml", manifest)
    result = project.call("list", "bench.yaml")
    assert (result.code, "benchcell:" in result.stderr) == (0, False), result.stderr


def test_the_python_examples_run(project):
    for code in blocks("python"):
        if "def net" in code:
            project.write("models.py", code)
            flags = ["--shape", "batch=2", "--fusers", "eager", "--quick"]
            assert project.call("run", "models.py:net", *flags).code == 0
        else:
            subprocess.run([sys.executable, "-c", code], cwd=project.path, check=True)


def test_the_shell_examples_run(repo):
    """All but those that install something. The head is slower, so the gate must fail."""
    repo.write("bench/nets.py", MODEL)
    repo.write("bench.yaml", {**MANIFEST, "pythonpath": "src"})
    repo.git("tag", "v1.2", repo.commit(0.2))
    repo.git("clone", "-q", "--bare", ".", repo.temp.with_suffix(".git"))
    repo.git("remote", "add", "origin", repo.temp.with_suffix(".git"))
    repo.commit(0.2, README="words"), repo.commit(0.4)
    interpreters(repo, "torch-2.11", "torch-2.12", "torch-2.13")
    env = {**repo.env, "PATH": f"{sys.prefix}/bin:{repo.env['PATH']}"}
    scripts = [b for b in blocks("sh", PAGES[1:]) if not re.search("pip |make |dask |sbatch", b)]
    codes = {}
    for line in (line for script in scripts for line in script.splitlines()):
        done = subprocess.run(line, shell=True, cwd=repo.path, env=env, capture_output=True)
        codes[line] = done.returncode
        repo.git("bisect", "reset") if "bisect run" in line else None
    expected = {"compare": 1, "--for broken": 3, "--pythons": 3}
    assert codes == {
        line: next((code for word, code in expected.items() if word in line), 0) for line in codes
    }
