"""Each compiler's private names appear only in its own file under compilers/."""

import re
from pathlib import Path

import pytest

import benchcell_child

CHILD = Path(benchcell_child.__file__).parent
OWNERS = {
    "_dynamo": "compilers/dynamo_internals.py",
    "_functorch": "compilers/dynamo_internals.py",
    "_logging": "compilers/dynamo_internals.py",
    "fx.experimental": "compilers/dynamo_internals.py",
    "_inductor": "compilers/inductor_internals.py",
    "_C": "compilers/torchscript_internals.py",
}
ALSO_ALLOWED = {
    "_C": {
        "compilers/cuda_internals.py",
        "compilers/dynamo_frames.py",
        "compilers/determinism.py",
        "winner/runtimes.py",
    },
    "_dynamo": {"compilers/dynamo_frames.py", "compilers/graph_capture.py"},
    "_functorch": {
        "compilers/dynamo_frames.py",
        "compilers/graph_capture.py",
        "compilers/inductor_internals.py",
    },
    "_inductor": {
        "compilers/graph_capture.py",
        "compilers/inductor_setup.py",
        "compilers/remedies.py",
        "winner/runtimes.py",  # a saved package imports nothing of benchcell's
    },
}


@pytest.mark.parametrize(("module", "owner"), OWNERS.items())
def test_only_the_owning_file_names_a_private_module(module, owner):
    # The bare name also catches `from torch import _dynamo` and `getattr(torch, "_dynamo")`.
    mention = re.compile(rf"\b{re.escape(module)}\b")
    files = {
        path.relative_to(CHILD).as_posix()
        for path in CHILD.rglob("*.py")
        if mention.search(path.read_text())
    }
    assert files - ALSO_ALLOWED.get(module, set()) == {owner}
