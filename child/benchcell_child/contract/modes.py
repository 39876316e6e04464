"""The table of modes, which say what one timed call does with a model."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Mode:
    """One row of the table. The defaults describe inference."""

    name: str
    grad: bool = False  # whether gradients are enabled
    adds_backward: bool = False  # whether benchcell adds a backward pass to the model's call
    updates: bool = False  # whether a call may change the weights
    module_training: bool | None = False  # given to `Module.train`; None leaves modules as built

    @property
    def adds_update(self) -> bool:
        """Whether benchcell adds an optimiser's step."""
        return self.updates and self.adds_backward

    @property
    def is_users_step(self) -> bool:
        """Whether the model's call is a whole step, with any backward pass and update inside it."""
        return self.updates and not self.adds_backward


EVAL = Mode("eval")
MODES = {
    mode.name: mode
    for mode in (
        EVAL,
        Mode("backward", grad=True, adds_backward=True, module_training=True),
        Mode("train", grad=True, adds_backward=True, updates=True, module_training=True),
        Mode("call", grad=True, updates=True, module_training=None),
    )
}
