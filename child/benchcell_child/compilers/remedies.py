"""Writes the code of the changes that may avoid a fault of torch.compile's.

They hold for torch 2.6 to 2.14. Each is measured before it is offered, so one that another version
lacks is only left out.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..contract.subgraphs import Change, Finding, Operation

_SPEED_SETTINGS = {
    "cpu": {"max_fusion_size": 1, "cpp.enable_tiling_heuristics": False, "cpp.simdlen": 1},
    "cuda": {"max_fusion_size": 1, "triton.cudagraphs": True, "coordinate_descent_tuning": True},
}
_LAYOUT_SETTING = {"layout_optimization": False}  # it matters only to convolutions
# The first three are among those that torch's compiler bisector tries.
_RESULT_SETTINGS = {
    "emulate_precision_casts": True,
    "comprehensive_padding": False,
    "pattern_matcher": False,
    "max_fusion_size": 1,
}
# Inductor's caches do not know of the change, so they are given another key.
_EAGER_KERNEL = """\
from torch._inductor import decomposition, lowering
decomposition.decompositions.pop(torch.ops.{0}, None)
decomposition.fast_random_decomps.cache_clear()
lowering.make_fallback(torch.ops.{0}, warn=False, override_decomp=True)
torch.compiler.config.cache_key_tag += "{0}\""""
_DISABLED_MODULE = """\
for module in model.modules():
    if type(module).__name__ == {0!r}:
        module.forward = torch.compiler.disable(module.forward)"""


def of_inductor(operations: Sequence[Operation], finding: Finding, device: str) -> Iterator[Change]:
    for operator, name in {one.operator: one.name for one in operations}.items():
        yield Change(f"leave {name} to its eager kernel", _EAGER_KERNEL.format(operator))
    settings: dict[str, object] = {**_RESULT_SETTINGS}
    if finding is Finding.SLOWER:
        settings = {**_SPEED_SETTINGS.get(device, {})}
    elif device == "cpu":
        settings["cpp.simdlen"] = 1
    if any("convolution" in one.operator for one in operations):
        settings.update(_LAYOUT_SETTING)
    for name, value in settings.items():
        code = f"import torch._inductor.config\ntorch._inductor.config.{name} = {value}"
        yield Change(f"set inductor's {name} to {value}", code, cuts_overhead="cudagraphs" in name)


def exclusions(operations: Sequence[Operation]) -> Iterator[Change]:
    """Yields the ways to keep the code that made these operations from being compiled."""
    for name in dict.fromkeys(one.function for one in operations if one.function):
        code = f"{name} = torch.compiler.disable({name})"
        yield Change(f"exclude {name} from compilation", code, needs_model=True)
    for name in dict.fromkeys(one.module for one in operations if one.module):
        code = _DISABLED_MODULE.format(name)
        yield Change(f"exclude each {name} from compilation", code, needs_model=True)
