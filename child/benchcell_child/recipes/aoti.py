"""Runs a model through torch.export and AOTInductor."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..compilers import inductor_internals
from ..contract.recipe_options import Options
from ..winner.runtimes import AOTI_FILE
from .exporting import export_folder, exported_program, made_once
from .graph import Graph
from .serving import Applied


def apply(model: Any, samples: Sequence[Any], options: Options) -> Applied:
    """Exports and compiles the model, unless `options.folder` already holds it."""
    graph, settings, programs = Graph(model, samples, options), options.options or {}, []

    def make(draft: Path) -> None:
        programs.append(exported_program(graph))
        inductor_internals.compile_ahead_of_time(programs[0], settings, draft / AOTI_FILE)

    with export_folder(options) as folder:
        name = f"aoti-{zlib.crc32(json.dumps(settings, sort_keys=True).encode())}"
        file = made_once(folder / name, graph, make) / AOTI_FILE
        call = inductor_internals.load_compiled(file)
    return Applied(call, next(iter(programs), None), graph.wrap, graph=graph, file=file)
