"""The private names of dynamo and torch.export.

They hold for torch 2.0 to 2.14, unless a function names a later first version. Importing this
file does not import torch, and reading the counters does not import dynamo.
"""

from __future__ import annotations

import contextlib
import logging
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..versions import torch_is_at_least
from .graph_breaks import GraphBreaks
from .names import assign, import_available, lookup, lookup_if_imported

if TYPE_CHECKING:
    import torch

PACKAGE = "torch._dynamo"
# What dynamo imports, slowly, when it compiles for the first time.
_AUTOMATIC_DYNAMIC = "torch._dynamo.config:automatic_dynamic_shapes"
_STATIC_BY_DEFAULT = "torch._dynamo.config:assume_static_by_default"
_MODULES = (
    PACKAGE,
    "torch._dynamo.backends.debugging",
    "torch._functorch.aot_autograd",
    "torch.fx.experimental.symbolic_shapes",
    "sympy.combinatorics",
    "sympy.tensor.tensor",
)
_DISABLING_VARIABLES = ("TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE")
_LIMIT_WARNING = re.compile(r"hit config\.(\w+) \((\d+)\)")
_BACKEND_FAILURE = "BackendCompilerFailed"
_COMPILE_GRAPH = "torch._dynamo.output_graph:OutputGraph.call_user_compiler"
_END_GRAPH = "torch._dynamo.output_graph:OutputGraph.compile_subgraph"
_TRACE_FUNCTION = "torch._dynamo.symbolic_convert:InstructionTranslator.run"
_NEW_UNSUPPORTED = "torch._dynamo.exc:Unsupported.__init__"
# What dynamo gives as the reason for ending a graph: at the end of the function, at a branch on a
# tensor's value, and where only the exception before it says what was wrong.
_RETURN, _BRANCH, _UNEXPLAINED = "return_value", "generic_jump", ("step_unsupported", "store_attr")
_BRANCH_REASON = "Data-dependent branching: the code branches on a tensor's value"
_MOST_REASONS = 50

_graph_breaks: GraphBreaks | None = None  # None until they are watched


def set_up() -> None:
    """Imports dynamo ahead of time, so that no cell's compile time includes the import."""
    import_available(_MODULES)


def forget_device_properties() -> None:
    """Empties dynamo's cache of each GPU's properties. There is none before torch 2.2."""
    lookup_if_imported(
        "torch._dynamo.device_interface:caching_worker_device_properties", {}
    ).clear()


def why_unsupported() -> str | None:
    """Returns why dynamo cannot run at all, as on a Python that is too new for this torch."""
    try:
        lookup("torch._dynamo:optimize")("eager")
    except RuntimeError as error:
        return str(error)
    return None


def backends() -> list[str]:
    """Returns the name of every registered backend, including the experimental ones."""
    return list(lookup("torch._dynamo:list_backends")(exclude_tags=()))


def disabling_variable() -> str | None:
    """Returns the environment variable that turns torch.compile off, if one is set."""
    return next((name for name in _DISABLING_VARIABLES if os.environ.get(name) == "1"), None)


def log_graphs() -> None:
    """Makes dynamo print the graphs that it captures. Before torch 2.1 it does nothing."""
    with contextlib.suppress(ImportError):
        lookup("torch._logging:set_logs")(graph_code=True, aot_graphs=True)


def is_backend_failure(error: BaseException) -> bool:
    """Returns whether this is the exception in which dynamo wraps a backend's exception."""
    return type(error).__name__ == _BACKEND_FAILURE


def wrapped_exception(error: BaseException) -> BaseException | None:
    """Returns the backend's own exception, which dynamo does not always set as `__cause__`."""
    return getattr(error, "inner_exception", None)


def counter(name: str) -> Mapping[str, int]:
    """Returns one of dynamo's groups of counters. It is empty if dynamo has not been imported."""
    counters = lookup_if_imported("torch._dynamo.utils:counters", {})
    group: Mapping[str, int] = counters.get(name, {})
    return group


def graphs() -> int:
    """Returns how many graphs dynamo has compiled in this process."""
    return counter("stats").get("unique_graphs", 0)


def compilations() -> int:
    """Returns a number that grows whenever dynamo compiles something, or tries to."""
    return counter("frames").get("total", 0) + graphs()


def _failed_guards() -> list[Any]:
    by_function = lookup_if_imported("torch._dynamo.utils:guard_failures", {})
    return [guard for guards in by_function.values() for guard in guards]


