"""Releases as sides, with the real installer and real children, and no git repository."""

import pytest
from wheels import Wheels

import benchcell

MODEL = """
    import torch
    import tinylib

    def net():
        return tinylib.work, (torch.ones(4),)
"""
CELL = "net/-/eager"


def release(sleep_s=0):
    body = f"time.sleep({sleep_s})" if sleep_s else "pass"
    return f"import time, tiny_helper\ndef work(x):\n    {body}\n    return x + 1\n"


@pytest.fixture
def wheels(project, tmp_path, monkeypatch):
    index = Wheels(tmp_path)
    index.use(monkeypatch)
    index.add("tiny-helper", "3.0")
    index.add("tinylib", "1.0", release(), ["tiny-helper"])
    index.add("tinylib", "1.1", "raise ImportError('a bad release')")
    index.add("tinylib", "1.2", release(), ["tiny-helper"])
    index.add("tinylib", "2.0", release(0.002), ["tiny-helper"])
    project.write("uses.py", MODEL)
    return index


def test_a_variant_imports_its_release_and_not_the_sources_beside_the_model(project, wheels):
    project.write("tinylib/__init__.py", "def work(x): return x + 1")
    released = {"name": "released", "use": "eager", "with": "TinyLib==1.0"}
    manifest = {"fusers": ["eager", released], "benchmarks": [{"model": "uses.py:net"}]}
    result = project.run({**manifest, "check": False})
    assert result.code == 0, result.stderr
    assert result[CELL]["evidence"]["packages"] == {"tinylib": str(project.path / "tinylib")}
    versions = {"tiny-helper": "3.0", "tinylib": "1.0"}
    assert result["net/-/released"]["evidence"]["packages"] == versions


@pytest.mark.slow
def test_bisect_names_the_release_and_compare_reuses_the_work_dir(project, wheels, tmp_path):
    common = {"fusers": "eager", "threshold": "200%", "work_dir": tmp_path / "work"}
    with project.entered():
        found = benchcell.bisect("uses.py:net", package="tinylib", good="1.0", bad="2.0", **common)
        for wheel in wheels.index.glob("*/*.whl"):
            wheel.unlink()
        (line,) = benchcell.compare(
            "uses.py:net", base_with="tinylib==1.2", head_with="tinylib==2.0", **common
        )
    assert found.culprits == ("2.0",)
    assert "a bad release" in next(s for s in found.steps if s.head == "1.1").readings[CELL].reason
    assert line.verdict == "slower"
    imported = [side.evidence["packages"]["tinylib"] for side in (line.base, line.head)]
    assert imported == ["1.2", "2.0"]
