"""The private names of dynamo that a profile needs: its frames, its graphs' lines and its guards.

They hold for torch 2.0 to 2.14. Nothing here imports dynamo.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection
from types import CodeType
from typing import Any, NamedTuple

from . import dynamo_internals, graph_capture
from .names import assign, lookup, lookup_if_imported

GUARD_EVENT = "TorchDynamo Cache Lookup"  # in torch's profiler
_COMPILE_GRAPH = "torch._dynamo.output_graph:OutputGraph.call_user_compiler"
_ORIGINAL_CODES = "torch._dynamo.utils:orig_code_map"
_WRAPPER_FILES = (
    "/torch/_dynamo/eval_frame.py",
    "/torch/_functorch/_aot_autograd/runtime_wrappers.py",
    "/torch/_functorch/aot_autograd.py",
)
_FX_FILE = "<eval_with_key>"
_FRAME_IN_GUARD = re.compile(r"# (\S+\.py):(\d+) in ")
_RESUMED_FUNCTION = re.compile(
    r"torch_dynamo_resume_in_(.+)_at_\d+|<(?:resume|graph break) in (.+)>"
)


class Remark(NamedTuple):
    """A text about a stack of lines, whose outermost comes first."""

    stack: list[tuple[str, int]]
    text: str


def has_run() -> bool:
    """Returns whether dynamo has been given any function to compile."""
    return dynamo_internals.compilations() > 0


def is_wrapper(code: CodeType) -> bool:
    """Returns whether this is code through which a compiled model, or its backward, is entered."""
    return code.co_filename.endswith(_WRAPPER_FILES)


def is_fx_graph(code: CodeType) -> bool:
    return code.co_filename.startswith(_FX_FILE)


def is_rewritten(code: CodeType) -> bool:
    """Returns whether dynamo wrote this code in place of a function's, to call its graphs."""
    return code in lookup_if_imported(_ORIGINAL_CODES, ())


def function_name(code: CodeType) -> str:
    """Returns a function's name. The part after a graph break gets that of the whole function."""
    name = code.co_name
    while match := _RESUMED_FUNCTION.fullmatch(name):
        name = match[1] or match[2]
    return name


def hidden(trace: Callable[[Any, str, Any], Any]) -> Callable[[Any, str, Any], Any]:
    """Wraps a trace function, so that dynamo does not compile it or anything that it calls."""
    set_callback = lookup("torch._C._dynamo.eval_frame:set_eval_frame")

    def trace_unseen(frame: Any, event: str, arg: Any) -> Any:
        callback = set_callback(None)
        goes_on = trace(frame, event, arg)
        set_callback(callback)
        return goes_on and trace_unseen

    lookup("torch._dynamo.eval_frame:skip_code")(trace_unseen.__code__)
    return trace_unseen


def watch_graph_nodes() -> list[Remark]:
    """Returns a list to which later compiles add each operation of their graphs."""
    nodes: list[Remark] = []
    if dynamo_internals.PACKAGE not in sys.modules:
        return nodes
    compile_graph = lookup(_COMPILE_GRAPH)

    def record_and_compile(output: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        nodes.extend(_remark_on(node) for node in module.graph.nodes if node.op.startswith("call_"))
        return compile_graph(output, module, *args, **kwargs)

    assign(_COMPILE_GRAPH, record_and_compile)
    return nodes


def _remark_on(node: Any) -> Remark:
    name = getattr(node.target, "__name__", str(node.target))
    shape = "x".join(map(str, getattr(node.meta.get("example_value"), "shape", ())))
    return Remark(graph_capture.stack_of(node), f"{name} {shape}".rstrip())


def failed_guards(running: Collection[CodeType]) -> list[Remark]:
    """Returns the guards that caused recompiles which calls still pay for, each at its line.

    They do if the `running` code holds several versions of a function, or its uncompiled one.
    """
    originals = lookup_if_imported(_ORIGINAL_CODES, {})
    remarks = []
    for code, guards in lookup_if_imported("torch._dynamo.utils:guard_failures", {}).items():
        versions = sum(originals.get(other) is code for other in running)
        if versions > 1 or any(other is code for other in running):
            remarks += [_remark_on_guard(guard, code) for guard in guards]
    return remarks


def _remark_on_guard(guard: Any, code: CodeType) -> Remark:
    stack = [(code.co_filename, code.co_firstlineno)]
    if frame := _FRAME_IN_GUARD.search(str(guard)):
        is_same_file = code.co_filename.endswith(frame[1])  # the path in a guard is shortened
        stack.append((code.co_filename if is_same_file else frame[1], int(frame[2])))
    return Remark(stack, dynamo_internals.guard_text(guard))
