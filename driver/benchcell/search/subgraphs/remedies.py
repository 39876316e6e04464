"""Tries the changes that may avoid a fault: first on the subgraph, and then on the whole model."""

from __future__ import annotations

from collections.abc import Sequence

from benchcell_child.contract.outcomes import Status
from benchcell_child.contract.subgraphs import Change, Finding

from ...cells import Member
from ...results.narrowed import Narrowed, Outcome, Remedy
from .recording import Recording
from .reduction import Positions
from .steps import FULL, Steps, with_backend, with_fuser

_MOST_OF_A_KIND = 2  # each compiles the whole model
_HELPS = 0.25  # the share of the loss that a change must win back


def promising(
    recording: Recording, positions: Positions, before: Outcome, changes: Sequence[Change]
) -> list[Change]:
    """Returns the changes that help the subgraph most, and those that cannot be tried on it."""
    codes = {one.words: one.code for one in changes if not one.needs_model}
    after = recording.judge_changes(positions, codes)
    helping = [one for one in changes if one.words in after and _helps(after[one.words], before)]
    helping.sort(key=lambda one: after[one.words].lost_s)
    others = [one for one in changes if one.needs_model]
    return helping[:_MOST_OF_A_KIND] + others[:_MOST_OF_A_KIND]


def measured(
    steps: Steps, member: Member, found: Narrowed, changes: Sequence[Change]
) -> list[Remedy]:
    """Returns those under which the whole model is right and, if it lost, clearly faster."""
    member, fuser = member.with_cell(check=True), member.cell.fuser
    ways = {x.words: with_fuser(member, x.words, prelude=x.code) for x in changes}
    codes = {change.words: change.code for change in changes}
    *earlier, (backend, before) = found.ablation.items()
    backends = {}
    if fuser.options or fuser.compile_mode or fuser.fullgraph:
        backends["compile with the default settings"] = backend
    if found.finding != Finding.SLOWER:
        for name in [name for name, one in earlier if one.status == Status.OK][-1:]:
            backends[f"compile with the backend {name}"] = name
    for words, name in backends.items():
        ways[words] = with_fuser(
            with_backend(member, name, f"dynamo:{name}"), words, fullgraph=False
        )
        codes[words] = f"model = torch.compile(model, backend={name!r})"
    outcomes = steps.taken("remedies", lambda: steps.against_eager(ways)) if ways else {}
    helping = [words for words, one in outcomes.items() if one.status == Status.OK and one.speedup]
    best = max(helping, key=lambda words: outcomes[words].speedup or 0, default=None)
    if best and (outcomes[best].speedup_interval or (0,))[0] <= 1 < (outcomes[best].speedup or 0):
        outcomes |= steps.taken(
            "remedies", lambda: steps.against_eager({best: ways[best]}, FULL), FULL
        )
    remedies = [
        Remedy(
            change=words,
            code=codes[words],
            speedup=one.speedup,
            speedup_interval=one.speedup_interval,
        )
        for words, one in outcomes.items()
        if one.speedup and _helps(one, before)
    ]
    return sorted(remedies, key=lambda remedy: -remedy.speedup)


def _helps(after: Outcome, before: Outcome) -> bool:
    if after.status != Status.OK or before.status != Status.OK:
        return after.status == Status.OK
    least = after.speedup_interval[0] if after.speedup_interval else after.speedup or 0
    was = 1 / (before.speedup or 1)
    return least > 1 / (was - _HELPS * (was - 1))
