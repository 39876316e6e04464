"""Builds git repositories of a small torch library, in which a commit can add known work."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path

STEPS = 50  # so 55 is 10% more work
CELLS = [("chain", 256), ("chain", 4096), ("chain", 32768), ("mlp", 32), ("mlp", 64), ("mlp", 128)]

_LIBRARY = """
import torch

STEPS = {steps}

def build(kind, size):
    layer = torch.nn.Linear(size, size) if kind == "mlp" else None
    x = torch.randn(16, size) if layer else torch.randn(size)

    def forward(x):
        for _ in range(STEPS):
            y = torch.relu(layer(x) if layer else x * 1.5 + 0.5)
        return y

    return forward, x
"""
_MODEL = "import tinylib\n\ndef net(kind, size):\n    return tinylib.build(kind, size)\n"


class History:
    """A repository with the library, a model that uses it, and a manifest."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._count = 0
        root.mkdir()
        self.git("init", "-q", "-b", "main")
        (root / "nets.py").write_text(_MODEL)
        shapes = [{"kind": kind, "size": size} for kind, size in CELLS]
        manifest = {"fusers": "eager", "benchmarks": {"model": "nets.py:net", "shapes": shapes}}
        (root / "bench.json").write_text(json.dumps(manifest))

    def git(self, *words: str, **variables: str) -> str:
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        command, env = ["git", *identity, *words], os.environ | variables
        return subprocess.check_output(command, cwd=self.root, env=env, text=True).strip()

    def commit(self, steps: int | None) -> str:
        """Commits a library that does this many steps, and returns the commit's hash.

        With None, the library cannot be imported. The README always changes, so no commit is empty.
        """
        self._count += 1
        (self.root / "README").write_text(f"Commit {self._count}\n")
        library = "import a_missing_module\n" if steps is None else _LIBRARY.format(steps=steps)
        (self.root / "tinylib.py").write_text(library)
        self.git("add", "README", "tinylib.py", "nets.py", "bench.json")
        self.git("commit", "-q", "-m", f"Commit {self._count}")
        return self.git("rev-parse", "HEAD")
