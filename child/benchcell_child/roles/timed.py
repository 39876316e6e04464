"""The child that is timed."""

from __future__ import annotations

import dataclasses
import gc

import torch

from ..cell import dynamic_shapes
from ..cell.benchmarked import require_same_machinery
from ..cell.inputs import USE_RESET
from ..check.opaque_recorder import OpaqueRecorder
from ..check.recorder import Recorder
from ..check.samples import blaming_sample
from ..compilers import inductor_setup
from ..contract import system
from ..contract.messages import (
    Assign,
    Finish,
    Finished,
    Prepare,
    Prepared,
    Quantity,
    Readings,
    TakeTurn,
    TimeSingleCalls,
    TryNewValues,
    WarmedUp,
    WarmUp,
)
from ..contract.outcomes import Phase
from ..contract.profiles import ListPackages, ProfileOperators, TraceLines
from ..failures import BadModel
from ..fusers import Proof
from ..packaging.saving import save_package
from ..preparation import PROFILING_CALLS, PreparedCell
from ..profiling.own_code import list_packages
from ..profiling.profiler import Profiler
from ..timing import accelerators, heap
from ..timing.first_token import first_token_share
from ..timing.of_tests import CountedTimer, FreeTimer
from ..timing.threads import is_alone
from ..timing.timer import Timer
from ..user_code import loading, packages, project_files, relocation
from .conversation import Conversation

# To find the memory that a call needs, this many are made, or as many as fit in the time.
_WEIGHED_CALLS, _WEIGHING_S = 32, 0.05


def serve_timed(assignment: Assign, job: Prepare, driver: Conversation) -> None:
    """Prepares the cell, and then answers requests to warm up, take a turn and finish."""
    is_checked = job.recording is not None
    cell = PreparedCell(
        assignment.workload, assignment.fuser, driver.start_phase, is_checked=is_checked
    )
    kind = OpaqueRecorder if cell.built.is_opaque else Recorder
    recorder = kind(cell, job.recording) if job.first else None
    profiler = Profiler(cell, assignment.tree, job.names_kernels) if job.profiled else None
    dims = job.dynamic_dims
    if job.first and cell.workload.dynamic != "static":
        dims = dynamic_shapes.find_dims(cell.built, cell.device)
        cell.threads.restore_count()
    cell.mark_dynamic(dims)
    driver.start_phase(Phase.COMPILE)
    if cell.adapter.compiles:
        cell.device.load_libraries(cell.built.modules)
        cell.adapter.load_compiler()
    with cell.adapter.explained():
        with blaming_sample(cell, 0):
            compile_s, facts = cell.compile(), None
        if assignment.fuser.package and (refusal := save_package(cell)):
            cell.built = dataclasses.replace(
                cell.built, evidence={**cell.built.evidence, "cannot_save": refusal}
            )
        if recorder:
            driver.start_phase(Phase.CHECK)
            facts = recorder.before_timing()
            compile_s += recorder.compile_s
    timer, period = _new_timer(cell), len(cell.built.samples)
    if cell.test:
        require_same_machinery(cell.workload)
    cell.device.reset_peak_memory()  # frees cached blocks, which the next child needs to compile
    turns = timer.turns if isinstance(timer, CountedTimer) else None
    driver.send(Prepared(cell.device.shareable(), facts, turns))

    ordinary: Readings = {}  # those from before a second warm-up, which changes the allocator
    while (request := driver.receive()) is not None:
        if isinstance(request, WarmUp):
            if timer.call_s:
                ordinary = _readings(cell, timer, compile_s)
            else:  # frees what the compiler and the check left behind
                gc.collect()
                gc.freeze()
                system.release_free_heap()
                cell.device.reset_peak_memory()
            if request.steady:
                heap.make_steady()
            cell.threads.pin(request.cpus)
            timer.stopwatch.open(len(request.cpus))
            slow_calls = timer.warm_up(request.fewest_calls)
            if cell.device.asynchronous and not turns:
                accelerators.settle_clock(timer, cell.device)
            driver.send(WarmedUp(period * (timer.call_s + timer.between_s), slow_calls))
        elif isinstance(request, TakeTurn):
            cell.threads.keep_pinned()
            turn = timer.turn(request.seconds, request.rewarming_samples)
            cell.device.after_turn()
            driver.send_often(dataclasses.replace(turn, is_alone=is_alone()))
        elif isinstance(request, TimeSingleCalls):
            cell.threads.keep_pinned()
            driver.send_often(timer.single_calls(request.count))
        elif isinstance(request, ListPackages):
            driver.send(list_packages())
        elif isinstance(request, TraceLines) and profiler:
            cell.threads.keep_pinned()
            driver.send_often(profiler.trace_lines(request, timer))
        elif isinstance(request, ProfileOperators) and profiler:
            driver.send(profiler.profile_operators(request, timer))
        elif isinstance(request, Finish):
            timer.stopwatch.close()
            readings = ordinary or _readings(cell, timer, compile_s)
            driver.send(_finish(cell, timer, readings, request.weigh, recorder))
        elif isinstance(request, TryNewValues) and recorder:
            driver.start_phase(Phase.CHECK)
            driver.send(recorder.try_new_values(timer))


