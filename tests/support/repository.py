"""A git repository with a library whose one function takes as long as each commit says."""

import subprocess

from project import Project

LIBRARY = """
import time

def work(x):
    end = time.perf_counter() + {ms} / 1000
    while time.perf_counter() < end:
        pass
    return x
"""
MODEL = "import torch\nimport mylib\n\ndef net():\n    return mylib.work, torch.ones(1)\n"
# The planted slow-downs are large, so that a busy test machine cannot blur them.
MANIFEST = {"fusers": "eager", "threshold": "25%", "benchmarks": [{"model": "bench/nets.py:net"}]}
GIT_ENV = {
    **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")},
    "GIT_CONFIG_GLOBAL": "/dev/null",
}


class Repository(Project):
    def __init__(self, path):
        super().__init__(path, models=False)
        self.env.update(GIT_ENV)
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.git("init", "-q", "-b", "main")

    def git(self, *words):
        done = subprocess.run(
            ["git", *map(str, words)], cwd=self.path, env=self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def commit(self, ms=None, library="src/mylib/__init__.py", **files):
        if ms is not None:
            self.write(library, LIBRARY.format(ms=ms) if isinstance(ms, int | float) else ms)
        for name, content in files.items():
            self.write(name, content)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", f"ms={str(ms)[:20]}")
        return self.git("rev-parse", "HEAD")

    def add_benchmark(self, **settings):
        self.write("bench/nets.py", MODEL)
        self.write("bench.json", {**MANIFEST, "pythonpath": "src", **settings})

    def benchcell(self, command, *flags, **options):
        out = self.new_out()
        return self.call(command, "bench.json", "--out", out, *flags, out=out, **options)

    def snapshot(self):
        """Every file, those in .git too."""
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}
