"""A git repository with a library whose one function takes as long as each commit says."""

import subprocess

from project import Project

# A slow commit takes 20 times as long as a fast one, and the threshold is 3 times. So noise would
# have to triple a median to give a false alarm, and shrink one sixfold to hide a slow-down.
FAST_MS, SLOW_MS = 0.02, 0.4
MANIFEST = {"fusers": "eager", "threshold": "200%", "benchmarks": [{"model": "bench/nets.py:net"}]}
LIBRARY = """
import time

def work(x):
    end = time.perf_counter() + {ms} / 1000
    while time.perf_counter() < end:
        pass
    return x
"""
FAST, SLOW = LIBRARY.format(ms=FAST_MS), LIBRARY.format(ms=SLOW_MS)
MODEL = "import torch\nimport mylib\n\ndef net():\n    return mylib.work, torch.ones(1)\n"


class Repository(Project):
    """A project that is a git repository."""

    def __init__(self, path, warm_processes=None):
        super().__init__(path, warm_processes, models=False)
        # Tests check that benchcell writes nothing into the repository, bytecode included.
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.git("init", "-q", "-b", "main")

    def git(self, *words, **options):
        command = ["git", *map(str, words)]
        done = subprocess.run(
            command, cwd=self.path, env=self.env, capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def commit(self, source=None, library="src/mylib/__init__.py", **files):
        """Commits everything, after writing the library's source and any other files."""
        if source is not None:
            self.write(library, source)
        for name, content in files.items():
            self.write(name, content)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "A change")
        return self.git("rev-parse", "HEAD")

    def add_benchmark(self, **settings):
        """Writes bench.json and a model that calls the library. It commits neither."""
        self.write("bench/nets.py", MODEL)
        self.write("bench.json", {**MANIFEST, "pythonpath": "src", **settings})

    def benchcell(self, command, *flags, standalone=False):
        """Runs compare or bisect on bench.json."""
        out = self.new_out()
        caller = self.standalone if standalone else self
        return caller.call(command, "bench.json", "--out", out, *flags, out=out)

    def snapshot(self):
        """Returns the contents of every file, including those in .git."""
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}
