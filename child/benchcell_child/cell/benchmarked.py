"""The function that a pytest test has given to `benchmark`, with its arguments and its set-up."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from ..contract.workload import Workload
from ..failures import Unsuited
from ..models.factory import FactoryResult

Call = Callable[[], Any]
USE_SETUP = "use `benchmark.pedantic` with a `setup` function that gives each call the same state"


class Arguments(NamedTuple):
    """What the function is called with."""

    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]

    def as_inputs(self) -> Any:
        """Returns them as a factory would, which has no form for both kinds at once."""
        if self.args and self.kwargs:
            return (self.args, dict(self.kwargs))
        return dict(self.kwargs) or self.args


@dataclass(frozen=True)
class Pedantic:
    """The options of `benchmark.pedantic`."""

    setup: Callable[[], Any] | None
    teardown: Callable[..., Any] | None
    rounds: int
    warmup_rounds: int
    iterations: int


class Benchmarked:
    """Makes a test's calls. Only the test's own `setup` and `teardown` come between them."""

    current: Benchmarked | None = None  # while the test is inside `benchmark`

    def __init__(self, function: Any, arguments: Arguments, pedantic: Pedantic | None) -> None:
        self.function, self.arguments, self.pedantic = function, arguments, pedantic
        self.is_opaque = False  # whether benchcell only calls it, and does not look inside
        self.times_s: list[float] = []  # of a call, in each turn
        self.final_call: Call = self.call_once  # gives what `benchmark` returns
        self._setup = pedantic.setup if pedantic else None
        self._teardown = pedantic.teardown if pedantic else None
        self._has_own_arguments = any(arguments)
        self._bind: Callable[[Arguments], Call] = self._bare
        self._bound = self._bare(arguments)
        self._is_set_up = self._is_used = self.gets_new_arguments = False
        self._example: FactoryResult | None = None
        self._kept: Arguments | None = None  # the example's, which are torn down last

    def _bare(self, arguments: Arguments) -> Call:
        return functools.partial(self.function, *arguments.args, **arguments.kwargs)

    @property
    def need_restoring(self) -> bool:
        return bool(self._setup or self._teardown)

    def restore(self) -> None:
        """Tears the last call down and sets the next one up, unless that has been done."""
        if self._is_set_up and not self._is_used:
            return
        self._tear_down()
        if self._setup and (given := self._setup()):
            if self._has_own_arguments:
                raise TypeError("Can't use `args` or `kwargs` if `setup` returns the arguments.")
            args, kwargs = given
            self.arguments, self.gets_new_arguments = Arguments(tuple(args), kwargs), True
            self._bound = self._bind(self.arguments)
        self._is_set_up, self._is_used = True, False

    def _tear_down(self) -> None:
        was_set_up, self._is_set_up = self._is_set_up, False
        if was_set_up and self._teardown:
            self._teardown(*self.arguments.args, **self.arguments.kwargs)

    def find_changes(self, thorough: bool = True) -> list[str]:
        """Finds none, because a test's arguments are left as its calls leave them."""
        return []

    def _call(self) -> Any:
        self._is_used = True
        return self._bound()

    @property
    def call(self) -> Call:
        """What is timed, with as little overhead as possible."""
        return self._call if self.need_restoring else self._bound

    def call_once(self) -> Any:
        self.restore()
        return self.call()

    def use(self, fused: Call, bind: Callable[[Any], Call]) -> None:
        """Makes later calls with a fuser's callable. `bind` gives that new inputs."""
        self._bound, self._bind = fused, lambda arguments: bind(arguments.as_inputs())

    def call_unfused(self) -> Any:
        self._bound, self._bind = self._bare(self.arguments), self._bare
        self._is_used = True
        return self.call_once()

    def as_model(self) -> FactoryResult:
        """Returns the function and its first arguments, for a fuser or the output check."""
        if self._example is None:
            self.restore()
            function, reset = self.function, self._reset if self.need_restoring else None
            if self.gets_new_arguments:
                self._kept, self._is_set_up, reset = self.arguments, False, None
            model = (lambda a, k: function(*a, **k)) if all(self.arguments) else function
            inputs = self.arguments.as_inputs()
            self._example = FactoryResult(model, inputs, reset=reset, placed=True)
        return self._example

    def _reset(self) -> None:
        self.restore()
        self._is_used = True

    def close(self) -> None:
        """Tears down what is still set up."""
        self._tear_down()
        if self._kept:
            self.arguments, self._is_set_up = self._kept, True
            self._tear_down()


def require_same_machinery(workload: Workload) -> None:
    """Raises if the test has chosen other threads or another device than its row would show."""
    if (threads := torch.get_num_threads()) != workload.threads:
        raise Unsuited(f"the test sets {threads} threads", threads=threads)
    if workload.device == "cpu" and (device := _accelerator_in_use()):
        raise Unsuited(f"the test uses {device}", device=device)


def _accelerator_in_use() -> str | None:
    for kind in ("cuda", "xpu"):
        module = getattr(torch, kind, None)
        for index in range(module.device_count()) if module and module.is_initialized() else ():
            if module and module.max_memory_allocated(index):
                return f"{kind}:{index}" if index else kind
    is_on_mps = torch.backends.mps.is_available() and torch.mps.driver_allocated_memory() > 1 << 20
    return "mps" if is_on_mps else None
