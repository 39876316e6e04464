"""Shows how far rounding can move a model's results, by moving its weights and inputs a little."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import torch

from ..preparation import PreparedCell
from ..state import layouts
from ..state.snapshot import Snapshot
from ..state.walk import fixed
from .bounds import Bounds
from .cases import CaseRunner
from .results import Results
from .trials import Trial


def nudged_results(
    cell: PreparedCell, cases: CaseRunner, trial: Trial, bounds: Bounds, repeats: Iterable[int]
) -> Iterator[Results]:
    """Makes a call for each repeat, with every weight and input off by a tenth of the tolerance."""
    weights = Snapshot(fixed(*named) for named in cell.built.trainable_weights().items())
    generator = torch.Generator().manual_seed(0)

    def nudge(inputs: list[torch.Tensor]) -> None:
        for tensor in (*weights.held, *inputs):
            for part in layouts.parts(tensor)[:1]:
                if part.is_floating_point() and part.element_size() > 1:
                    layouts.write(part, _nudged(part, bounds.relative(part) / 10, generator))

    cases.first_values()  # from now on, each call starts by writing its input values
    for _ in repeats:
        results = cases.run(trial, adjust=nudge)
        weights.restore()
        yield results


def _nudged(tensor: torch.Tensor, share: float, generator: torch.Generator) -> torch.Tensor:
    wide = tensor.float() if tensor.element_size() < 4 else tensor
    noise = torch.randn(tensor.shape, generator=generator).to(tensor.device)
    # Whole numbers are left alone: they are masks and ids, which rounding does not touch.
    return torch.where(wide == wide.round(), wide, wide + wide * noise * share)
