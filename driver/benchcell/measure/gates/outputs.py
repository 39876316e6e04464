"""Compares a cell's outputs and gradients between the two sides of a comparison.

The results are those that each side's first child saved for the output check. Nearly always they
are within the tolerance, and one short job shows it. Otherwise there is a rerun: the base runs
again, the head runs on the base's weights and inputs, and a second process of the base judges it.
The head runs between the two, so a clock on which those agree has not moved for the head either.
"""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace

from benchcell_child.contract.messages import Prepare, Prepared, Recording, Saved
from benchcell_child.contract.outcomes import Phase
from benchcell_child.contract.side_outputs import (
    BaseRecorded,
    CompareOutputs,
    FindDrawnTensors,
    Finding,
    JudgeHead,
    OutputsCompared,
    RecordBase,
    RecordHead,
    Rerun,
)

from ...cells import EAGER, Gate, Member, Side
from ...processes.faults import Fault
from ...processes.scratch import remove_tree
from ...results.metric_changes import MetricChange, MetricVerdict
from ..member_state import MemberState
from ..reference import reference_workload
from ..runner import Host, Progress

# Any other finding is inconclusive.
_VERDICTS = {
    Finding.SAME: MetricVerdict.SAME,
    Finding.CHANGED: MetricVerdict.WORSE,
    Finding.BROKEN: MetricVerdict.WORSE,
}


def compare_outputs(
    base: MemberState, head: MemberState, gate: Gate | None, host: Host, progress: Progress
) -> MetricChange | None:
    """Returns the verdict. It is None if there is nothing to compare, unless `gate` names it."""
    cell = base.member.cell
    if not cell.check and gate is None:
        return None
    progress(cell.id, Phase.CHECK)
    compared = _Comparison(base, head, gate.threshold if gate else None, host).run()
    if compared.finding is Finding.NOTHING_TO_COMPARE and not (gate and gate.is_named):
        return None
    verdict = _VERDICTS.get(compared.finding, MetricVerdict.INCONCLUSIVE)
    return MetricChange(verdict=verdict, gated=gate is not None, reason=compared.reason)


class _Comparison:
    """The jobs that compare one cell's outputs."""

    def __init__(
        self, base: MemberState, head: MemberState, tolerance: float | None, host: Host
    ) -> None:
        """`tolerance` is the gate's own. With one, no rounding beyond it is allowed for."""
        self._base, self._head, self._host = base, head, host
        self._cell, self._allows_rounding = base.member.cell, tolerance is None
        self._job = CompareOutputs(
            str(base.recordings),
            str(head.recordings),
            head.member.cell.tolerance if tolerance is None else tolerance,
            self._cell.ignore_outputs,
            (*_folders(base.member.side), *_folders(head.member.side)),
        )

    def run(self) -> OutputsCompared:
        try:
            seen = self._first_look()
        except Fault as fault:
            return OutputsCompared(Finding.UNKNOWN, f"they could not be compared ({fault.reason})")
        if seen.finding not in (Finding.CHANGED, Finding.BROKEN):
            return seen
        try:
            compared = self._rerun(in_eval_mode=False)
        except Fault as fault:
            reason = f"{seen.reason}, and a closer look failed ({fault.reason})"
            return (
                seen if seen.finding is Finding.BROKEN else OutputsCompared(Finding.UNKNOWN, reason)
            )
        if compared.finding is Finding.ANOTHER_DRAW and self._cell.workload.step.grad:
            with contextlib.suppress(Fault):  # dropout hides a small change, so turn it off
                calm = self._rerun(in_eval_mode=True)
                if calm.finding is Finding.CHANGED:
                    return OutputsCompared(calm.finding, f"in eval mode, {calm.reason}")
        return compared

    def _first_look(self) -> OutputsCompared:
        for state in () if self._cell.check else (self._base, self._head):
            state.recordings.mkdir()  # it saved nothing when it was timed
            job = Prepare(True, Recording(str(state.recordings)), state.facts.dynamic_dims)
            self._host.run_job(state.member, state.log, job, Prepared)
        if self._cell.runs_as_in_pytest and not self._base.facts.has_output:
            return OutputsCompared(Finding.NOTHING_TO_COMPARE, "the call returns nothing")
        return self._host.run_job(self._head.member, self._head.log, self._job, OutputsCompared)

    def _rerun(self, in_eval_mode: bool) -> OutputsCompared:
        host, base, head = self._host, self._base, self._head
        on_base, on_head, folder = self._tried(base), self._tried(head), host.new_folder()
        rerun = Rerun(str(folder), base.facts.dynamic_dims, in_eval_mode)
        try:
            first = host.run_job(on_base, base.log, RecordBase(rerun), BaseRecorded)
            is_seeded = first.digest == base.facts.digest
            if first.has_other_tensors:
                host.run_job(on_base, base.log, FindDrawnTensors(rerun), Saved)
            heads_rerun = replace(rerun, dynamic_dims=head.facts.dynamic_dims)
            host.run_job(on_head, head.log, RecordHead(heads_rerun, is_seeded), Saved)
            job = JudgeHead(rerun, self._job, self._allows_rounding)
            return host.run_job(on_base, base.log, job, OutputsCompared)
        finally:
            remove_tree(folder)

    def _tried(self, state: MemberState) -> Member:
        """Returns what a rerun runs. Eager stands for a fuser that has passed the output check."""
        is_unchecked = self._base.is_unchecked or self._head.is_unchecked
        if is_unchecked or not self._cell.check or not self._allows_rounding:
            return state.member
        return state.member.with_cell(fuser=EAGER, workload=reference_workload(state))


def _folders(side: Side) -> list[str]:
    """Returns the folders from which a side's code comes."""
    folders = [side.tree.root, side.tree.origin] if side.tree else []
    folders += [side.overlay.folder] if side.overlay else []
    return list(filter(None, [*folders, os.path.dirname(os.path.dirname(side.python))]))
