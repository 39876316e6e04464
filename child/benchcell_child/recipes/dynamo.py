"""Runs a model through torch.compile, with any backend."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ..compilers import dynamo_internals, inductor_internals
from ..contract.recipe_options import Options
from ..state import nested
from ..state.holdings import Holdings
from .serving import Applied, Call


def compile_keywords(options: Options) -> dict[str, Any]:
    """Returns torch.compile's keywords, but for `dynamic`.

    It refuses a mode together with options, so inductor's mode is then replaced by its options.
    """
    backend, mode, settings = (
        options.use.removeprefix("dynamo:"),
        options.compile_mode,
        options.options,
    )
    if backend == "inductor" and mode and (settings or mode == "default"):
        of_mode = {} if mode == "default" else inductor_internals.options_of_mode(mode)
        mode, settings = None, {**of_mode, **(settings or {})}
    given = {key: value for key, value in (("options", settings), ("mode", mode)) if value}
    return {"backend": backend, "fullgraph": options.fullgraph, **given}


def apply(model: Any, samples: Sequence[Any], options: Options) -> Applied:
    """Returns a callable that compiles the model in its first call."""
    keywords = compile_keywords(options)
    if keywords["backend"] == "inductor" and (options.options or {}).get("freezing"):
        inductor_internals.enable_freezing()
    if options.generates:  # the loop stays in Python, and the cache grows with each token
        for module in Holdings.of(model).modules.values():
            module.forward = torch.compile(module.forward, dynamic=True, **keywords)
        return Applied(model)
    if options.dynamic_dims:
        dynamo_internals.keep_equal_dims_independent()
    # `dynamic=True` makes every dimension dynamic, so it is False when only the batch is.
    marks = options.dynamic_dims if options.dynamic == "batch" else None
    is_dynamic = bool(options.dynamic_dims and not marks)
    if is_dynamic or not dynamo_internals.keeps_shapes_static():  # it costs each call some 10 us
        keywords["dynamic"] = is_dynamic
    compiled = torch.compile(model, **keywords)
    if not marks:
        return Applied(compiled)

    def mark(inputs: Any) -> None:
        for path, tensor in nested.tensors(inputs, "input").items():
            dynamo_internals.mark_dynamic(tensor, marks.get(path, []))

    def marking_first_inputs(run: Call) -> Call:
        is_first, is_tuple = True, type(samples[0]) in (tuple, list)

        def call(*args: Any, **kwargs: Any) -> Any:
            nonlocal is_first
            if is_first:
                is_first = False
                mark(args if is_tuple else kwargs or args[0])
            return run(*args, **kwargs)

        return call

    mark(samples[0])
    return Applied(compiled, wrap=marking_first_inputs)
