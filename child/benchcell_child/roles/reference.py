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
from ..cell.preparation import Listen, PreparedCell, Say
from ..check.closeness import Judge, Judgement
from ..contract.channel import Message
from ..contract.workload import Fuser, Workload
from ..tensors.snapshot import load, save

_EAGER = Fuser("eager", "eager")
_FEWEST_DRAWS, _MOST_DRAWS, _DRAWS_S = 4, 64, 3.0


def serve_reference(job: Message, say: Say, listen: Listen) -> None:
    workload = Workload(**job["workload"])
    stages = {"tolerance": _by_tolerance, "draws": _by_draws, "float64": _by_float64}
    stages["nudges"] = _by_nudges
    say({"type": "judged", **stages[job["stage"]](job, workload, say)})


def _by_tolerance(job: Message, workload: Workload, say: Say) -> Message:
    cell = PreparedCell(workload, _EAGER, say)
    digest = cell.describe()["digest"]
    cell.compile()
    judge = Judge(cell.checked_call(workload.seed), job["tolerance"], workload.dtype)
    after = _random_state(cell)
    seed_everything(workload.seed)
    draws_numbers = after != _random_state(cell)
    repeatable = False
    if workload.mode != "train":
        judge.add_draw(cell.checked_call(workload.seed))
        repeatable = not judge.random and not draws_numbers
        judge.draws.clear()
    facts = {"digest": digest, "random": draws_numbers, "repeatable": repeatable}
    verdicts = _verdicts(judge, job, facts)
    if any(verdict["problem"] for verdict in verdicts):
        save(judge.eager, job["eager"])
    return {**facts, "verdicts": verdicts}


def _by_draws(job: Message, workload: Workload, say: Say) -> Message:
    cell = PreparedCell(workload, _EAGER, say)
    cell.compile()
    judge = Judge(load(job["eager"]), job["tolerance"], workload.dtype)
    deadline, varies = time.monotonic() + _DRAWS_S, job["facts"]["random"]
    for count in range(1, _MOST_DRAWS + 1):
        draw = cell.checked_call(workload.seed + count, update=False)
        varies = varies or judge.judge(draw).problem is not None
        if not varies:
            break
        judge.add_draw(draw)
        if count >= _FEWEST_DRAWS and time.monotonic() > deadline:
            break
    return {"random": varies, "verdicts": _verdicts(judge, job, job["facts"])}


def _by_float64(job: Message, workload: Workload, say: Say) -> Message:
    # FactoryResult as the cell was and then widened, so that the weights are the same.
    if workload.dtype.startswith("amp-"):
        exact = dataclasses.replace(workload, dtype="native")
    else:
        exact = workload
    cell = PreparedCell(exact, _EAGER, say, dtype=torch.float64)
    cell.compile()
    judge = Judge(load(job["eager"]), job["tolerance"], workload.dtype)
    judge.float64 = cell.checked_call(workload.seed)
    verdicts = _verdicts(judge, job, job["facts"])
    if workload.mode != "eval" and any(verdict["problem"] for verdict in verdicts):
        save(judge.float64, job["float64"])
    return {"verdicts": verdicts}


def _by_nudges(job: Message, workload: Workload, say: Say) -> Message:
    """Rounding can put a value on the other side of a ReLU's or a maximum's kink. The outputs
    hardly move, but gradients jump, and whether eager's jumped against float64's is luck."""
    cell = PreparedCell(workload, _EAGER, say)
    cell.compile()
    judge = Judge(load(job["eager"]), job["tolerance"], workload.dtype)
    judge.float64 = load(job["float64"]) if os.path.exists(job["float64"]) else None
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
    return {"verdicts": _verdicts(judge, job, job["facts"])}


def _verdicts(judge: Judge, job: Message, facts: Message) -> list[Message]:
    return [_verdict(judge, candidate, facts) for candidate in job["candidates"]]


def _verdict(judge: Judge, candidate: Message, facts: Message) -> Message:
    same_weights, floor_db = candidate["digest"] == facts["digest"], candidate["min_snr_db"]

    def judged(path: str) -> Judgement:
        if floor_db is None:
            return judge.judge(load(path), same_weights)
        return judge.judge_quantized(load(path), floor_db, same_weights)

    found = judged(candidate["early"])
    # A model with state gives other outputs later, in eager too.
    again = not found.problem and facts["repeatable"] and os.path.exists(candidate["late"])
    if again and (later := judged(candidate["late"])).problem:
        found = dataclasses.replace(later, problem=f"after timing, {later.problem}")
    figures = {"max_abs_error": found.max_abs_error, "tolerance": found.tolerance}
    if floor_db is not None:
        figures = {"max_abs_error": found.max_abs_error, "min_snr_db": floor_db}
        figures["snr_db"] = math.inf if found.snr_db is None else found.snr_db
    accuracy = {key: value if math.isfinite(value) else None for key, value in figures.items()}
    return {
        "problem": found.problem,
        "same_weights": same_weights,
        "accuracy": {"method": found.method, **accuracy},
    }


def _random_state(cell: PreparedCell) -> tuple[Any, ...]:
    states = [torch.get_rng_state()]
    accelerator = getattr(cell.device, "module", None)
    if hasattr(accelerator, "get_rng_state"):
        states.append(accelerator.get_rng_state())  # type: ignore[union-attr]
    numpy = sys.modules.get("numpy")
    numpy_next = numpy.random.random() if numpy else None
    return (random.getstate(), numpy_next, *(state.tolist() for state in states))
