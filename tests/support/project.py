"""A user's folder, in which the tests call benchcell as a user would."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
BENCHCELL = [sys.executable, "-m", "benchcell"]


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def variant(name, use, **options):
    return {"name": name, "use": use, "options": options}


def codes(record):
    """The warnings that the model earned. A busy machine can add the other two."""
    return {warning["code"] for warning in record["warnings"]} - {"unstable", "imprecise"}


@dataclass
class Result:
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
        (record,) = [record for record in self.records if record["id"] == cell_id]
        return record

    def log(self, cell_id):
        return (self.out / self[cell_id]["log"]).read_text()


class Project:
    def __init__(self, path, models=True):
        self.path = path
        self.temp = Path(tempfile.mkdtemp(prefix="temp-", dir=path.parent))
        self.env = {**os.environ, "TMPDIR": str(self.temp), "TEST_MARK": uuid.uuid4().hex}
        self.env.pop("GITHUB_STEP_SUMMARY", None)
        self.prefix = []  # before the command
        self._runs = 0
        if models:
            shutil.copytree(ROOT / "tests/models", path, dirs_exist_ok=True)

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(content) if isinstance(content, str) else json.dumps(content)
        path.write_text(text)
        return path

    def start(self, *words, env=None, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [*self.prefix, *BENCHCELL, *map(str, words)],
            cwd=self.path,
            env={**self.env, **(env or {})},
            **{**streams, **options},
        )

    def call(self, *words, out="out", **options):
        process = self.start(*words, **options)
        try:
            stdout, stderr = process.communicate(timeout=600)
        finally:
            process.kill()
        assert "Traceback" not in stderr, stderr
        return Result(process.returncode, stdout, stderr, self.path / out)

    def new_out(self):
        self._runs += 1
        return self.temp.with_name(f"{self.temp.name}-out{self._runs}")

    def run(self, manifest, *flags, quick=True, **options):
        self.write("bench.json", manifest)
        out, flags = self.new_out(), [*flags, *["--quick"] * quick]
        return self.call("run", "bench.json", "--out", out, *flags, out=out, **options)

    def processes(self):
        """Every live process that descends from a command started here."""
        found = []
        for process in psutil.process_iter():
            try:
                if process.environ().get("TEST_MARK") == self.env["TEST_MARK"]:
                    found.append(process)
            except psutil.Error:
                pass
        return found

    def assert_nothing_left(self):
        wait_until(lambda: not self.processes(), 20)
        assert list(self.temp.iterdir()) == []
