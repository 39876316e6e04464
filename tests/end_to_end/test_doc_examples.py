"""The examples, and the commands of the README and the manual, really run.

The tutorial's patch makes a call about nine times slower, and the tests set the threshold at three
times, so no verdict depends on how busy the machine is.
"""

import functools
import re
import runpy
import shutil
import subprocess
import sys

import pytest
from documentation import DOCS, EXAMPLES, MANUAL, README, code_blocks, typed_commands
from project import Project
from wheels import Wheels

import benchcell

TUTORIAL = DOCS / "tutorial.md"
THRESHOLD = "200%"
CHEAPLY = {
    "run": ["--quick"],
    "fastest": ["--fusers", "eager", "--budget", "0"],
    "compare": ["--threshold", THRESHOLD],
    "bisect": ["--threshold", THRESHOLD],
}


def copy_examples(project):
    results = shutil.ignore_patterns("bench-results", "__pycache__")
    shutil.copytree(EXAMPLES, project.path, ignore=results, dirs_exist_ok=True)
    return project


@pytest.fixture
def examples(tmp_path_factory, warm_processes):
    return copy_examples(Project(tmp_path_factory.mktemp("examples"), warm_processes, models=False))


@pytest.fixture
def slowed(repo):
    """The examples in a repository, with the tutorial's patch as the commit after `v1`."""
    copy_examples(repo)
    repo.git("tag", "v1", repo.commit())
    repo.git("apply", "log-inputs.patch")
    repo.commit()
    return repo


def follow(project, commands):
    """Runs the commands, and returns the result of each of benchcell's, by its name."""
    results = {}
    for program, command, *words in commands:
        if program == "git":
            subprocess.run([program, command, *words], cwd=project.path, check=True)
            continue
        words = [word.replace("inductor", "aot_eager") for word in words]  # it needs no C++
        words += CHEAPLY.get(command, [])
        results[command] = project.call(command, *words, out="bench-results/latest")
        if command == "run":
            assert {record["status"] for record in results[command].records} == {"ok"}
    return results


def test_the_tutorial_finds_its_slow_down(examples):
    results = follow(examples, typed_commands(TUTORIAL))
    codes = {command: result.code for command, result in results.items()}
    assert codes == {"run": 0, "report": 0, "compare": 1, "bisect": 0}
    assert (examples.path / "report.html").exists()
    assert "1 regression (1 slower)" in results["compare"].stdout
    assert re.search(r"Verdict: culprit: \w+ Log the inputs", results["bisect"].stdout)
    assert "models.py:14" in results["bisect"].stdout


def test_the_readmes_commands_run(examples):
    """Those that are also the tutorial's are run there. A tiny local model stands for the hub's."""
    import transformers

    commands = [words for words in typed_commands(README) if words not in typed_commands(TUTORIAL)]
    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    vocabulary = examples.write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\n")
    examples.write("sentences.txt", "a b\nb\n")
    for name in re.findall(r"\$ benchcell \w+ hf:(\S+)", README.read_text()):
        model = transformers.BertModel(transformers.BertConfig(**small))
        for part in (model, transformers.BertTokenizer(str(vocabulary))):
            part.save_pretrained(examples.path / name)
    results = follow(examples, commands)
    assert {command: result.code for command, result in results.items()} == {"fastest": 0}
    assert "def load(" in (examples.path / "winner/__init__.py").read_text()


def test_every_factory_and_manifest_runs(examples):
    statuses = {}
    for manifest in sorted(EXAMPLES.glob("*.yaml")):
        out = examples.new_out()
        result = examples.call("run", manifest.name, "--quick", "--out", out, out=out)
        statuses |= {record["id"]: record["status"] for record in result.records}
        assert result.code == 0
    assert set(statuses.values()) == {"ok"}, statuses
    factories = re.findall(r"^def (\w+)", (EXAMPLES / "factories.py").read_text(), re.MULTILINE)
    assert {cell.partition("/")[0] for cell in statuses} == {"net", "case", *factories}


def test_the_python_examples_run(slowed, monkeypatch):
    monkeypatch.setattr(benchcell, "run", functools.partial(benchcell.run, quick=True))
    for name in ("compare", "bisect"):
        lenient = functools.partial(getattr(benchcell, name), threshold=THRESHOLD)
        monkeypatch.setattr(benchcell, name, lenient)
    example = runpy.run_path(str(EXAMPLES / "from_python.py"))
    with slowed.entered():
        assert list(example["table"]()["status"]) == ["ok", "ok"]
        assert example["regressions"]("v1") == ["net/batch=8/eager"]
        assert example["culprits"]("v1") == (slowed.git("rev-parse", "HEAD"),)


def expected_exit_code(line):
    if "compare" in line and "--base v1" in line:
        return 1  # the head is slower
    if re.search("--pythons|--package|--good-lock", line):
        return 3  # no interpreter or release differs from another
    return 0


@pytest.mark.slow
def test_the_shell_examples_run(slowed, tmp_path):
    """Runs all of them, except those that install something, or need a cluster or a GPU."""
    wheels = Wheels(tmp_path)
    for version in ("4.36.2", "4.37.2", "4.38.1", "4.38.2"):
        wheels.add("transformers", version)
    slowed.write("old.txt", "transformers==4.36.2")
    slowed.write("new.txt", "transformers==4.38.2")
    for name in ("torch-2.12", "torch-2.13"):
        slowed.write_interpreter(f"{name}/bin/python")
    manifest = slowed.path / "bench.yaml"
    slowed.commit(**{manifest.name: f"threshold: {THRESHOLD}\n{manifest.read_text()}"})
    env = {key: value for key, value in slowed.env.items() if not key.startswith(("PIP_", "UV_"))}
    env |= {**wheels.variables(), "PATH": f"{sys.prefix}/bin:{slowed.env['PATH']}"}
    blocks = code_blocks("sh", [page for page in MANUAL if page != TUTORIAL])
    scripts = [block for block in blocks if not re.search("pip |dask |sbatch|cuda", block)]
    lines = "".join(scripts).splitlines()
    assert len(lines) > 5
    failures = {}
    for line in lines:
        if line.startswith("benchcell fastest"):
            line += " --fusers eager"
        if line.startswith(("benchcell run", "benchcell fastest")) or re.search("--self|1%", line):
            line += " --budget 0"  # or a busy machine would use it up to narrow an interval
        done = subprocess.run(line, shell=True, cwd=slowed.path, env=env, capture_output=True)
        if done.returncode != expected_exit_code(line):
            failures[line] = (done.returncode, done.stderr)
    assert failures == {}
