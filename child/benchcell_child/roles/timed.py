"""The child that is timed."""

from __future__ import annotations

import gc

import torch

from ..cell import dynamic_shapes
from ..cell.preparation import PROFILING_CALLS, Listen, PreparedCell, Say
from ..contract import system
from ..contract.channel import Message
from ..contract.workload import Fuser, Workload
from ..fusers import Proof
from ..startup import compiler_setup
from ..tensors.snapshot import has_denormals, save
from ..timing.timer import Timer
from ..user_code import loading, relocation


def serve_member(job: Message, say: Say, listen: Listen) -> None:
    cell = PreparedCell(Workload(**job["workload"]), Fuser(**job["fuser"]), say)
    facts = cell.describe() if job["first"] else {}
    if job["first"] and cell.workload.dynamic != "static":
        facts["dynamic_dims"] = dynamic_shapes.find_dims(cell.subject, cell.device)
        cell.threads.restore_count()
    cell.mark_dynamic(facts.get("dynamic_dims") or job.get("dynamic_dims") or {})
    say({"type": "phase", "phase": "compile"})
    with cell.adapter.explained():
        compile_s = cell.compile()
        if job["first"]:
            say({"type": "phase", "phase": "check"})
            _check_call(cell, job["outputs"], facts)
    say({"type": "prepared", "shareable": cell.device.shareable(), **facts})

    cell.inputs.drop_spare_copies()
    restore = cell.inputs.restore if cell.inputs.mutated else None
    period = 1 + len(cell.subject.more_inputs)
    timer = Timer(cell.call, cell.device, restore, cell.adapter.compilations, period)
    while (order := listen()) is not None:
        if order["type"] == "warmup":
            _forget_preparation(cell)
            cell.threads.pin(order["cpus"])
            slow_calls = timer.warm_up(order["calls"])
            compile_s += timer.compiling_s - PROFILING_CALLS * timer.call_s
            say({"type": "warm", "slow_calls": slow_calls, "call_s": timer.call_s})
        elif order["type"] == "turn":
            cell.threads.keep_pinned()
            say(timer.turn(order["seconds"]))
        else:
            say(_finish(cell, compile_s, order["outputs"], job["first"]))


def _check_call(cell: PreparedCell, path: str | None, facts: Message) -> None:
    outputs = cell.checked_call(cell.workload.seed)
    facts["no_output"] = not any(name.startswith("output") for name in outputs)
    facts["denormals"] |= any(
        has_denormals(leaf) for leaf in outputs.values() if isinstance(leaf, torch.Tensor)
    )
    if path:
        save(outputs, path)


def _forget_preparation(cell: PreparedCell) -> None:
    """Keeps what the compiler and the check left behind out of the peak, and out of the time."""
    gc.collect()
    gc.freeze()
    system.release_free_heap()
    cell.device.reset_peak_memory()


def _proof(cell: PreparedCell, first: bool) -> Proof:
    """The fuser's own, with what quantisation and dynamic shapes add to it."""
    proof = cell.adapter.proof(cell.step)
    evidence, fallback, built = dict(proof.evidence), proof.fallback, cell.subject
    if cell.quantizer:
        evidence.update(cell.quantizer.evidence)
        fallback = fallback or cell.quantizer.fallback
    if first and built.dynamic_dims:
        free = {
            path: [dim for dim in dims if dim not in proof.fixed_dims.get(path, ())]
            for path, dims in built.dynamic_dims.items()
        }
        evidence["dynamic_dims"] = {path: dims for path, dims in free.items() if dims}
        if not fallback and (others := dynamic_shapes.other_batches(built)):
            fallback = dynamic_shapes.prove(built, cell.device, lambda x: cell.step_on(x).call())
            evidence["batch_sizes"] = [dynamic_shapes.batch_of(built), *others]
            evidence.update(cell.adapter.proof(cell.step).evidence)
        if not fallback and not evidence["dynamic_dims"]:
            fallback = "it specialises: the compiler made a constant of every marked dimension"
    return Proof(evidence, fallback, proof.not_eager)


def _finish(cell: PreparedCell, compile_s: float, outputs: str | None, first: bool) -> Message:
    peak = cell.device.peak_memory()
    if outputs:
        save(cell.checked_call(cell.workload.seed), outputs)
    proof = _proof(cell, first)
    side = relocation.current()
    cell.inputs.changed()
    compile_s -= sum(compiler_setup.header_seconds)
    return {
        "type": "finished",
        "compile_s": max(compile_s, 0.0) if cell.adapter.compiles else None,
        "peak_memory_bytes": peak,
        "evidence": proof.evidence,
        "provenance": side.provenance() if side and first else None,
        "sources": loading.user_files() if first else {},
        "fallback": proof.fallback,
        "not_eager": proof.not_eager,
        "mutated": sorted(cell.inputs.mutated),
        "threads": torch.get_num_threads(),
        "device_name": cell.device.name(),
    }