def _new_timer(cell: PreparedCell) -> Timer:
    device, compilations = cell.device, cell.adapter.compilations
    is_cold = cell.workload.cache == "cold"
    flush = device.cache_flusher(cell.workload.threads) if is_cold else None
    if not cell.test:
        return Timer(cell.call, device, cell.inputs, compilations, len(cell.built.samples), flush)
    if cell.workload.counted and cell.test.pedantic:
        return CountedTimer(cell.test, device, flush)
    return FreeTimer(cell.test, device, compilations, flush)


def _proof(cell: PreparedCell, first: bool) -> Proof:
    """Returns the fuser's proof that it ran, plus that of quantisation and dynamic shapes."""
    proof = cell.adapter.proof(cell.step)
    fallback, built = proof.fallback, cell.built
    evidence = {**cell.device.evidence(), **proof.evidence, **built.evidence}
    if cell.quantizer:
        evidence.update(cell.quantizer.evidence)
        fallback = fallback or cell.quantizer.fallback
    if first and (varying := built.varying_dims()):
        free = {
            path: [dim for dim in dims if dim not in proof.fixed_dims.get(path, ())]
            for path, dims in varying.items()
        }
        evidence["dynamic_dims"] = {path: dims for path, dims in free.items() if dims}
    if first and built.dynamic_dims:
        if not fallback and (others := dynamic_shapes.other_batches(built)):
            fallback = dynamic_shapes.prove(built, cell.device, lambda x: cell.step.on(x).call())
            evidence["batch_sizes"] = [dynamic_shapes.batch_of(built), *others]
            evidence.update(cell.adapter.proof(cell.step).evidence)
        if not fallback and not evidence["dynamic_dims"]:
            fallback = "it specialises: the compiler made a constant of every marked dimension"
    return Proof(evidence, fallback, proof.not_eager)


def _peak_memory(cell: PreparedCell) -> int | None:
    if cell.adapter.hides_device_memory and cell.workload.device != "cpu":
        return None
    peak, copies = cell.device.peak_memory(), cell.inputs.bytes_of_copies(cell.device.torch_device)
    return None if peak is None else max(peak - copies, 0)


def _readings(cell: PreparedCell, timer: Timer, compile_s: float) -> Readings:
    """Returns what has been measured besides the turns. `compile_s` includes the first calls."""
    readings = {Quantity(name): amount for name, amount in cell.built.work.items()}
    if (peak := _peak_memory(cell)) is not None:
        readings[Quantity.PEAK_MEMORY] = peak
    if cell.adapter.compiles:
        not_compiling_s = PROFILING_CALLS * timer.call_s + inductor_setup.header_seconds()
        readings[Quantity.COMPILE_TIME] = max(compile_s + timer.compiling_s - not_compiling_s, 0.0)
    return readings


def _needed_memory(cell: PreparedCell, timer: Timer) -> int | None:
    """Returns the peak of a few more calls, which does not depend on the layout of the heap."""

    def measure() -> int | None:
        timer.sample(1)  # what a call keeps for the next one moves out of the heap
        system.release_free_heap()
        cell.device.reset_peak_memory()
        timer.sample(min(timer.calls_in(_WEIGHING_S), _WEIGHED_CALLS))
        return max((_peak_memory(cell) or 0) - cell.device.libraries_bytes(), 0)

    return heap.without_gaps(measure) if cell.workload.device == "cpu" else _peak_memory(cell)


def _finish(
    cell: PreparedCell,
    timer: Timer,
    readings: Readings,
    weigh: bool,
    recorder: Recorder | OpaqueRecorder | None,
) -> Finished:
    """Makes the final report. Only a cell's first child has a recorder."""
    may_call = not isinstance(timer, CountedTimer)
    if cell.test:
        require_same_machinery(cell.workload)
    if weigh and may_call and (needed := _needed_memory(cell, timer)) is not None:
        readings[Quantity.NEEDED_MEMORY] = needed
    if cell.workload.generates:
        readings[Quantity.FIRST_TOKEN] = first_token_share(cell.built, cell.step, timer)
    device_report = cell.device.report()
    if changed := cell.between_calls.find_changes():
        raise BadModel(
            f"the model began to change {changed[0]} while it was timed, in a way that torch does "
            f"not record, so its calls saw different inputs; {USE_RESET}"
        )
    if recorder:
        recorder.after_timing(timer)
        is_visible = cell.device.asynchronous and may_call
        if is_visible and (busy_s := accelerators.busy_seconds(timer, cell.device)):
            readings[Quantity.DEVICE_TIME] = busy_s
    cell.inputs.restore()  # a proof may call the model again
    proof = _proof(cell, first=recorder is not None)
    side = relocation.current()
    return Finished(
        readings=readings,
        evidence={**proof.evidence, **(packages.evidence() if recorder else {})},
        fallback=proof.fallback,
        not_eager=proof.not_eager,
        mutated_inputs=cell.mutated_inputs(),
        not_finite=recorder.not_finite if recorder else None,
        unit=cell.built.unit if Quantity.ITEMS in readings else None,
        threads=torch.get_num_threads(),
        device_name=cell.device.name(),
        device=device_report,
        provenance=side.provenance() if side and recorder else None,
        sources=loading.user_files(),
        files_read=project_files.files_read() if recorder else {},
    )
