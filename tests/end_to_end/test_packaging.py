"""The wheel, and interpreters in which benchcell is not installed."""

import importlib.util
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

from project import ROOT


def environment(folder, with_libraries):
    """Makes a virtual environment. It may link to our libraries, but never to our benchcell."""
    venv.create(folder)
    if with_libraries:
        (site,) = folder.glob("lib/python*/site-packages")
        for entry in Path(importlib.util.find_spec("torch").origin).parents[1].iterdir():
            if "benchcell" not in entry.name:
                (site / entry.name).symlink_to(entry)
    return folder / "bin/python"


def test_the_wheel_is_complete_and_runs_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "bench-results"))
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    modules = {
        str(path.relative_to(ROOT / top))
        for top in ("driver", "child")
        for path in (ROOT / top).rglob("*.py")
    }
    assert modules <= set(zipfile.ZipFile(wheel).namelist())
    assert "benchcell/reports/page/page.html" in zipfile.ZipFile(wheel).namelist()
    python = environment(tmp_path / "env", with_libraries=True)
    shutil.rmtree(source)
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "--no-deps", "--no-index", wheel], check=True
    )
    command = [python.with_name("benchcell"), "run", "-k", "mlp/batch=8.*/jit", "--quick"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "2 cells: 2 ok" in done.stdout) == (0, True), done.stderr


def test_other_interpreters_need_torch_but_not_benchcell(project, tmp_path):
    other, bare = (environment(tmp_path / name, name == "other") for name in ("other", "bare"))
    project.write(
        "where.py",
        """
        import importlib.util, sys, torch

        def net():
            print(sys.executable, importlib.util.find_spec("benchcell"))
            return abs, torch.ones(1)
        """,
    )
    fusers = ["eager", {"name": "bare", "use": "eager", "python": str(bare)}]
    manifest = {"fusers": fusers, "benchmarks": {"model": "where.py:net"}}
    result = project.standalone.run(manifest, "--python", other)
    assert result["net/-/eager"]["status"] == "ok"
    assert f"{other} None" in result.log("net/-/eager")
    assert f"{bare} has no torch" in result["net/-/bare"]["reason"]
