"""The plain-eager child that judges what the measured children saved.

The first such child applies the plain tolerance. Only if that fails does the driver start
another, to learn whether the model is random (`draws`), then one for `float64`, and last one
to learn how far rounding alone can move its gradients (`nudges`).
"""

from __future__ import annotations

import dataclasses
import math
import os
import random
import sys
import time
from typing import Any

import torch

from ..building.build import seed_everything
from ..cell.preparation import PreparedCell
from ..check.closeness import Judge, Judgement
from ..contract.messages import (
    Assign,
    Candidate,
    CheckOutputs,
    CheckResult,
    CheckStage,
    OutputsChecked,
    ReferenceFacts,
)
from ..contract.workload import Fuser, Workload
from ..tensors.snapshot import load, save
from .conversation import Conversation

_EAGER = Fuser("eager", "eager")
_FEWEST_DRAWS, _MOST_DRAWS, _DRAWS_S = 4, 64, 3.0


def check_outputs(assignment: Assign, job: CheckOutputs, driver: Conversation) -> OutputsChecked:
    stages = {
        CheckStage.TOLERANCE: _by_tolerance,
        CheckStage.DRAWS: _by_draws,
        CheckStage.FLOAT64: _by_float64,
        CheckStage.NUDGES: _by_nudges,
    }
    return stages[job.stage](job, assignment.workload, driver)


def _by_tolerance(job: CheckOutputs, workload: Workload, driver: Conversation) -> OutputsChecked:
    cell = PreparedCell(workload, _EAGER, driver.start_phase)
    digest = cell.digest()
    cell.compile()
    judge = Judge(cell.checked_call(workload.seed), job.tolerance, workload.dtype)
    after = _random_state(cell)
    seed_everything(workload.seed)
    draws_numbers = after != _random_state(cell)
    repeatable = False
    if workload.mode != "train":
        judge.add_draw(cell.checked_call(workload.seed))
        repeatable = not judge.random and not draws_numbers
        judge.draws.clear()
    facts = ReferenceFacts(digest, draws_numbers, repeatable)
    verdicts = _verdicts(judge, job, facts)
    if any(verdict.problem for verdict in verdicts):
        save(judge.eager, f"{job.folder}/eager.pt")
    return OutputsChecked(verdicts, facts)


def _by_draws(job: CheckOutputs, workload: Workload, driver: Conversation) -> OutputsChecked:
    cell = PreparedCell(workload, _EAGER, driver.start_phase)
    cell.compile()
    judge = Judge(load(f"{job.folder}/eager.pt"), job.tolerance, workload.dtype)
    deadline, varies = time.monotonic() + _DRAWS_S, job.facts.random
    for count in range(1, _MOST_DRAWS + 1):
        draw = cell.checked_call(workload.seed + count, update=False)
        varies = varies or judge.judge(draw).problem is not None
        if not varies:
            break
        judge.add_draw(draw)
        if count >= _FEWEST_DRAWS and time.monotonic() > deadline:
            break
    return OutputsChecked(
        _verdicts(judge, job, job.facts), dataclasses.replace(job.facts, random=varies)
    )


def _by_float64(job: CheckOutputs, workload: Workload, driver: Conversation) -> OutputsChecked:
    # FactoryResult as the cell was and then widened, so that the weights are the same.
    if workload.dtype.startswith("amp-"):
        exact = dataclasses.replace(workload, dtype="native")
    else:
        exact = workload
    cell = PreparedCell(exact, _EAGER, driver.start_phase, dtype=torch.float64)
    cell.compile()
    judge = Judge(load(f"{job.folder}/eager.pt"), job.tolerance, workload.dtype)
    judge.float64 = cell.checked_call(workload.seed)
    verdicts = _verdicts(judge, job, job.facts)
    if workload.mode != "eval" and any(verdict.problem for verdict in verdicts):
        save(judge.float64, f"{job.folder}/float64.pt")
    return OutputsChecked(verdicts, job.facts)


def _by_nudges(job: CheckOutputs, workload: Workload, driver: Conversation) -> OutputsChecked:
    """Rounding can put a value on the other side of a ReLU's or a maximum's kink. The outputs
    hardly move, but gradients jump, and whether eager's jumped against float64's is luck."""
    cell = PreparedCell(workload, _EAGER, driver.start_phase)
    cell.compile()
    judge = Judge(load(f"{job.folder}/eager.pt"), job.tolerance, workload.dtype)
    judge.float64 = (
        load(f"{job.folder}/float64.pt") if os.path.exists(f"{job.folder}/float64.pt") else None
    )
    originals = [(x, x.detach().clone()) for x in cell.step.trainable.values()]
    chance, deadline = torch.Generator().manual_seed(0), time.monotonic() + _DRAWS_S

    def nudge() -> None:
        for tensor, original in originals:
            noise = torch.randn(tensor.shape, generator=chance).to(tensor.device)
            tensor.data.copy_(original + original * noise * judge.tolerance_for(original) / 10)

    for count in range(1, _MOST_DRAWS + 1):
        judge.add_nudged(cell.checked_call(workload.seed, update=False, first=nudge))
        if count >= _FEWEST_DRAWS and time.monotonic() > deadline:
            break
    return OutputsChecked(_verdicts(judge, job, job.facts), job.facts)


def _verdicts(judge: Judge, job: CheckOutputs, facts: ReferenceFacts) -> tuple[CheckResult, ...]:
    return tuple(_verdict(judge, candidate, facts) for candidate in job.candidates)


def _verdict(judge: Judge, candidate: Candidate, facts: ReferenceFacts) -> CheckResult:
    same_weights, floor_db = candidate.digest == facts.digest, candidate.min_snr_db

    def judged(path: str) -> Judgement:
        if floor_db is None:
            return judge.judge(load(path), same_weights)
        return judge.judge_quantized(load(path), floor_db, same_weights)

    found = judged(candidate.early_outputs)
    # A model with state gives other outputs later, in eager too.
    again = not found.problem and facts.repeatable and os.path.exists(candidate.late_outputs)
    if again and (later := judged(candidate.late_outputs)).problem:
        found = dataclasses.replace(
            later, problem=f"after timing, {later.problem}", in_gradient=False
        )
    figures = {"max_abs_error": found.max_abs_error, "tolerance": found.tolerance}
    if floor_db is not None:
        figures = {"max_abs_error": found.max_abs_error, "min_snr_db": floor_db}
        figures["snr_db"] = math.inf if found.snr_db is None else found.snr_db
    accuracy = {key: value if math.isfinite(value) else None for key, value in figures.items()}
    return CheckResult(
        {"method": found.method, **accuracy}, found.problem, found.in_gradient, same_weights
    )


def _random_state(cell: PreparedCell) -> tuple[Any, ...]:
    states = [torch.get_rng_state()]
    accelerator = getattr(cell.device, "module", None)
    if hasattr(accelerator, "get_rng_state"):
        states.append(accelerator.get_rng_state())  # type: ignore[union-attr]
    numpy = sys.modules.get("numpy")
    numpy_next = numpy.random.random() if numpy else None
    return (random.getstate(), numpy_next, *(state.tolist() for state in states))
