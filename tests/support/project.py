"""A user's folder, in which the tests call benchcell as a user would.

There are three ways to run a command, from the cheapest to the most expensive:

- `project.call(...)` and `project.run(manifest)` run it inside the test's process. Children are
  real, and are forked from templates that all the tests share, so torch is not imported again.
  A manifest with its own `env`, `preload`, `pythonpath` or `python` gets a template of its own.
- `project.standalone.call(...)` and `project.standalone.run(manifest)` run it as a new process.
  Use them to set the environment or the streams, or to check that nothing is left behind.
- `project.start(...)` starts a new process and does not wait, so that a test can signal it.
"""

import contextlib
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil

import benchcell.cli

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
BENCHCELL = [sys.executable, "-m", "benchcell"]
# How long a test waits for something that must happen. It only stops a broken test from hanging.
PATIENCE_S = 240


def read_lines(path):
    """Returns the objects in a JSON Lines file, or none if the file does not exist."""
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.02)


def variant(name, use, **options):
    """Returns a manifest's entry for a fuser with options."""
    return {"name": name, "use": use, "options": options}


def codes(record):
    """Returns a record's warning codes, without those that load or the heap's layout can cause."""
    found = {warning["code"] for warning in record["warnings"]}
    return found - {"unstable", "imprecise", "uneven", "page-faults"}


def suggested_command(text, flag):
    """Returns the arguments of the first benchcell command in `text` that has this flag."""
    for line in text.splitlines():
        command = line.partition(" -m benchcell ")[2]
        if flag in command:
            return shlex.split(command)
    raise AssertionError(f"no command with {flag} was printed:\n{text}")


@dataclass
class Result:
    """A finished command. `result[cell_id]` is that cell's record, as a dict."""

    code: int
    stdout: str
    stderr: str
    out: Path

    @property
    def records(self):
        return read_lines(self.out / "results.jsonl")

    @property
    def comparisons(self):
        return {line["id"]: line for line in read_lines(self.out / "comparison.jsonl")}

    def __getitem__(self, cell_id):
        matches = [record for record in self.records if record["id"] == cell_id]
        assert len(matches) == 1, f"{len(matches)} records for {cell_id}\n{self.stderr}"
        return matches[0]

    def log(self, cell_id):
        return (self.out / self[cell_id]["log"]).read_text()


class Project:
    """A folder that holds a copy of tests/models, and whatever files a test writes."""

    def __init__(self, path, warm_processes=None, models=True):
        self.path = path
        self._warm_processes = warm_processes
        self.temp = Path(tempfile.mkdtemp(prefix="temp-", dir=path.parent))
        # These two apply only to commands that run as new processes.
        self.env = {**os.environ, "TMPDIR": str(self.temp), "TEST_MARK": uuid.uuid4().hex}
        self.prefix = []  # words to put before the command
        self.standalone = Standalone(self)
        self._outputs = 0
        if models:
            shutil.copytree(ROOT / "tests/models", path, dirs_exist_ok=True)

    def write(self, name, content):
        """Writes text without its common indentation, and anything else as JSON."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(content) if isinstance(content, str) else json.dumps(content)
        path.write_text(text)
        return path

    def write_interpreter(self, name, **variables):
        """Writes a script that starts this Python, and that benchcell takes for another one."""
        exports = "".join(f"export {key}={value}\n" for key, value in variables.items())
        path = self.write(name, f'#!/bin/sh\n{exports}exec {sys.executable} "$@"\n')
        path.chmod(0o755)
        return path

    def new_out(self):
        """Returns an unused path for --out, outside the project's folder."""
        self._outputs += 1
        return self.temp.with_name(f"{self.temp.name}-out{self._outputs}")

    @contextlib.contextmanager
    def entered(self):
        """Makes the project the working directory, with the shared templates ready for use."""
        before = os.getcwd()
        with self._warm_processes.serving(self.path):
            os.chdir(self.path)
            try:
                yield
            finally:
                os.chdir(before)

    def call(self, *words, out="out"):
        """Runs a command in this process. `out` says where the result's records are read from."""
        stdout, stderr = io.StringIO(), io.StringIO()
        with (
            self.entered(),
            mock.patch.object(sys, "argv", ["__main__.py", *map(str, words)]),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
        ):
            try:
                benchcell.cli.main()
            except SystemExit as stop:
                code = stop.code
        return self._result(code, stdout.getvalue(), stderr.getvalue(), out)

    def _result(self, code, stdout, stderr, out):
        sys.stderr.write(stderr)  # pytest shows it if the test fails
        assert "Traceback" not in stderr
        return Result(code, stdout, stderr, self.path / out)

    def run(self, manifest, *flags, quick=True):
        """Saves the manifest as bench.json, and runs it in this process."""
        words = self.run_arguments(manifest, flags, quick)
        return self.call(*words, out=words[-1])

    def run_arguments(self, manifest, flags, quick):
        self.write("bench.json", manifest)
        if quick:
            flags = [*flags, "--quick"]
        return ["run", "bench.json", *flags, "--out", self.new_out()]

    def assert_arguments_parse(self, *words):
        """Checks that a command line is valid, without running it.

        An unknown option is added at the end. The parser reports the first mistake that it finds,
        so it names that option only if everything before it is right.
        """
        result = self.call(*words, "--zzzz")
        assert result.code != 0 and "--zzzz" in result.stderr, (words, result.stderr)

    def start(self, *words, env=None, **popen_options):
        """Starts a command as a new process, and returns its Popen."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [*self.prefix, *BENCHCELL, *map(str, words)],
            cwd=self.path,
            env={**self.env, **(env or {})},
            **{**streams, **popen_options},
        )

    def finish(self, process, out="out"):
        """Waits for a process from `start`, and returns its result."""
        try:
            stdout, stderr = process.communicate(timeout=PATIENCE_S)
        finally:
            process.kill()
        return self._result(process.returncode, stdout, stderr, out)

    def processes(self):
        """Returns the live processes that descend from a command started as a new process."""
        descendants = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("TEST_MARK") == self.env["TEST_MARK"]:
                    descendants.append(process)
        return descendants

    def assert_nothing_left(self):
        """Checks that the commands started as new processes left no process and no temp file."""
        wait_until(lambda: not self.processes())
        assert list(self.temp.iterdir()) == []


class Standalone:
    """A project's `call` and `run`, in a new process. Both take `env` and Popen's options."""

    def __init__(self, project):
        self._project = project

    def call(self, *words, out="out", **options):
        return self._project.finish(self._project.start(*words, **options), out)

    def run(self, manifest, *flags, quick=True, **options):
        words = self._project.run_arguments(manifest, flags, quick)
        return self.call(*words, out=words[-1], **options)
