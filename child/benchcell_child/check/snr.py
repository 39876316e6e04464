"""Judges reduced precision by its signal-to-noise ratio, in place of a tolerance."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch

from ..contract.checks import Accuracy
from . import differences, measures
from .allowances import Pair
from .results import WEIGHTS, Key, Kind, Results


def problem_with(
    pairs: dict[Key, Pair], accuracy: Accuracy, floor_db: float, results: Results, eager: Results
) -> str | None:
    """Judges by the worst float output. Integers, such as labels, are allowed to change."""
    if accuracy.snr_db is not None and accuracy.snr_db < floor_db:
        ratio = f"{accuracy.snr_db:.1f} dB"
        return f"its signal-to-noise ratio is {ratio}, under min_snr_db ({floor_db:g})"
    # All gradients are judged as one signal, because some of them hold only rounding noise.
    gradients = {key: pair for key, pair in pairs.items() if key.kind is Kind.GRADIENT}
    for key, pair in gradients.items():
        if key.path in results.without_gradient - eager.without_gradient:
            return differences.in_values(key, pair, results)
    if (snr_db := _joint_snr_db(list(gradients.values()))) < (least := min(floor_db, floor_db / 2)):
        return (
            f"the signal-to-noise ratio of its gradients is {round(snr_db)} dB, under half of "
            f"min_snr_db ({least:g})"
        )
    # So are a step's updates, whose signs Adam takes even from tiny gradients.
    snr_db = _joint_snr_db([pair for key, pair in pairs.items() if key.family == WEIGHTS])
    if snr_db < (least := min(floor_db, floor_db / 4)):
        return (
            f"the signal-to-noise ratio of its updates to the weights is {round(snr_db)} dB, "
            f"under a quarter of min_snr_db ({least:g}); 16-bit weights lose small updates, "
            "which autocast does not"
        )
    return None


def lowest_cosine(pairs: dict[Key, Pair]) -> float | None:
    """Returns the lowest cosine of any item of a batch in any output. Padding is zero by now."""
    lowest = []
    for key, pair in pairs.items():
        if key.kind is Kind.OUTPUT and pair.want.is_floating_point() and pair.want.numel():
            has_rows = pair.want.dim() > 1 and pair.want[0].numel() > 1
            got, want = (
                x.reshape(len(x) if has_rows else 1, -1).double().nan_to_num(0.0, 0.0, 0.0)
                for x in (pair.got, pair.want)
            )
            lengths = got.norm(dim=1) * want.norm(dim=1)
            cosines = torch.where(lengths > 0, (got * want).sum(1) / lengths, (got == want).all(1))
            lowest.append(min(float(cosines.min()), 1.0))
    return min(lowest, default=None)


def outputs_snr_db(got: torch.Tensor, want: torch.Tensor) -> float:
    """Returns one tensor's ratio. It is minus infinity if only `got` has NaN or infinity."""
    distance = measures.distance(got, want)
    if distance.largest == math.inf:
        return -math.inf
    ratio = measures.rms(want) / distance.rms if distance.rms else math.inf
    return 20 * math.log10(max(ratio, 1e-15))


def why_unchecked(pairs: dict[Key, Pair], accuracy: Accuracy) -> str | None:
    has_floats = any(measures.is_inexact(pair.want) for pair in pairs.values())
    if has_floats or accuracy.equal_share is None or accuracy.equal_share == 1:
        return None
    return (
        "it has no floating-point output, so there is no signal-to-noise ratio; "
        f"{math.floor(accuracy.equal_share * 1000) / 10:g}% of its values equal eager's"
    )


def _joint_snr_db(pairs: Sequence[Pair]) -> float:
    """Returns the signal-to-noise ratio of several tensors, taken as one."""
    signal = sum(measures.rms(pair.want) ** 2 * pair.want.numel() for pair in pairs)
    noise = sum(pair.distance.rms**2 * pair.want.numel() for pair in pairs)
    return 10 * math.log10(max(signal / noise, 1e-30)) if noise else math.inf
