"""Writes the file that `fastest` gives its user: a way's options, and the source of its recipes."""

from __future__ import annotations

import pprint
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchcell_child.contract.catalogue import (
    CALIBRATED,
    USER_FUSER,
    fuser_entry,
    split_file_reference,
)
from benchcell_child.contract.recipe_options import Options, options_of
from benchcell_child.contract.workload import Fuser

from ...cells import Cell
from .bundle import bundle

_OPTIMIZE = '''OPTIONS = {options}


def optimize(model, inputs, samples=None):
    """Returns a callable to use in place of the model, given example inputs.

{advice}
    """
    return serve({model}, list(samples or [inputs]), Options(**OPTIONS), [{recipes}])


# The rest is what `optimize` needs.
'''


def runs_as_given(fuser: Fuser) -> bool:
    """Whether the callable is the model itself or the user's own, with nothing added to it."""
    return not fuser.quantize and (fuser.use == "eager" or fuser_entry(fuser.use) is USER_FUSER)


def source_of(cell: Cell, dynamic_dims: Any = None) -> str:
    """Returns the text of a module that defines `optimize`."""
    fuser, options = cell.fuser, options_of(cell.fuser, cell.workload, dynamic_dims or {})
    entry = fuser_entry(fuser.use)
    assert entry is not None
    if "threads" in dict(cell.replaced_axes):
        options = options._replace(threads=cell.workload.threads)
    modules = ["cast"] if options.cast else []
    modules += ["torchao"] if fuser.quantize and not entry.own_schemes else []
    modules += [] if fuser.use == "eager" or entry is USER_FUSER else [entry.module]
    recipes = [f"apply_{module}" for module in modules]
    if entry is USER_FUSER:
        options = options._replace(use="eager")
        recipes.append(f"users_fuser({_import_of(fuser.use)})")
    model = _import_of(fuser.function) if fuser.function else "model"
    if fuser.function and fuser.use == "eager" and fuser.options:
        model = f"with_keywords({model}, OPTIONS['options'])"
    given = {key: x for key, x in options._asdict().items() if x and x != getattr(Options(), key)}
    literal = pprint.pformat(given, sort_dicts=False, width=88)
    advice = "\n".join(f"    {line}" for line in _advice(cell, options))
    head = _OPTIMIZE.format(options=literal, advice=advice, model=model, recipes=", ".join(recipes))
    return bundle(head, modules)


def _advice(cell: Cell, options: Options) -> Iterator[str]:
    """Says what the callable is for, and what was done around it when it was measured."""
    workload = cell.workload
    shapes = "shapes, but for OPTIONS['dynamic_dims']" if options.dynamic_dims else "shapes"
    yield f"Call it as the example does, with the same keywords, constants and {shapes}."
    if (dtype := workload.baseline_dtype or workload.dtype) != "native" and "amp-" not in dtype:
        yield f"Convert the model and inputs to {dtype} first."
    if workload.device != "cpu":
        yield f"Move the model and inputs to {workload.device} first."
    if not options.threads:
        yield f"To run as measured, first call `torch.set_num_threads({workload.threads})`."
    if options.quantize == CALIBRATED:
        yield "Also give it the factory's `samples`, or it calibrates on the example alone."
    if options.quantize or options.cast or options.autocast:
        yield "The model may be changed in place, and its outputs may be narrower."


def _import_of(reference: str) -> str:
    """Returns an expression that imports a function from a file of the user's."""
    path, function = split_file_reference(reference) or ("", "")
    folder, names = Path(path).parent, [Path(path).stem]
    while (folder / "__init__.py").exists():
        folder, names = folder.parent, [folder.name, *names]
    return f"imported({str(folder)!r}, {'.'.join(names)!r}, {function!r})"