def recompiles() -> int:
    """Returns how many times dynamo has compiled a function that it had compiled before."""
    attempts = lookup_if_imported("torch._dynamo.convert_frame:FRAME_COMPILE_COUNTER", None)
    if attempts is None:  # before torch 2.1
        return len(_failed_guards())
    return sum(count - 1 for count in attempts.values())


def last_failed_guard() -> str:
    """Returns the guard that caused the last recompile."""
    guards = _failed_guards()
    return guard_text(guards[-1]) if guards else "unknown"


def guard_text(guard: Any) -> str:
    """Returns a guard that has failed, without its compile id or comment."""
    reason = _summary(str(getattr(guard, "reason", guard)))
    return re.sub(r"^\d+/\d+: ", "", reason.partition("  #")[0]).rstrip()


def suppressed_an_error() -> bool:
    """Returns whether dynamo failed to compile a function and silently ran it in eager mode."""
    failed_frames = counter("frames").get("total", 0) - counter("frames").get("ok", 0)
    return failed_frames != 0 and bool(lookup("torch._dynamo.config:suppress_errors"))


def first_capture_failure() -> str | None:
    """Returns the first reason that dynamo recorded for not capturing some code."""
    reasons = [*counter("graph_break"), *counter("unimplemented")]
    return _summary(reasons[0]) if reasons else None


def _summary(message: str) -> str:
    """Shortens one of dynamo's long messages to its first line and its explanation."""
    lines = [line.strip() for line in message.splitlines() if line.strip()]
    if not lines:
        return ""
    explanation = next((line for line in lines if line.startswith("Explanation:")), "")
    return (lines[0] + explanation.removeprefix("Explanation"))[:300]


def evidence() -> dict[str, Any]:
    """Returns what dynamo has done in this process, for a record's `evidence` field."""
    if _graph_breaks is None:
        reasons = sorted({_summary(reason) for reason in counter("graph_break")})
    else:
        reasons = _graph_breaks.descriptions()
    return {
        "graphs": graphs(),
        "graph_breaks": len(reasons),
        "graph_break_reasons": reasons[:_MOST_REASONS],
        "recompiles": recompiles(),
    }


def graph_break_stacks() -> list[tuple[list[tuple[str, int]], str]]:
    """Returns the lines, outermost first, and the reason of each graph break."""
    return _graph_breaks.stacks() if _graph_breaks else []


def watch_graph_breaks() -> None:
    """Starts recording every graph break. Dynamo must have been imported.

    Dynamo's own counter misses branches and loops, and counts a break once for each function that
    inlines it. So this wraps the two places that every break passes: either the graph is ended
    early, or the tracing of the whole function is given up.
    """
    global _graph_breaks
    try:
        end_graph, trace, new_unsupported = map(
            lookup, (_END_GRAPH, _TRACE_FUNCTION, _NEW_UNSUPPORTED)
        )
        gives_up = (lookup("torch._dynamo.exc:Unsupported"), lookup("torch._dynamo.exc:SkipFrame"))
    except (ImportError, AttributeError):
        return  # `evidence` then uses the counter
    breaks = _graph_breaks = GraphBreaks()
    last_unsupported: list[BaseException] = []

    def remember_unsupported(error: BaseException, *args: Any, **kwargs: Any) -> None:
        new_unsupported(error, *args, **kwargs)
        last_unsupported[:] = [error]

    def record_and_end_graph(graph: Any, tracer: Any, *args: Any, **kwargs: Any) -> Any:
        why = kwargs.get("reason")
        if why is not None and why.reason in _UNEXPLAINED and last_unsupported:
            _record_failure(breaks, last_unsupported[0], tracer)
        elif why is not None and why.reason != _RETURN and getattr(why, "graph_break", True):
            breaks.add(_break_reason(why.reason), why.user_stack or [tracer.frame_summary()])
        last_unsupported.clear()  # its traceback holds tensors
        return end_graph(graph, tracer, *args, **kwargs)

    def trace_and_record(tracer: Any) -> Any:
        try:
            return trace(tracer)
        except gives_up as error:
            # Dynamo also skips a function in which it reaches the end and has found no operator.
            if not tracer.current_instruction.opname.startswith("RETURN_"):
                _record_failure(breaks, error, tracer)
            last_unsupported.clear()
            raise

    assign(_NEW_UNSUPPORTED, remember_unsupported)
    assign(_END_GRAPH, record_and_end_graph)
    assign(_TRACE_FUNCTION, trace_and_record)


