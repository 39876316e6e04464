"""Writes some recorded operations as a script, beside the values that they had in the model."""

from __future__ import annotations

import copy
import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ..compilers import graph_capture
from ..contract.subgraphs import SCRIPT, TENSORS, Finding, Operation, WriteScript
from . import script
from .recorder import file_of

_NAMES = {"torch": torch, "device": torch.device, "inf": math.inf, "nan": math.nan}
_SCRIPT = '''\
"""Shows that torch.compile {claim}. It reads {tensors}, beside this file.

It exits with 1 while the fault is there, with 0 once it is gone, and with 125 if it cannot
tell, so `git bisect run python {script}` works.
"""

from __future__ import annotations

import os
import sys
from math import inf, nan
from pathlib import Path

{variables}try:
    import torch
    from torch import device
{setup}except Exception as error:
    print(f"cannot tell: {{error!r}}")
    sys.exit(125)


{function}


def factory():
    return subgraph, torch.load(Path(__file__).with_name("{tensors}"), weights_only=True)


# The rest is the same for every fault.

{body}

CASE = Case(
    factory,
{fields})

if __name__ == "__main__":
    sys.exit(main(CASE))
'''
_CLAIMS = {
    Finding.SLOWER: "is slower than eager",
    Finding.WRONG: "gives another result than eager",
    Finding.ERROR: "fails where eager works",
}


@dataclass(frozen=True)
class Recording:
    """What a script needs from the child that ran the model."""

    operations: list[Operation]
    results: set[str]
    keywords: dict[str, Any]  # of torch.compile
    settings: list[str]  # the code of those that the model's code changed
    model_code: list[str]  # imports the model and builds it


def write_script(job: WriteScript, recording: Recording, threads: int) -> tuple[str, bool]:
    """Returns the subgraph's source, and whether it has a backward pass."""
    chosen = [recording.operations[position] for position in job.positions]
    defined = [name for operation in chosen for name in operation.defines]
    inputs = _inputs(Path(job.recording), recording.operations, job.positions, set(defined))
    torch.save(tuple(inputs.values()), Path(job.folder, TENSORS))
    has_backward = any(tensor.requires_grad for tensor in inputs.values())
    outputs = _outputs(recording, job.positions, defined)
    function = _function(chosen, inputs, outputs)
    setup = graph_capture.code_for_settings(recording.settings, job.finding is Finding.WRONG)
    setup += recording.model_code if job.imports_model else []
    fields = {
        "finding": job.finding.value,
        "keywords": recording.keywords,
        "threads": threads,
        "outputs": outputs,
        "kind": job.kind,
        **({"slower_from": round(job.slower_from, 3)} if job.finding is Finding.SLOWER else {}),
        **({"keeps_memory": True} if job.is_steady else {}),
        **({"tolerance": job.tolerance} if job.tolerance else {}),
    }
    text = _SCRIPT.format(
        claim=_CLAIMS[job.finding],
        tensors=TENSORS,
        script=SCRIPT,
        variables="".join(f"os.environ.setdefault{one!r}\n" for one in job.variables.items()),
        setup="".join(f"    {line}\n" for line in setup),
        function=function,
        body=inspect.getsource(script).partition("import annotations\n\n")[2],
        fields="".join(f"    {name}={value!r},\n" for name, value in fields.items()),
    )
    Path(job.folder, SCRIPT).write_text(text, encoding="utf-8")
    return function, has_backward


def _function(chosen: Sequence[Operation], inputs: dict[str, Any], outputs: Sequence[str]) -> str:
    lines = [f"def subgraph({', '.join(inputs)}):"]
    for name, x in inputs.items():
        is_plain = x.layout != torch.strided or x.is_contiguous()
        strides = "" if is_plain else f", strides {x.stride()}"
        lines.append(f"    # {name}: {x.dtype} {[*x.shape]}{strides}")
    lines += [f"    {operation.code}" for operation in chosen]
    return "\n".join([*lines, f"    return [{', '.join(outputs)}]"])


def _outputs(recording: Recording, positions: Sequence[int], defined: Sequence[str]) -> list[str]:
    """Returns the names that the rest of the model needs, but for uninitialised tensors."""
    needed, inside = set(recording.results), set(positions)
    for position, operation in enumerate(recording.operations):
        needed.update(() if position in inside else operation.reads)
    return [name for name in defined if name in needed and "empty" not in name]


def _inputs(
    folder: Path, operations: Sequence[Operation], positions: Sequence[int], defined: set[str]
) -> dict[str, torch.Tensor]:
    """Runs the recording again, and copies each input just before the subgraph first reads it."""
    inside, operations = set(positions), operations[: max(positions) + 1]
    last_read = {name: position for position, one in enumerate(operations) for name in one.reads}
    values, inputs = dict(_NAMES), {}
    torch.manual_seed(0)
    for position, operation in enumerate(operations):
        for name in operation.reads:
            if name not in values:
                loaded = torch.load(file_of(folder, name), weights_only=False)
                values[name] = loaded.clone() if loaded.requires_grad else loaded
            if position in inside and name not in defined and name not in inputs:
                tensor: Any = values[name]
                inputs[name] = copy.deepcopy(tensor.detach()).requires_grad_(tensor.requires_grad)
        if not operation.is_custom:
            exec(operation.code, values)
        for name in (*operation.reads, *operation.defines):
            if last_read.get(name, position) == position:
                values.pop(name, None)
    return inputs
