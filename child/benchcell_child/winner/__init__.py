"""Loads a saved model. It needs neither benchcell nor the code that built the model.

`fastest --output FOLDER` copies this package, so its files import only each other.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .calls import GraphCall, PythonCall
from .requirements import require_machine
from .runtimes import open_runtime

_FOLDER = Path(__file__).parent
DESCRIPTION_FILE = "model.json"


def load(threads: int | None = None) -> Callable[..., Any]:
    """Returns a callable with the model's own arguments, and by default the measured threads.

    It returns NumPy arrays if it is given only those, and otherwise torch tensors. It raises
    ValueError for inputs that it cannot serve. `load` raises RuntimeError if this machine lacks a
    library or a CPU feature that model.json lists.
    """
    described = json.loads((_FOLDER / DESCRIPTION_FILE).read_text(encoding="utf-8"))
    threads = described["threads"] if threads is None else threads
    if type(threads) is not int or threads < 1:
        raise ValueError(f"threads must be a whole number from 1, not {threads!r}")
    require_machine(described["requires"])
    run = open_runtime(_FOLDER, described, threads)
    return (PythonCall if described["runtime"] == "python" else GraphCall)(run, described)
