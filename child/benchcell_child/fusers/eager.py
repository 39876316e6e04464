"""Runs a model as it is, without a compiler."""

from __future__ import annotations

import pickletools
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

import torch

from ..cell.step import Step
from ..compilers import dynamo_internals, torchscript_internals
from ..extras import require
from ..import_log import sources
from ..recipes.serving import Applied
from ..winner.runtimes import TORCH_FILE
from . import BaseAdapter, Proof, torch_compile_evidence

_OWN_PACKAGE = __name__.partition(".")[0]  # which has the built-in models


class Adapter(BaseAdapter):
    """The fuser `eager`. Its proof says whether the model brought compiled code of its own."""

    compiles = False

    def save(self, applied: Applied, folder: Path) -> dict[str, Any]:
        """Pickles the model. The user's own classes and functions go into the file whole."""
        pickler, file = require("cloudpickle", "cloudpickle"), folder / TORCH_FILE
        for name, module in list(sys.modules.items()):
            path = getattr(module, "__dict__", {}).get("__file__") or ""
            is_own = sources.is_users(path) or name.startswith(_OWN_PACKAGE)
            if is_own and path.endswith(".py") and sys.modules.get(module.__name__) is module:
                pickler.register_pickle_by_value(module)
        torch.save(applied.call, file, pickle_module=pickler)
        with zipfile.ZipFile(file) as archive:
            data = archive.read(next(x for x in archive.namelist() if x.endswith("/data.pkl")))
        used = (str(text) for code, text, _ in pickletools.genops(data) if code.name == "GLOBAL")
        return {"runtime": "python", "libraries": {re.split(r"[. ]", text)[0] for text in used}}

    def proof(self, step: Step) -> Proof:
        if dynamo_internals.graphs():
            evidence = {"executor": "eager", **torch_compile_evidence()}
            return Proof(evidence, not_eager="the model calls torch.compile itself")
        not_eager = None  # finding it out takes a call, which a test may not be ready for
        if not self.workload.test and torchscript_internals.is_called_by(step.forward):
            not_eager = "the model calls TorchScript code"
        return Proof({"executor": "eager"}, not_eager=not_eager)
