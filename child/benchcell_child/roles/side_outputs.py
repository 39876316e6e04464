"""The untimed children that compare a cell's outputs between two sides."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path

import torch

from .. import devices
from ..cell import build
from ..cell.model import BuiltModel
from ..check.cases import CaseRunner
from ..check.judge import Judge
from ..check.nudges import nudged_results
from ..check.results import Results
from ..check.trials import Case, Trial
from ..contract.codec import Message
from ..contract.messages import Assign, Saved
from ..contract.side_outputs import (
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
from ..contract.workload import Fuser
from ..preparation import PreparedCell
from ..sides import alignment, processes, weights
from ..sides.judging import HeadJudge, first_look
from ..state.contents import digest
from ..state.snapshot import load, save
from .conversation import Conversation

RERUN_JOBS = (RecordBase, FindDrawnTensors, RecordHead, JudgeHead)
SIDE_JOBS = (CompareOutputs, *RERUN_JOBS)
_FIRST_CALL = Trial(Case.BEFORE_TIMING)
_NUDGES = 8


def set_up_process(job: Message) -> None:
    """Does what must come before the model's first line, or a test's first fixture."""
    processes.fill_new_memory()
    if isinstance(job, FindDrawnTensors):
        processes.ignore_seeds()
    elif isinstance(job, JudgeHead):
        processes.move_addresses()


def serve_side_job(assignment: Assign, job: Message, driver: Conversation) -> Message:
    """Runs one of `SIDE_JOBS`, and returns its reply."""
    if isinstance(job, CompareOutputs):
        base, head = (_recorded(folder, job) for folder in (job.base_folder, job.head_folder))
        return first_look(base, head, job, assignment.workload.dtype)
    assert isinstance(job, RERUN_JOBS)
    child = _RerunChild(assignment, job.rerun, driver)
    if isinstance(job, RecordBase):
        return child.record_base()
    if isinstance(job, FindDrawnTensors):
        return child.find_drawn_tensors()
    return child.record_head(job) if isinstance(job, RecordHead) else child.judge_head(job)


def _recorded(folder: str, job: CompareOutputs) -> Results:
    return alignment.portable(load(Case.BEFORE_TIMING.results_file(folder)), job.side_folders)


class _RerunChild:
    """One process of a rerun."""

    def __init__(self, assignment: Assign, rerun: Rerun, driver: Conversation) -> None:
        self._assignment, self._rerun, self._driver = assignment, rerun, driver
        self._tensors, self._drawn, self._base, self._head = (
            Path(rerun.folder, name) for name in ("tensors", "drawn", "base", "head")
        )

    def _build(
        self,
        write: Callable[[weights.Tensors], object] = lambda tensors: None,
        in_float64: bool = False,
    ) -> PreparedCell:
        """Builds the model. `write` may change its weights and inputs."""
        workload, fuser = self._assignment.workload, self._assignment.fuser
        if in_float64:
            dtype = "native" if workload.autocasts else workload.dtype
            workload, fuser = dataclasses.replace(workload, dtype=dtype), Fuser("eager", "eager")

        def adjust(built: BuiltModel) -> BuiltModel:
            write(weights.tensors_of(built))
            for module in built.modules if self._rerun.in_eval_mode else ():
                module.eval()
            if in_float64 and not devices.has_float64(workload.device):
                built = build.move(built, torch.device("cpu"))
            return build.cast(built, torch.float64) if in_float64 else built

        return PreparedCell(workload, fuser, self._driver.start_phase, adjust, is_checked=True)

    def _order_of_use(self) -> list[str]:
        """Renamed weights are paired in this order, which moving their definitions leaves alone."""
        if self._assignment.workload.test:  # it cannot be built twice
            return []
        return weights.order_of_use(self._build().built)

    def _compile(self, cell: PreparedCell) -> CaseRunner:
        cases = CaseRunner(cell)
        cell.mark_dynamic(self._rerun.dynamic_dims)
        cell.compile()
        return cases

    def record_base(self) -> BaseRecorded:
        order, cell = self._order_of_use(), self._build()
        tensors = weights.in_order(weights.tensors_of(cell.built), order)
        own_digest = digest(cell.built.tensors().values())
        # Copied, because a view would be saved with all of its storage.
        copies = {
            name: held._replace(parts=[part.to("cpu", copy=True) for part in held.parts])
            for name, held in tensors.items()
        }
        save(copies, self._tensors)
        del copies
        save(self._compile(cell).run(_FIRST_CALL), self._base)
        data = (weights.Role.PARAMETER, weights.Role.INPUT)
        return BaseRecorded(
            own_digest if cell.wider_digest is None else cell.wider_digest,
            any(held.role not in data for held in tensors.values()),
        )

    def find_drawn_tensors(self) -> Saved:
        own, saved = weights.tensors_of(self._build().built), load(self._tensors)
        drawn = {
            name for name in saved.keys() & own.keys() if own[name].digest != saved[name].digest
        }
        save(drawn, self._drawn)
        return Saved()

    def record_head(self, job: RecordHead) -> Saved:
        drawn = load(self._drawn) if self._drawn.exists() else ()
        order, transfers = self._order_of_use(), []

        def write(own: weights.Tensors) -> None:
            own = weights.in_order(own, order)
            transfers.append(weights.take_data(own, load(self._tensors), drawn, job.base_is_seeded))

        results = self._compile(self._build(write)).run(_FIRST_CALL)
        save((results, *transfers), self._head)
        return Saved()

    def _build_as_first(self, in_float64: bool = False) -> PreparedCell:
        return self._build(lambda own: weights.take_all(own, load(self._tensors)), in_float64)

    def judge_head(self, job: JudgeHead) -> OutputsCompared:
        cell, comparison = self._build_as_first(), job.comparison
        cases = self._compile(cell)

        def call(seed_offset: int) -> Results:
            return portable(cases.run(_FIRST_CALL, seed_offset=seed_offset))

        def portable(results: Results) -> Results:
            return alignment.portable(results, comparison.side_folders)

        def aligned(head: Results) -> Results:
            renamed = alignment.with_weights_renamed(head, transfer.base_names)
            return alignment.with_outputs_renamed(renamed, base)

        def add_nudges(judge: Judge) -> None:
            for results in nudged_results(cell, cases, _FIRST_CALL, judge.bounds, range(_NUDGES)):
                judge.add_nudged(results)

        def add_float64(judge: Judge) -> None:
            exact = self._compile(self._build_as_first(in_float64=True))
            with cell.device.watch_for_tf32() as uses_tf32:
                results = exact.run(_FIRST_CALL)
            judge.add_float64(results, uses_tf32() and cell.workload.dtype in ("native", "float32"))

        base, (head, transfer) = portable(load(self._base)), load(self._head)
        head = portable(head)
        # The gradients are those of a sum over the outputs, whose weights follow from their paths.
        has_same_loss = alignment.loss_terms(base) == alignment.loss_terms(head)
        if cell.workload.step.adds_backward and not has_same_loss:
            base.values = {k: x for k, x in base.values.items() if not k.kind.is_from_backward}
        head = aligned(head)
        judge = HeadJudge(base, head, comparison, cell.workload.dtype, call)
        # The head may break on its own weights, and be sound on the base's.
        for results in (aligned(_recorded(comparison.head_folder, comparison)), head):
            if key := judge.newly_not_finite(results):
                reason = f"{key} has NaN or infinity where the base's has not"
                return OutputsCompared(Finding.BROKEN, reason)
        # float64 comes last, because it casts a test's only copy of its weights.
        allowances = [add_nudges, add_float64] if job.allows_rounding else []
        return _with_transfer(judge.verdict(allowances), transfer)


def _with_transfer(compared: OutputsCompared, transfer: weights.Transfer) -> OutputsCompared:
    """Adds what the verdict owes to the weights that the head was given, or could not be given."""
    if compared.finding is Finding.CHANGED and transfer.obstacle:
        return OutputsCompared(Finding.UNKNOWN, f"{compared.reason}, but {transfer.obstacle}")
    if transfer.changed_any and compared.finding in (Finding.SAME, Finding.CHANGED):
        remarks = [
            compared.reason,
            "the sides build other weights or inputs, so the head was given the base's",
        ]
        return dataclasses.replace(compared, reason="; ".join(filter(None, remarks)))
    return compared
