"""Finds the stage of torch.compile at which a cell loses or fails, and whether a loss is fixed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from benchcell_child.contract.outcomes import Status
from benchcell_child.contract.subgraphs import Finding, Stage

from ...analysis.verdicts import loses
from ...cells import Member
from ...results.narrowed import Narrowed, Outcome
from .steps import BRIEF, FULL, QUICK, Steps, under_steady, with_backend

_STAGE_OF = {"eager": Stage.DYNAMO, "aot_eager": Stage.AOT_AUTOGRAD}  # by the backend that ends it
_USE_AOT_AUTOGRAD = ("inductor", "cudagraphs")
_FINDINGS = {
    Status.WRONG: Finding.WRONG,
    Status.ERROR: Finding.ERROR,
    Status.CRASHED: Finding.ERROR,
}
_WRAPPER_S = 30e-6  # about what inductor's own wrapper adds to a call
_SURELY_FIXED_S = 200e-6
_GROWTH, _LARGEST, _LONGEST_S = 4, 4**7, 0.05
_STILL_FIXED, _PAYS = 1.5, 1.03  # as ratios: of the loss on larger inputs, and of the times


def finding_of(
    status: str, speedup: float | None, interval: tuple[float, float] | None
) -> Finding | None:
    if status == Status.OK:
        return Finding.SLOWER if loses(speedup, interval) else None
    return next((finding for known, finding in _FINDINGS.items() if known == status), None)


def may_lose(interval: tuple[float, float] | None) -> bool:
    """Whether a speed-up's interval reaches down to a loss."""
    return interval is not None and loses(interval[0], (interval[0], interval[0]))


def backend_of(member: Member) -> str:
    return member.cell.fuser.use.removeprefix("dynamo:")


def is_slower(steps: Steps, member: Member, kept_caches: str) -> bool:
    """Times the cell beside eager alone, which settles a doubt sooner than all the stages do."""
    ways = {"": member.with_cell(check=False)}
    own = steps.taken("the cell", lambda: steps.against_eager(ways, FULL, kept_caches))[""]
    return loses(own.speedup, own.speedup_interval)


def ablate(steps: Steps, member: Member, is_timed: bool, kept_caches: str) -> dict[str, Outcome]:
    """Stops torch.compile after each stage, with the backends of torch's compiler bisector."""
    backend = backend_of(member)
    earlier = list(_STAGE_OF)[: 2 if backend in _USE_AOT_AUTOGRAD else int(backend != "eager")]
    ways = {name: with_backend(member, f"backend {name}", f"dynamo:{name}") for name in earlier}
    if is_timed:
        ways = {name: way.with_cell(check=False) for name, way in ways.items()}
    ways[backend] = member.with_cell(check=False) if is_timed else member

    def take(
        attempt: int, name: str = "stages", ways: Mapping[str, Member] = ways
    ) -> dict[str, Outcome]:
        return steps.taken(name, lambda: steps.against_eager(ways, attempt, kept_caches), attempt)

    if not is_timed:
        return {name: Outcome(status=x.status, reason=x.reason) for name, x in take(QUICK).items()}
    steady = {name: under_steady(way) for name, way in ways.items()}
    # The cell is known to lose. If page faults scatter its processes, no budget would show where.
    tries = [lambda: take(BRIEF), lambda: take(BRIEF, "stages, steady", steady), lambda: take(FULL)]
    for attempt in tries:
        outcomes = attempt()
        if loses(outcomes[backend].speedup, outcomes[backend].speedup_interval):
            break
    return outcomes


def guilty_stage(ablation: Mapping[str, Outcome], finding: Finding) -> str:
    """Returns the stage that adds most of the lost time, or else the first that shows the fault."""
    outcomes = list(ablation.values())
    if finding is Finding.SLOWER:
        # A stage's loss counts only as far as the later stages keep it.
        kept = [max(min(x.lost_s for x in outcomes[i:]), 0.0) for i in range(len(outcomes))]
        added = [after - before for before, after in zip([0.0, *kept], kept)]
        position = added.index(max(added))
    else:
        findings = [finding_of(one.status, None, None) for one in outcomes]
        position = findings.index(finding)
    backend = list(ablation)[position]
    return str(_STAGE_OF.get(backend, backend))


def overhead_s(ablation: Mapping[str, Outcome]) -> float:
    """Returns about how much of the loss any compiled function would have, however small."""
    *earlier, whole = (one.lost_s for one in ablation.values())
    return max(min(*earlier[-1:], 2 * _WRAPPER_S, whole / 2), 0.0)


def with_fixed_cost(found: Narrowed, steps: Steps, member: Member) -> Narrowed:
    """Notes if the loss stays the same on larger inputs, and from what size compiling then pays."""
    *earlier, whole = found.ablation.values()
    if earlier and whole.lost_s > 2 * max(one.lost_s for one in earlier) + _WRAPPER_S:
        return found
    batch = member.cell.workload.shape.get("batch")

    def text(times: int) -> str:
        if type(batch) is int:
            return f"batch={batch * times}"
        return f"inputs {times:,} times as long in their first dimension"

    def at(times: int, attempt: int = QUICK) -> Outcome:
        larger = member.with_workload(enlarged=times)
        if type(batch) is int:
            larger = member.with_workload(
                shape={**member.cell.workload.shape, "batch": batch * times}
            )
        ways = {"": larger.with_cell(check=False)}
        return steps.taken(text(times), lambda: steps.against_eager(ways, attempt), attempt)[""]

    def pays(times: int) -> bool:
        if (at(times).speedup or 0) < _PAYS:
            return False
        return (at(times, BRIEF).speedup_interval or (0,))[0] > 1

    larger, times = at(_GROWTH, BRIEF), _GROWTH
    if larger.speedup is None:
        return replace(found, fixed_cost_s=whole.lost_s if whole.lost_s < _SURELY_FIXED_S else None)
    if larger.lost_s > _STILL_FIXED * whole.lost_s:
        return found
    found = replace(found, fixed_cost_s=whole.lost_s)
    while not pays(times):
        is_larger = at(times).lost_s > _GROWTH * whole.lost_s
        if is_larger and loses(at(times).speedup, None):
            return replace(found, grows_from=text(times))
        is_last = times >= _LARGEST or (at(times).time_s or 0) > _LONGEST_S
        if is_last or at(times * _GROWTH).speedup is None:
            return replace(found, largest_tried=text(times))
        times *= _GROWTH
    return replace(found, pays_from=text(times // 2 if pays(times // 2) else times))
