"""Narrows one cell: its stage, then its smallest subgraph, then the remedies."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchcell_child.contract.outcomes import Status
from benchcell_child.contract.subgraphs import Change, Finding, Stage

from ...cells import Member
from ...measure.member_state import FAILED_TRIAL, kept_cache
from ...processes.faults import Fault
from ...processes.log import Log
from ...processes.scratch import remove_tree
from ...results.bisects import Reading
from ...results.comparisons import Verdict
from ...results.narrowed import Narrowed, Outcome
from ...results.records import Record
from ...units import count_text
from . import reduction, remedies, stages
from .recording import Recording, recordings
from .reduction import Positions
from .steps import BRIEF, QUICK, OutOfTime, Steps

_ONE_REPLICATE = 1.04  # by about this factor, a speed-up without an interval may be off
_OUT_OF_TIME = "--time-limit was reached; --resume goes on from here"


class CellSearch:
    """One search. `found` always holds what is known so far, and `folder` the script, if any."""

    def __init__(self, steps: Steps, member: Member, record: Record, kept_caches: str) -> None:
        self._steps, self._member, self._record = steps, member, record
        self._kept_caches, self.folder = kept_caches, steps.session.host.new_folder()
        finding = stages.finding_of(record.status, record.speedup, record.speedup_interval)
        self._finding = finding or Finding.SLOWER
        self._is_in_doubt = finding is None
        self.found = Narrowed(id=record.id, finding=self._finding, speedup=record.speedup)
        self._recording: Recording | None = None
        self._smallest: Positions = ()  # of those that have shown the fault
        self._whole = Outcome()  # of all the recorded operations
        self._wrong = set[str]()  # the tensors that are wrong where the fault first appears
        self.log = Log()  # of the script's own run

    def run(self) -> Narrowed | None:
        """Returns None if the cell turns out to be no worse than eager."""
        try:
            if not self._find_stage():
                return None
            self._find_subgraph()
            changes = self._write_script()
            if self._recording and self.found.subgraph:
                reproduces = self._recording.reproduces(self.folder, self.log)
                self.found = replace(self.found, reproduces=reproduces)
                before = self.found.subgraph_outcome or Outcome()
                changes = remedies.promising(self._recording, self._smallest, before, changes)
            self._say("trying remedies on the whole model")
            helping = remedies.measured(self._steps, self._member, self.found, changes)
            return replace(self.found, remedies=helping, finished=True)
        except OutOfTime:
            if self._is_in_doubt and not self.found.stage:
                self._say(f"it may be slower than eager, but {_OUT_OF_TIME}")
                return None
            if self._recording and self._smallest and not self.found.subgraph:
                self._describe(self._recording, self._recording.judge(self._smallest))
            return replace(self.found, doubt=_OUT_OF_TIME)
        finally:
            if self._recording:
                remove_tree(Path(self._recording.job.folder))

    def _say(self, text: str) -> None:
        self._steps.session.listener.line(f"{self._record.id}: {text}")

    def _find_stage(self) -> bool:
        is_timed = self._finding is Finding.SLOWER
        if self._is_in_doubt and not stages.is_slower(self._steps, self._member, self._kept_caches):
            return False
        ablation = stages.ablate(self._steps, self._member, is_timed, self._kept_caches)
        *_, own = ablation.values()
        if stages.finding_of(own.status, own.speedup, own.speedup_interval) is not self._finding:
            again = own.reason or f"it is {own.status}, and not clearly slower than eager"
            self._say(f"there is nothing to narrow, because when measured again {again}")
            return False
        stage = stages.guilty_stage(ablation, self._finding)
        speedup = own.speedup if self._is_in_doubt else self._record.speedup
        self.found = replace(self.found, stage=stage, ablation=ablation, speedup=speedup)
        self._say(f"{self._finding} at the stage {stage}")
        if is_timed:
            self.found = stages.with_fixed_cost(self.found, self._steps, self._member)
        return True

    def _recordings(self) -> Iterator[Recording | Fault]:
        trial = kept_cache(self._kept_caches, self._member).with_suffix(FAILED_TRIAL)
        tolerance = (self._record.accuracy or {}).get("tolerance")
        stage = str(self.found.stage)
        return recordings(self._steps, self._member, self._finding, stage, trial, tolerance)

    def _find_subgraph(self) -> None:
        problem = "its operators do not show the fault once they are taken out of the model"
        if self.found.stage == Stage.DYNAMO:
            problem = "the fault is in the tracing of the Python code, so no operator shows it"
        for recording in self._recordings():
            if isinstance(recording, Fault):
                problem = f"its graphs cannot be recorded: {recording.reason}"
                continue
            graphs = recording.graphs
            self.found = replace(self.found, operator_count=len(graphs.operations))
            if self.found.fixed_cost_s or self.found.stage == Stage.DYNAMO:
                self.found = replace(self.found, locations=list(graphs.graph_breaks))
            if recording.everything and self._shows_the_fault(recording):
                self._recording = recording
                self._reduce(recording)
                return
            if self.found.fixed_cost_s:  # it comes from the graph breaks, or from the guards
                return
        self.found = replace(self.found, doubt=problem)

    def _shows_the_fault(self, recording: Recording) -> bool:
        self._whole = recording.judge(recording.everything)
        if self._finding is not Finding.SLOWER:
            return recording.is_the_fault(self._whole)
        return reduction.shows(lambda *step: self._gauge(recording, *step), recording.everything)

    def _gauge(self, recording: Recording, positions: Positions, attempt: int) -> Reading:
        """Returns a subgraph's share of the fault."""
        one = recording.judge(positions, attempt)
        if self._finding is not Finding.SLOWER and one.status != Status.SKIPPED:
            # Cutting a graph can bring out another bug, which makes other tensors wrong.
            is_another = self._wrong and not self._wrong & recording.wrong_tensors(positions)
            share = float(one.status == self._whole.status and not is_another)
            reading = reduction.reading_of(share, share, share)
        elif one.speedup and one.eager_s:
            *_, model = self.found.ablation.values()
            fixed_s = 0.0 if self.found.fixed_cost_s else stages.overhead_s(self.found.ablation)
            low, high = one.speedup_interval or (
                one.speedup / _ONE_REPLICATE,
                one.speedup * _ONE_REPLICATE,
            )
            lost_s = [one.eager_s * (1 / speedup - 1) for speedup in (one.speedup, high, low)]
            reading = reduction.reading_of(
                *((s - fixed_s) / (model.lost_s - fixed_s) for s in lost_s)
            )
        else:
            return Reading(Verdict.SKIPPED, 0.0, reason=one.reason)
        if reading.interval and reduction.MOST.is_exceeded(reading.ratio or 1, reading.interval):
            self._note_remaining(positions)
        return reading

    def _note_remaining(self, positions: Positions) -> None:
        if not self._smallest or len(positions) < len(self._smallest):
            self._smallest = positions
            verb = "remains" if len(positions) == 1 else "remain"
            self._say(f"{count_text(len(positions), 'operator')} {verb}")

    def _reduce(self, recording: Recording) -> None:
        operations, positions = recording.graphs.operations, recording.everything
        self._note_remaining(positions)
        if self.found.fixed_cost_s:
            return

        def gauge(subgraph: Positions, attempt: int) -> Reading:
            return self._gauge(recording, subgraph, attempt)

        def on_found(subgraph: Positions) -> None:
            self._wrong = self._wrong or recording.wrong_tensors(subgraph)
            self._note_remaining(subgraph)

        parts: list[Positions] = [(position,) for position in positions]
        if self._finding is Finding.SLOWER:
            parts = reduction.alike(operations, positions)
        self._smallest = reduction.smallest(operations, parts, gauge, on_found)
        if self._finding is Finding.SLOWER:
            self._keep_one_repeat(recording)
        alone = replace(recording, imports_model=False)
        is_plain = not any(operations[position].is_custom for position in self._smallest)
        if recording.imports_model and is_plain:
            with_model, without = (one.judge(self._smallest) for one in (recording, alone))
            if without.status == with_model.status and without.lost_s >= with_model.lost_s / 2:
                self._recording = alone

    def _keep_one_repeat(self, recording: Recording) -> None:
        """Keeps the largest of several such subgraphs, if it has its share of their loss."""
        operations = recording.graphs.operations
        *_, model = self.found.ablation.values()
        first, *others = parts = reduction.components(operations, self._smallest)
        lost_s = recording.judge(self._smallest, BRIEF).lost_s
        self.found = replace(self.found, lost_share=lost_s / model.lost_s)
        kinds = {tuple(operations[position].operator for position in part) for part in parts}
        if others and len(kinds) == 1 and recording.judge(first).lost_s > 0:
            one = recording.judge(first, BRIEF)
            is_slower = stages.finding_of(one.status, one.speedup, one.speedup_interval)
            if is_slower and one.lost_s >= lost_s / len(parts) / 2:
                self._note_remaining(first)
                self.found = replace(self.found, repeats=len(parts))

    def _write_script(self) -> list[Change]:
        if not (self._recording and self._smallest):
            return []
        attempt = BRIEF if self._finding is Finding.SLOWER else QUICK
        return self._describe(self._recording, self._recording.judge(self._smallest, attempt))

    def _describe(self, recording: Recording, outcome: Outcome) -> list[Change]:
        """Writes the smallest subgraph's script. Returns the changes that are worth a try."""
        try:
            written = recording.write(self._smallest, self.folder, outcome)
        except Fault as fault:
            self.found = replace(self.found, doubt=f"its script cannot be written: {fault.reason}")
            return []
        self.found = replace(
            self.found,
            subgraph=written.function,
            subgraph_outcome=outcome,
            imports_model=recording.imports_model,
            compilations=len(recording.judged),
        )
        if self.found.fixed_cost_s:
            return [one for one in written.changes if one.cuts_overhead]
        chosen = [recording.graphs.operations[position] for position in self._smallest]
        listed = list(dict.fromkeys((one.name, one.location) for one in chosen))
        self.found = replace(
            self.found,
            operators=[name for name, _ in listed],
            locations=[location for _, location in listed],
            in_backward=written.has_backward or any(one.in_backward for one in chosen),
        )
        return list(written.changes)
