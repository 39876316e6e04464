"""Measures `benchcell fastest` against hand-made ONNX files, and against an exhaustive run."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from harness import BENCHCELL, HERE, Row, import_torch_s, read_lines, write_manifest

from benchcell.search.ways import choices
from benchcell.search.ways.table import WAYS
from benchcell_child.contract.catalogue import FUSERS
from benchcell_child.contract.workload import Workload


def _command(folder: Path, name: str, manifest: dict[str, Any], *flags: str) -> tuple[Path, float]:
    """Runs a command, in which some ways may fail. Returns its folder and its wall time."""
    path, out = write_manifest(folder, manifest)
    start = time.perf_counter()
    done = subprocess.run([*BENCHCELL, name, path, "--out", out, *flags], stdout=sys.stderr)
    if done.returncode not in (0, 1):
        raise RuntimeError(f"benchcell {name} exited {done.returncode}")
    return out, time.perf_counter() - start


class _Case:
    """A search on a factory of served.py, which has saved its winner."""

    def __init__(self, folder: Path, factory: str, shape: dict[str, int], **bounds: float) -> None:
        self._folder, self._factory, self._shape, self._bounds = folder, factory, shape, bounds
        self._title = " ".join([factory, *(f"{key}={value}" for key, value in shape.items())])
        model = f"{HERE / 'served.py'}:{factory}"
        self._manifest = {"benchmarks": [{"model": model, "shapes": shape}], "timeout": "15m"}
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in bounds.items()]
        flags.append(f"--output={folder / 'winner'}")
        out, self._search_s = _command(folder, "fastest", self._manifest, *flags)
        (answer,) = json.loads((out / "fastest.json").read_text())
        records = read_lines(out / "results.jsonl")
        self._winner = next(one for one in records if one["fuser"] == answer["fuser"])

    def _row(self, measure: str, result: str, target: str = "", met: bool | None = None) -> Row:
        return Row(f"{self._title}: {measure}", result, target, met)

    def against_a_script(self) -> list[Row]:
        words = [self._folder / "winner", self._factory, json.dumps(self._shape)]
        printed = subprocess.check_output([sys.executable, HERE / "by_hand.py", *words], text=True)
        figures = json.loads(printed.splitlines()[-1])
        loaded, promised = figures["winner"]["speedup"], self._winner["speedup"] or 1.0
        best = max(figures.keys() - {"winner"}, key=lambda name: figures[name]["speedup"])
        share, error = loaded / figures[best]["speedup"], loaded / promised - 1
        start = self._winner["startup_s"] / import_torch_s()
        cosines = f"{figures['winner']['cosine']:.4f}; {best} has {figures[best]['cosine']:.4f}"
        return [
            self._row("the winner", f"{self._winner['fuser']}, after {self._search_s:.0f} s"),
            self._row(
                "over the best hand-made way", f"{share:.2f} ({best})", "0.97", share >= 0.97
            ),
            self._row(
                "on new samples, against the speed-up promised",
                f"{error:+.1%} ({loaded:.2f}x against {promised:.2f}x)",
                "5%",
                abs(error) <= 0.05,
            ),
            self._row("its lowest cosine on them", cosines),
            self._row("`load()` and a call, over `import torch`", f"{start:.2f}", "1", start < 1),
        ]

    def against_every_way(self) -> list[Row]:
        """Runs in full each way that could have won."""
        ways = [
            way.manifest_entry
            for way in WAYS
            if choices.applies(way, Workload("")) and FUSERS[way.variant["use"]].module != "dynamo"
            if self._bounds or not way.reduces_precision
        ]
        manifest = {**self._manifest, **self._bounds, "fusers": ways}
        out, run_s = _command(self._folder, "run", manifest)
        records = (one for one in read_lines(out / "results.jsonl") if one["speedup"])
        speedups = {"eager": 1.0} | {one["fuser"]: one["speedup"] for one in records}
        best = max(speedups, key=speedups.__getitem__)
        gap = 1 - speedups.get(self._winner["fuser"], 0.0) / speedups[best]
        share = self._search_s / run_s
        return [
            self._row("behind an exhaustive run's best", f"{gap:.1%} ({best})", "3%", gap <= 0.03),
            self._row(
                "time, over that run's", f"{share:.0%} of {run_s:.0f} s", "50%", share <= 0.5
            ),
        ]


def fastest_minilm(folder: Path) -> list[Row]:
    case = _Case(folder, "minilm", {"batch": 8}, min_cosine=0.98)
    return case.against_a_script() + case.against_every_way()


def fastest_single(folder: Path) -> list[Row]:
    return _Case(folder, "minilm", {"batch": 1}, min_cosine=0.98).against_a_script()


def fastest_classifier(folder: Path) -> list[Row]:
    return _Case(folder, "classifier", {"batch": 8}, max_score_drop=0.02).against_a_script()


def fastest_resnet(folder: Path) -> list[Row]:
    case = _Case(folder, "resnet", {})
    return case.against_a_script() + case.against_every_way()
