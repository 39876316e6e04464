"""The manual's examples run, as they are written."""

import functools
import re
import subprocess
import sys

import pytest
from documentation import MANUAL, code_blocks
from repository import FAST, MANIFEST, MODEL, SLOW
from wheels import Wheels

import benchcell


def test_the_example_models_run(project):
    models = [code for code in code_blocks("python") if "def net" in code]
    assert models
    for code in models:
        project.write("models.py", code)
        flags = ["--shape", "batch=2", "--fusers", "eager", "--quick"]
        assert project.call("run", "models.py:net", *flags).code == 0


def test_the_example_scripts_run(project, capsys, monkeypatch):
    """With one replicate, because a busy machine would otherwise use up each cell's budget."""
    monkeypatch.setattr(benchcell, "run", functools.partial(benchcell.run, quick=True))
    scripts = [code for code in code_blocks("python") if "def net" not in code]
    with project.entered():
        for code in scripts:
            exec(code, {})
    assert "speedup" in capsys.readouterr().out


def expected_exit_code(line):
    if "--shard 2/2" in line:
        return 0  # the only cell is in the first shard
    if "--self" in line or "--base-with" in line:
        return 0
    if "compare" in line:
        return 1  # the head is slower
    if re.search("--for broken|--for memory|--pythons|--package", line):
        return 3  # only the time has changed, and no interpreter or release differs from another
    return 0


@pytest.mark.slow
def test_the_shell_examples_run(repo, tmp_path):
    """Runs all of them, except those that install something, or need a cluster or a GPU."""
    wheels = Wheels(tmp_path)
    for version in ("4.36.2", "4.37.2", "4.38.1", "4.38.2"):
        wheels.add("transformers", version)
    repo.write("bench/nets.py", MODEL)
    repo.write("bench.yaml", {**MANIFEST, "pythonpath": "src"})
    repo.git("tag", "v1.2", repo.commit(FAST))
    repo.git("clone", "-q", "--bare", ".", repo.temp.with_suffix(".git"))
    repo.git("remote", "add", "origin", repo.temp.with_suffix(".git"))
    repo.git("fetch", "-q", "origin")
    repo.commit(README="words")
    repo.commit(SLOW)
    for name in ("torch-2.11", "torch-2.12", "torch-2.13"):
        repo.write_interpreter(f"{name}/bin/python")
    env = {name: value for name, value in repo.env.items() if not name.startswith(("PIP_", "UV_"))}
    env |= {**wheels.variables(), "PATH": f"{sys.prefix}/bin:{repo.env['PATH']}"}
    left_out = "pip |make |dask |sbatch|cuda"
    scripts = [block for block in code_blocks("sh", MANUAL) if not re.search(left_out, block)]
    lines = "".join(scripts).splitlines()
    assert len(lines) > 5
    failures = {}
    for line in lines:
        done = subprocess.run(line, shell=True, cwd=repo.path, env=env, capture_output=True)
        if done.returncode != expected_exit_code(line):
            failures[line] = (done.returncode, done.stderr)
        if "bisect run" in line:
            repo.git("bisect", "reset")
    assert failures == {}
