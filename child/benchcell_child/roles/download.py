"""The role of the untimed child that finds or downloads a model's config and weights."""

from __future__ import annotations

import inspect
import socket

import torch

from ..cell.build import full_shape
from ..contract.downloads import FindModel, ModelFound
from ..contract.modes import EVAL
from ..contract.workload import Workload
from ..models import hf, vision
from ..models.downloads import NotLoaded
from ..models.factory import BuildContext, FactoryResult
from ..models.hf_texts import load_tokenizer
from ..state import nested

_STALLED_S = 60.0  # torch.hub would wait for ever


def find_model(workload: Workload, job: FindModel) -> ModelFound:
    """Loads the model as a cell would, which leaves its files in the library's own cache."""
    socket.setdefaulttimeout(_STALLED_S)
    family = hf if workload.model.startswith("hf:") else vision
    context = BuildContext(
        EVAL, torch.device("cpu"), None, workload.files, job.download, texts=workload.texts
    )
    try:
        if not workload.wants_real_weights:
            _, source = hf.load_config(name := workload.model.removeprefix("hf:"), job.download)
            if workload.texts:
                load_tokenizer(name, source, job.download)
            return ModelFound()
        built = family.build(workload.model, context, **full_shape(workload))
    except NotLoaded as error:
        return ModelFound(str(error), error.what == "weights", error.download_may_help)
    absent = built.evidence.get("not_in_checkpoint")
    if absent and _depends_on(built, absent):
        return ModelFound(f"its checkpoint lacks weights that it uses, among {_listed(absent)}")
    return ModelFound()


def _depends_on(built: FactoryResult, names: list[str]) -> bool:
    """Whether any output is computed from one of these parameters."""
    if inspect.ismethod(built.model):  # a generation has no gradients to show it
        return True
    for name, parameter in built.model.named_parameters():
        parameter.requires_grad_(name in names)
    computed = built.compute_inputs() if built.compute_inputs else {}
    outputs = built.model(**built.inputs, **computed)
    return any(tensor.requires_grad for tensor in nested.tensors(outputs).values())


def _listed(names: list[str]) -> str:
    return ", ".join(names[:2]) + (f" and {len(names) - 2} more" if names[2:] else "")
