"""The child that is timed."""

from __future__ import annotations

import gc

import torch

from ..cell import dynamic_shapes
from ..cell.preparation import PROFILING_CALLS, PreparedCell
from ..compilers import inductor_internals
from ..contract import system
from ..contract.messages import (
    Assign,
    Finish,
    Finished,
    ModelFacts,
    Prepare,
    Prepared,
    Quantity,
    TakeTurn,
    WarmedUp,
    WarmUp,
)
from ..contract.outcomes import Phase
from ..fusers import Proof
from ..tensors.snapshot import has_denormals, save
from ..timing.timer import Timer
from ..user_code import loading, relocation
from .conversation import Conversation


def serve_timed(assignment: Assign, job: Prepare, driver: Conversation) -> None:
    """Prepares the cell, and then answers requests to warm up, take a turn and finish."""
    cell = PreparedCell(assignment.workload, assignment.fuser, driver.start_phase)
    facts, dims = None, job.dynamic_dims
    digest, denormals = (cell.digest(), cell.has_denormals()) if job.first else (0, False)
    if job.first and cell.workload.dynamic != "static":
        dims = dynamic_shapes.find_dims(cell.built, cell.device)
        cell.threads.restore_count()
    cell.mark_dynamic(dims)
    driver.start_phase(Phase.COMPILE)
    with cell.adapter.explained():
        compile_s = cell.compile()
        if job.first:
            driver.start_phase(Phase.CHECK)
            outputs = cell.checked_call(cell.workload.seed)
            tensors = [leaf for leaf in outputs.values() if isinstance(leaf, torch.Tensor)]
            denormals = denormals or any(map(has_denormals, tensors))
            has_output = any(name.startswith("output") for name in outputs)
            facts = ModelFacts(digest, denormals, has_output, dims)
            if job.outputs:
                save(outputs, job.outputs)
            del outputs, tensors
    driver.send(Prepared(cell.device.shareable(), facts))

    cell.inputs.drop_spare_copies()
    restore = cell.inputs.restore if cell.inputs.mutated else None
    period = 1 + len(cell.built.more_inputs)
    timer = Timer(cell.call, cell.device, restore, cell.adapter.compilations, period)
    while (request := driver.receive()) is not None:
        if isinstance(request, WarmUp):
            _forget_preparation(cell)
            cell.threads.pin(request.cpus)
            slow_calls = timer.warm_up(request.fewest_calls)
            compile_s += timer.compiling_s - PROFILING_CALLS * timer.call_s
            driver.send(WarmedUp(timer.call_s, slow_calls))
        elif isinstance(request, TakeTurn):
            cell.threads.keep_pinned()
            driver.send(timer.turn(request.seconds))
        elif isinstance(request, Finish):
            driver.send(_finish(cell, compile_s, request.outputs, job.first))


def _forget_preparation(cell: PreparedCell) -> None:
    """Frees what the compiler and the check left behind, so that it is not measured."""
    gc.collect()
    gc.freeze()
    system.release_free_heap()
    cell.device.reset_peak_memory()


def _proof(cell: PreparedCell, first: bool) -> Proof:
    """Returns the fuser's proof that it ran, plus that of quantisation and dynamic shapes."""
    proof = cell.adapter.proof(cell.step)
    evidence, fallback, built = dict(proof.evidence), proof.fallback, cell.built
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


def _finish(cell: PreparedCell, compile_s: float, outputs: str | None, first: bool) -> Finished:
    readings = {Quantity(name): amount for name, amount in cell.built.work.items()}
    if (peak := cell.device.peak_memory()) is not None:
        readings[Quantity.PEAK_MEMORY] = peak
    if outputs:
        save(cell.checked_call(cell.workload.seed), outputs)
    proof = _proof(cell, first)
    if cell.adapter.compiles:
        readings[Quantity.COMPILE_TIME] = max(compile_s - inductor_internals.header_seconds(), 0.0)
    side = relocation.current()
    cell.inputs.changed()
    return Finished(
        readings=readings,
        evidence=proof.evidence,
        fallback=proof.fallback,
        not_eager=proof.not_eager,
        mutated_inputs=tuple(sorted(cell.inputs.mutated)),
        threads=torch.get_num_threads(),
        device_name=cell.device.name(),
        provenance=side.provenance() if side and first else None,
        sources=loading.user_files() if first else {},
    )