def _record_failure(breaks: GraphBreaks, error: BaseException, tracer: Any) -> None:
    """Records the break that one of dynamo's exceptions, or the one behind it, describes."""
    while error.__cause__ is not None and hasattr(error.__cause__, "real_stack"):
        error = error.__cause__
    stack = list(getattr(error, "real_stack", None) or ())
    if not torch_is_at_least(2, 1):
        stack.reverse()
    breaks.add(_break_reason(str(error)), stack or [tracer.frame_summary()])


def _break_reason(message: str) -> str:
    """Returns a short reason that is the same in every run."""
    summary = _summary(message)
    if summary.startswith((_BRANCH, _BRANCH_REASON.partition(":")[0])):
        return _BRANCH_REASON
    return re.sub(r" at 0x[0-9a-f]+", "", summary)


class RecompileLimitWatch(logging.Filter):
    """Notices when dynamo hits its recompile limit and stops compiling.

    It reads dynamo's log, because the warning is the only sign that every version gives.
    """

    def __init__(self) -> None:
        super().__init__()
        self._detail: str | None = None

    def attach(self) -> None:
        """Starts watching. This works whether or not dynamo has been imported yet."""
        logging.getLogger("torch._dynamo.convert_frame").addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            self._read_warning(record.getMessage())
        return True

    def _read_warning(self, text: str) -> None:
        if limit := _LIMIT_WARNING.search(text):
            self._detail = f" ({limit[1]} = {limit[2]})"
            if cause := re.search(r"reasons?:\s*(?:\d+/\d+: )?([^\n#]+)", text):
                self._detail += f" because of {cause[1].strip()[:200]}"

    @property
    def reason(self) -> str | None:
        """The reason for a `fallback` if the limit was hit, and otherwise None."""
        # If the user has silenced torch's warnings, this counter still shows the limit.
        counted = any(re.search("limit (exceeded|reached)", k) for k in counter("unimplemented"))
        if self._detail is None and not counted:
            return None
        return f"dynamo hit its recompile limit{self._detail or ''}, and ran the rest uncompiled"


def keep_equal_dims_independent() -> None:
    """Stops dynamo from treating two dimensions of equal size as one, from torch 2.5."""
    with contextlib.suppress(ImportError, AttributeError):
        assign("torch.fx.experimental._config:use_duck_shape", False)


def keep_shapes_static() -> None:
    """Does for the whole process what `dynamic=False` does again in each call, from torch 2.1."""
    with contextlib.suppress(AttributeError):
        assign(_AUTOMATIC_DYNAMIC, False)
        assign(_STATIC_BY_DEFAULT, True)


def keeps_shapes_static() -> bool:
    with contextlib.suppress(AttributeError):
        return lookup(_STATIC_BY_DEFAULT) and not lookup(_AUTOMATIC_DYNAMIC)
    return False


def mark_dynamic(tensor: torch.Tensor, dims: list[int]) -> None:
    """Asks for these dimensions to be dynamic, but lets dynamo specialise. Needs torch 2.2."""
    for dim in dims:
        lookup("torch._dynamo:maybe_mark_dynamic")(tensor, dim)


def watch_specialised_dims(inputs: Mapping[str, torch.Tensor]) -> dict[str, list[int]]:
    """Returns a dict that later compiles fill with each input's dimensions that became constants.

    Dynamo has no hook for this, so this wraps the method that calls the backend. Needs torch 2.2.
    """
    compile_graph = lookup(_COMPILE_GRAPH)
    paths = {id(tensor): path for path, tensor in inputs.items()}
    constant: dict[str, list[int]] = {}

    def compile_and_record(graph: Any, *args: Any, **kwargs: Any) -> Any:
        compiled = compile_graph(graph, *args, **kwargs)
        for argument in graph.graphargs:
            if path := paths.get(id(argument.example)):
                dims = _constant_dims(argument.fake_tensor)
                constant[path] = sorted(dims.union(constant.get(path, ())))
        return compiled

    assign(_COMPILE_GRAPH, compile_and_record)
    return constant


def _constant_dims(fake_tensor: Any) -> set[int]:
    return {
        dim
        for dim, size in enumerate(fake_tensor.shape)
        if isinstance(size, int) or size.node.expr.is_number
    }
