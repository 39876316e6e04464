"""The private names with which `narrow` records torch.compile's graphs. They need torch 2.1."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from .names import lookup

BACKEND = "benchcell_recorder"
_CONFIGS = ("torch._dynamo.config", "torch._functorch.config", "torch._inductor.config")
_FRAME = re.compile(r'File "(.+)", line (\d+)')
_PUBLIC = ("torch.nn.functional", "torch", "torch.linalg", "torch.special", "torch.fft")


def register_backend(run: Callable[[Any, Sequence[Any], bool], Any], with_autograd: bool) -> None:
    """Registers BACKEND, which has `run(graph, inputs, is_backward)` run each graph.

    With autograd, those are AOTAutograd's graphs, as inductor gets them but for decompositions.
    """

    def compiler(is_backward: bool) -> Callable[..., Any]:
        def compile_graph(graph: Any, _: Any) -> Any:
            return lookup("torch._dynamo:disable")(lambda *inputs: run(graph, inputs, is_backward))

        return compile_graph

    backend = compiler(is_backward=False)
    if with_autograd:
        boxed = lookup("functorch.compile:make_boxed_compiler")
        backend = lookup("torch._dynamo.backends.common:aot_autograd")(
            fw_compiler=boxed(backend),
            bw_compiler=boxed(compiler(is_backward=True)),
            keep_inference_input_mutations=True,
        )
    lookup("torch._dynamo:register_backend")(backend, name=BACKEND)


def dispatch_mode(on_call: Callable[[Any, Any, Any], Any]) -> Any:
    """Returns a context in which `on_call(operator, args, kwargs)` stands in for each operator."""

    def dispatch(_: Any, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return on_call(operator, args, kwargs or {})

    base = lookup("torch.utils._python_dispatch:TorchDispatchMode")
    return type("Recording", (base,), {"__torch_dispatch__": dispatch})()


def is_mutating(operator: Any) -> bool:
    return bool(operator._schema.is_mutable)


def runs_other_graphs(node: Any) -> bool:
    """Returns whether it is a higher-order operator, such as torch.cond."""
    return isinstance(node.target, lookup("torch._ops:HigherOrderOperator"))


def stack_of(node: Any) -> list[tuple[str, int]]:
    """Returns the lines that made a graph's node, outermost first."""
    return [(path, int(line)) for path, line in _FRAME.findall(node.meta.get("stack_trace") or "")]


def _innermost(node: Any, key: str) -> Any:
    stack = node.meta.get(key) or node.meta.get(f"fwd_{key}") or [(None, None)]
    return list(stack.values() if isinstance(stack, dict) else stack)[-1][1]


def function_of(node: Any) -> str:
    """Returns the public name of the function whose call made a node, if it has one."""
    function = _innermost(node, "source_fn_stack")
    name = getattr(function, "__name__", "").removeprefix("linalg_").removeprefix("special_")
    homes = (home for home in _PUBLIC if name and getattr(lookup(home), name, None) is function)
    return next((f"{home}.{name}" for home in homes), "")


def module_of(node: Any) -> str:
    """Returns the class name of the innermost submodule in which a node was made."""
    kind = _innermost(node, "nn_module_stack")
    return str(getattr(kind, "__name__", kind or "")).rpartition(".")[2]


def settings() -> set[str]:
    """Returns a line of code for each of the compilers' settings that has a plain value."""
    return {
        f"{module}.{name} = {value!r}"
        for module in _CONFIGS
        for name, value in getattr(lookup(module), "get_config_copy", dict)().items()
        if isinstance(value, (bool, int, float, str)) or value is None
    }


def code_for_settings(lines: Sequence[str], draws_as_eager: bool) -> list[str]:
    """Returns the code that applies some lines of `settings`, in a new process."""
    lines = [*lines, *["torch._inductor.config.fallback_random = True"] * draws_as_eager]
    modules = [module for module in _CONFIGS if any(line.startswith(module) for line in lines)]
    return [*(f"import {module}" for module in modules), *lines]
