"""Loads a saved package in a new interpreter, and compares what it returns with eager's outputs.

It is given the samples, and then inputs of sizes that the search never saw. If it gets one of those
wrong, its description is changed so that it refuses them.
"""

from __future__ import annotations

import contextlib
import json
import math
import os
import pickle
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .. import winner
from ..cell.model import BuiltModel
from ..cell.unfinished import finished_call
from ..check.padding import find_paddings, hide_padded
from ..check.results import Kind, Results
from ..check.snr import outputs_snr_db
from ..contract.packages import PackageTried, TryPackage
from ..contract.paths import is_installed
from ..failures import BadModel
from ..recipes.graph import flat_inputs
from ..recipes.serving import arguments_of
from ..state import nested

_ENOUGH_DB = 80.0  # more than this differs from one process to the next
# How far below its checked signal-to-noise ratio a package may be: on the samples, and on others.
_MARGIN_DB, _UNSEEN_MARGIN_DB = 6.0, 12.0
_LONGEST_DOUBLED = 1024


class _Unseen(NamedTuple):
    """Inputs of which one dynamic size has another value than in any sample."""

    inputs: Any
    name: str  # as a graph's conditions write that size
    size: int
    seen: tuple[int, int]  # the smallest and the largest among the samples


def try_package(built: BuiltModel, job: TryPackage) -> PackageTried:
    """Raises BadModel if the package fails, or is wrong within the samples' range."""
    description = Path(job.folder, winner.DESCRIPTION_FILE)
    described = json.loads(description.read_text("utf-8"))
    unseen = list(_unseen_inputs(built, described.get("inputs", ())))
    floor_db = min(job.snr_db, _ENOUGH_DB)
    with _outputs_of(job.folder, built.samples, [one.inputs for one in unseen]) as results:
        for number, sample in enumerate(built.samples):
            got = pickle.load(results)
            if problem := _problem(built, sample, got, floor_db - _MARGIN_DB, job.is_exact):
                raise BadModel(
                    f"on samples[{number}] {problem}; the model must be the same in every process, "
                    "and needs a `reset` if it keeps state between calls"
                )
        startup_s, memory_bytes = pickle.load(results)
        for one in unseen:
            got = pickle.load(results)
            if isinstance(got, ValueError):
                continue
            try:
                problem = _problem(built, one.inputs, got, floor_db - _UNSEEN_MARGIN_DB, False)
            except Exception:  # eager refuses these inputs
                continue
            if problem and one.seen[0] < one.size < one.seen[1]:
                raise BadModel(f"for a size of {one.size}, which no sample has, {problem}")
            if problem:
                least, most = 2 if one.size == 1 else one.seen[0], one.seen[1]
                bound = f"{one.name} <= {most}" if one.size > most else f"{one.name} >= {least}"
                described["conditions"].append(bound)
    description.write_text(json.dumps(described, indent=1), "utf-8")
    return PackageTried(startup_s, memory_bytes)


@contextlib.contextmanager
def _outputs_of(folder: str, samples: Sequence[Any], unseen: Sequence[Any]) -> Iterator[Any]:
    """Gives the file that the new process has written. It can import only installed packages."""
    scratch = Path(tempfile.mkdtemp())
    with (scratch / "calls").open("wb") as file:
        for calls in (samples, unseen):
            pickle.dump(len(calls), file)
            for inputs in calls:
                pickle.dump(_as_arrays(arguments_of(inputs)), file)
    paths = filter(is_installed, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    script = Path(__file__).with_name("new_process.py")
    done = subprocess.run(
        [sys.executable, "-B", script, folder, scratch / "calls", scratch / "results"],
        cwd=scratch,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
        stderr=subprocess.PIPE,
        errors="replace",
    )
    sys.stderr.write(done.stderr)
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2][:400]
        raise BadModel(f"it fails in a new process: {last_line or f'exit code {done.returncode}'}")
    with (scratch / "results").open("rb") as results:
        yield results


def _as_arrays(value: Any) -> Any:
    arrays: dict[int, Any] = {}

    def convert(item: Any) -> Any:
        if isinstance(item, torch.Tensor):
            with contextlib.suppress(TypeError):  # NumPy lacks some dtypes
                return arrays.setdefault(id(item), item.detach().cpu().numpy())
        if type(item) in (tuple, list):
            return type(item)(map(convert, item))
        return {key: convert(x) for key, x in item.items()} if type(item) is dict else item

    return convert(value)


def _problem(built: BuiltModel, inputs: Any, got: Any, floor_db: float, exact: bool) -> str | None:
    """Compares the package's output with eager's. Raises whatever eager raises."""
    args, kwargs = arguments_of(nested.map_tensors(inputs, torch.clone))
    paddings = find_paddings(built, nested.tensors(inputs, "input"))
    with built.autocast():
        want, own = (_tensors(x) for x in (finished_call(built.model, *args, **kwargs), got))
    if isinstance(got, RuntimeError):
        return "it fails"
    for path, tensor in want.items():
        if path not in own or own[path].shape != tensor.shape:
            return f"{path} is missing, or has another shape than eager's"
        ours, eagers = (hide_padded(paddings, x) for x in (own[path].to(tensor.dtype), tensor))
        if tensor.is_floating_point() or tensor.is_complex():
            if not (snr_db := outputs_snr_db(ours, eagers)) >= floor_db:
                figure = f"{snr_db:.0f} dB" if math.isfinite(snr_db) else "not finite"
                return f"the signal-to-noise ratio of {path} is {figure}"
        elif exact and not torch.equal(ours, eagers):
            return f"{path} differs from eager's"
    return None


def _tensors(output: Any) -> dict[str, torch.Tensor]:
    results = Results()
    for path, value in nested.leaves(output, "output").items():
        results.add(Kind.OUTPUT, path, value)
    return {key.path: tensor for key, tensor in results.tensors().items()}


def _unseen_inputs(built: BuiltModel, forms: Sequence[dict[str, Any]]) -> Iterator[_Unseen]:
    """Cuts or stretches the largest sample, in the dimensions that always have the same size.

    Either way its padding stays at the end, where the comparison leaves it out.
    """
    samples = list(map(flat_inputs, built.samples))
    together: dict[tuple[int, ...], list[tuple[int, int]]] = defaultdict(list)
    for position, form in enumerate(forms):
        for dim in (dim for dim, size in enumerate(form["shape"]) if size is None):
            together[tuple(one[position].shape[dim] for one in samples)].append((position, dim))
    for sizes, places in together.items():
        least, most = min(sizes), max(sizes)
        between = [size for size in range(least, most) if size not in sizes]
        wanted = {1, 2, 3, least - 1, *between[:: 1 + len(between) // 3], most + 1}
        wanted |= {2 * most + 1} if most < _LONGEST_DOUBLED else set()
        largest = sizes.index(most)
        for size in sorted(wanted - {0, *sizes}):
            resized = {id(tensor): tensor for tensor in samples[largest]}
            for position, dim in places:
                tensor = resized[key := id(samples[largest][position])]
                rows = torch.arange(size, device=tensor.device) * min(size, most) // size
                resized[key] = tensor.index_select(dim, rows)
            inputs = _replaced(built.samples[largest], resized)
            yield _Unseen(inputs, "s[{}][{}]".format(*places[0]), size, (least, most))


def _replaced(inputs: Any, tensors: dict[int, torch.Tensor]) -> Any:
    return nested.map_tensors(inputs, lambda tensor: tensors.get(id(tensor), tensor))
