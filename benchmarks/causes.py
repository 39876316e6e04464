"""Measures how often `compare --profile` names a planted line, on a busy machine."""

from __future__ import annotations

import ast
import json
import subprocess
from pathlib import Path
from statistics import median
from typing import Any

from harness import BENCHCELL, HERE, Row, read_lines
from neighbours import neighbours

_PYTHON = (
    "formats_a_tensor",
    "python_loop",
    "copies_a_config",
    "matches_names",
    "converts_to_a_list",
    "sleeps",
)
_OPERATORS = (
    "adds_where",
    "adds_an_operator_to_a_line",
    "moves_a_convolution",
    "widens_a_mask",
    "computes_in_double",
    "sorts",
    "many_small_operators",
    "trains",
)
_UNCHANGED = ("unchanged_mlp", "unchanged_convolution", "unchanged_python")


def _version(*left_out: str) -> str:
    lines = (HERE / "planted/slowed_models.py").read_text().splitlines(keepends=True)
    return "".join(line for line in lines if not line.rstrip().endswith(left_out))


def make_repository(root: Path) -> dict[str, str]:
    """Commits the older version, and leaves the newer one. Returns each model's planted line."""
    root.mkdir()
    benchmarks = [
        {"model": f"models.py:{name}", "modes": "train" if name == "trains" else "eval"}
        for name in (*_PYTHON, *_OPERATORS, *_UNCHANGED)
    ]
    (root / "bench.json").write_text(json.dumps({"fusers": "eager", "benchmarks": benchmarks}))
    (root / "models.py").write_text(_version("# planted", "# moved"))
    identity = ["-c", "user.name=selfbench", "-c", "user.email=selfbench@example.com"]
    for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Add the models"]):
        subprocess.run(["git", *words], cwd=root, check=True)
    source = _version("# replaced")
    (root / "models.py").write_text(source)
    lines = enumerate(source.splitlines(), 1)
    planted = [number for number, line in lines if line.endswith("# planted")]
    ends = {node.name: node.end_lineno for node in ast.parse(source).body if hasattr(node, "name")}
    return {
        name: f"models.py:{max(number for number in planted if number <= ends[name])}"
        for name in (*_PYTHON, *_OPERATORS)
    }


def _compare(root: Path, out: Path) -> dict[str, dict[str, Any]]:
    words = ["compare", "bench.json", "--base", "HEAD", "--profile", "--out", str(out)]
    done = subprocess.run([*BENCHCELL, *words], cwd=root, capture_output=True, text=True)
    if done.returncode != 1:
        raise RuntimeError(done.stdout + done.stderr)
    return {line["head"]["benchmark"]: line for line in read_lines(out / "comparison.jsonl")}


def causes(folder: Path) -> list[Row]:
    """Profiles 14 planted slow-downs, and three models that did not change."""
    truth = make_repository(folder / "repo")
    with neighbours():
        lines = _compare(folder / "repo", folder / "results")
    slowed = [(name, lines[name]) for name in truth]
    firsts = [(name, line["causes"][0]) for name, line in slowed if line["causes"]]
    right = [(name, cause) for name, cause in firsts if cause["location"] == truth[name]]
    right_kind = sum((cause["kind"] == "python") == (name in _PYTHON) for name, cause in right)
    listed = [(name, cause) for name, line in lines.items() for cause in line["causes"]]
    innocent = sum(cause["location"] != truth.get(name) for name, cause in listed)
    ratios = sorted(line["time_ratio"] for _, line in slowed)
    shares = sorted(line["explained_share"] or 0 for _, line in slowed)
    return [
        Row("Planted slow-downs", f"{len(truth)}, from {ratios[0]:.2f}x to {ratios[-1]:.2f}x"),
        Row(
            "The planted line comes first",
            f"{len(right)} of {len(slowed)}",
            "90%",
            len(right) >= 0.9 * len(slowed),
        ),
        Row("Of those, told apart as Python or an operator", f"{right_kind} of {len(right)}"),
        Row("Causes in unchanged code", f"{innocent} of {len(listed)}", "0", innocent == 0),
        Row(
            "Share of the gap explained",
            f"median {median(shares):.0%}, from {shares[0]:.0%} to {shares[-1]:.0%}",
        ),
    ]
