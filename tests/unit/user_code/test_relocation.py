"""The base side of a comparison imports its own code, even when a path leads to the working tree.

Each test uses a new interpreter without torch, because relocation changes how Python imports.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import benchcell_child

SCRIPT = """
import site, sys
from benchcell_child.contract.workload import Tree
from benchcell_child.user_code.relocation import Relocation

site.addsitedir("{folder}/site-packages")
if {relocate}:
    base = Tree("{folder}/checkouts/base", "{folder}/working", ["{folder}/checkouts"])
    Relocation(base).install()
{model_code}
import mylib
print(mylib.SIDE)
"""
# This is how setuptools makes an editable install of a project whose layout is not standard.
FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "mylib":
            return importlib.util.spec_from_file_location(name, "{source}/mylib/__init__.py")
sys.meta_path.append(Finder)
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture(params=["PYTHONPATH", "pth file", "import finder", "sys.path", "working directory"])
def import_library(request, tmp_path):
    """Returns a function that imports the library, with one route leading to the working tree."""
    source = tmp_path / "working/src"
    write(source / "mylib/__init__.py", "SIDE = 'working tree'")
    write(tmp_path / "checkouts/base/src/mylib/__init__.py", "SIDE = 'base'")
    paths, model_code, folder = [Path(benchcell_child.__file__).parents[1]], "", tmp_path
    if request.param == "PYTHONPATH":
        paths.append(source)
    elif request.param == "pth file":
        write(tmp_path / "site-packages/editable.pth", str(source))
    elif request.param == "import finder":
        write(tmp_path / "site-packages/editable.pth", "import finder")
        write(tmp_path / "site-packages/finder.py", FINDER.format(source=source))
    elif request.param == "sys.path":
        model_code = f"sys.path.insert(0, '{source}')"
    else:
        folder = source

    def import_library(relocate=True):
        script = SCRIPT.format(folder=tmp_path, relocate=relocate, model_code=model_code)
        env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths))}
        command = [sys.executable, "-S", "-c", script]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)

    return import_library


def test_the_base_side_imports_its_own_copy(import_library):
    assert import_library(relocate=False).stdout == "working tree\n"
    assert import_library().stdout == "base\n"


def test_a_module_that_the_base_lacks_is_not_taken_from_the_working_tree(import_library, tmp_path):
    shutil.rmtree(tmp_path / "checkouts/base/src/mylib")
    assert "No module named 'mylib'" in import_library().stderr
