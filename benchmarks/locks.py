"""Bisects lock files in which one real regression hides among other upgrades. It needs PyPI."""

from __future__ import annotations

import json
import sys
from importlib.metadata import version
from pathlib import Path

from harness import BENCHCELL, HERE, Row, timed

_OTHERS = """
    numpy 2.0.2 2.2.6, typing-extensions 4.12.2 4.14.0, packaging 24.1 25.0, filelock 3.16.1 3.18.0,
    networkx 3.3 3.4.2, jinja2 3.1.4 3.1.6, markupsafe 2.1.5 3.0.2, fsspec 2024.9.0 2025.3.0,
    requests 2.31.0 2.32.4, urllib3 2.2.3 2.5.0, idna 3.7 3.10, certifi 2024.8.30 2025.6.15,
    charset-normalizer 3.3.2 3.4.2, click 8.1.7 8.2.1, rich 13.7.1 14.0.0, pygments 2.18.0 2.19.2,
    attrs 24.2.0 25.3.0, six 1.16.0 1.17.0, pytz 2024.2 2025.2, tqdm 4.66.5 4.67.1,
    pyyaml 6.0.1 6.0.2, regex 2024.9.11 2024.11.6
"""
# Each factory in workloads.py, with the upgrade that slows it and the release to blame.
_CASES = {
    "blur": ("kornia 0.8.2 0.8.3", "kornia==0.8.3"),
    "llama": ("transformers 4.37.2 4.38.2", "transformers==4.38.0"),
}


def _lock(folder: Path, pins: list[str]) -> None:
    """Has uv write uv.lock and requirements.txt."""
    folder.mkdir()
    python, pins = sys.version_info, [*pins, f"torch=={version('torch').partition('+')[0]}"]
    (folder / "pyproject.toml").write_text(
        f'[project]\nname = "app"\nversion = "1"\ndependencies = {json.dumps(pins)}\n'
        f'requires-python = "=={python.major}.{python.minor}.*"\n'
    )
    words = ["export", "--python", sys.executable, "--no-emit-project", "-o", "requirements.txt"]
    timed([sys.executable, "-m", "uv", *words], cwd=folder)


def locks(folder: Path) -> list[Row]:
    rows = []
    for factory, (upgrade, culprit) in _CASES.items():
        upgrades = [text.split() for text in [upgrade, *_OTHERS.split(",")]]
        good, bad = folder / f"{factory}-good", folder / f"{factory}-bad"
        _lock(good, [f"{name}=={old}" for name, old, _ in upgrades])
        _lock(bad, [f"{name}=={new}" for name, _, new in upgrades])
        for file in ("uv.lock", "requirements.txt"):
            out, model = folder / f"{factory}-{file}", f"{HERE / 'workloads.py'}:{factory}"
            ends = ["--good-lock", good / file, "--bad-lock", bad / file]
            seconds = timed([*BENCHCELL, "bisect", model, "--fusers=eager", *ends, "--out", out])
            saved = json.loads((out / "bisect.json").read_text())
            found = f"{', '.join(saved['culprits'])}, in {len(saved['steps'])} comparisons"
            is_met = saved["culprits"] == [culprit] and seconds < 300
            rows.append(
                Row(f"{upgrade}, from {file}", f"{found} and {seconds:.0f} s", "5m", is_met)
            )
    return rows
