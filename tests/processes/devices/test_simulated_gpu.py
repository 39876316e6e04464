"""The child's code for accelerators, on the simulated GPU. Time is virtual, and so exact."""

import types

import pytest
import torch
from gpu_fixtures import sim

from benchcell_child import devices
from benchcell_child.cell import build, dynamic_shapes
from benchcell_child.compilers import dynamo_internals, inductor_internals
from benchcell_child.contract.messages import DeviceReport
from benchcell_child.contract.outcomes import Status
from benchcell_child.contract.workload import Fuser, Workload
from benchcell_child.failures import failure_message
from benchcell_child.fusers import open_adapter
from benchcell_child.timing import accelerators, timer

MIB, KERNEL_S = sim.MIB, 200e-6
UNCHANGED_INPUTS = types.SimpleNamespace(
    need_restoring=False, restore=lambda: None, find_changes=lambda thorough=True: []
)


def measure(device, call, cold=False, before_turn=lambda: None):
    """Does what a timed child does, and returns its time, device time and report."""
    flush = device.cache_flusher(1) if cold else None
    child = timer.Timer(call, device, UNCHANGED_INPUTS, lambda: 0, flush_cache=flush)
    child.warm_up(3)
    accelerators.settle_clock(child, device)
    before_turn()
    time_s = child.turn(0.002).time_s
    device.after_turn()
    report = device.report()
    busy_s = accelerators.busy_seconds(child, device)
    return types.SimpleNamespace(time_s=time_s, busy_s=busy_s, report=report)


@pytest.mark.parametrize("stream", [0, 1])
def test_a_kernel_on_any_stream_is_timed_at_the_full_clock(gpu, device, stream):
    result = measure(device, lambda: gpu.launch(KERNEL_S, stream))
    assert result.time_s == pytest.approx(KERNEL_S, rel=0.03)
    assert result.busy_s == pytest.approx(KERNEL_S)


def test_kernels_that_overlap_count_once(gpu, device):
    result = measure(device, lambda: [gpu.launch(KERNEL_S, stream) for stream in (0, 1)])
    assert result.busy_s == pytest.approx(KERNEL_S, rel=0.03)


def test_the_device_time_leaves_out_the_wait_for_launches(gpu, device):
    def call():
        for _ in range(10):
            gpu.launch(2e-6)

    eager, graph = measure(device, call), measure(device, gpu.CUDAGraph(call).replay)
    assert eager.time_s == pytest.approx(10 * sim.LAUNCH_S, rel=0.02)
    assert (eager.busy_s, graph.busy_s) == pytest.approx((20e-6, 20e-6))
    assert graph.time_s == pytest.approx(20e-6, rel=0.02)


def test_there_is_no_device_time_where_the_profiler_sees_nothing(gpu, device):
    assert measure(device, lambda: gpu.wait(KERNEL_S)).busy_s is None
    assert measure(devices.open_device("xpu"), lambda: gpu.launch(KERNEL_S)).busy_s is None


def test_a_cold_call_reads_from_memory_and_the_flush_is_not_counted(gpu, device):
    def call():
        gpu.launch(reads_bytes=40 * MIB)

    from_memory_s = 40 * MIB / sim.BYTES_PER_S
    assert measure(device, call).busy_s == pytest.approx(from_memory_s / sim.L2_SPEEDUP)
    cold = measure(device, call, cold=True)
    assert cold.busy_s == pytest.approx(from_memory_s)
    assert cold.time_s == pytest.approx(sim.LAUNCH_S + from_memory_s + sim.SYNCHRONIZE_S)
    assert device.peak_memory() == 0


def test_a_hungry_kernel_is_timed_after_it_has_throttled(gpu, device):
    result = measure(device, lambda: gpu.launch(KERNEL_S, is_hungry=True))
    assert result.time_s == pytest.approx(KERNEL_S * sim.FULL_MHZ / sim.THROTTLED_MHZ, rel=0.03)
    assert result.report.throttled_by == ("its power limit",)


def test_throttling_is_reported_even_if_the_turns_escape_it(gpu, device):
    def sibling_runs():
        gpu.wait(2 * sim.IDLE_AFTER_S)
        gpu.launch(sim.RAMP_S)

    report = measure(
        device, lambda: gpu.launch(KERNEL_S, is_hungry=True), before_turn=sibling_runs
    ).report
    assert report.throttled_by == ("its power limit",)
    clocks = report.clocks_mhz
    assert (clocks["sm"], clocks["sm_under_load"]) == (sim.FULL_MHZ, sim.THROTTLED_MHZ)


def test_nvml_gives_what_it_can(gpu):
    def report():
        return measure(devices.open_device("cuda"), lambda: gpu.launch(KERNEL_S)).report

    uuid = f"GPU-{sim.UUID}"
    clocks = {"sm": 2000, "sm_under_load": 2000, "sm_limit": 2000, "memory": 2619}
    assert report() == DeviceReport(uuid, sim.DRIVER, clocks, processes=1)
    gpu.nvml.refused = {"nvmlDeviceGetClockInfo", "nvmlDeviceGetComputeRunningProcesses"}
    assert report() == DeviceReport(uuid, sim.DRIVER, {"sm_limit": 2000})
    gpu.nvml.error = Exception  # as pynvml's NVMLLibraryMismatchError is
    assert report() == DeviceReport(uuid, sim.DRIVER, {"sm_limit": 2000})
    gpu.nvml.refused = {"nvmlInit"}
    assert report() == DeviceReport(uuid)


@pytest.mark.parametrize(("foreign_mib", "has_to_retry"), [(0, False), (500, True)])
def test_the_allocators_retries_are_counted(gpu, device, foreign_mib, has_to_retry):
    def call():
        for size in (300 * MIB, 400 * MIB):
            gpu.allocate(size).free()
        gpu.launch(0.05)

    gpu.memory.foreign_bytes = foreign_mib * MIB
    assert bool(measure(device, call).report.allocation_retries) == has_to_retry


def test_a_model_cannot_replace_the_wait_for_the_device(gpu, device):
    gpu.synchronize = lambda: None
    assert device.time(lambda: gpu.launch(KERNEL_S), 1) > KERNEL_S


def test_peak_memory_has_a_graphs_pool_but_not_the_cache(gpu, device):
    gpu.allocate(10 * MIB)
    graph = gpu.CUDAGraph(lambda: gpu.allocate(200 * MIB).free())
    device.reset_peak_memory()
    gpu.allocate(3 * MIB).free()
    gpu.allocate(5 * MIB).free()
    graph.replay()
    assert device.peak_memory() == 215 * MIB


def test_peak_memory_under_the_asynchronous_allocator_is_unknown_once_there_is_a_graph(gpu):
    gpu.allocator_backend = "cudaMallocAsync"
    device = devices.open_device("cuda")
    gpu.allocate(5 * MIB).free()
    assert device.peak_memory() == 5 * MIB
    gpu.CUDAGraph(lambda: gpu.allocate(200 * MIB).free()).replay()
    assert device.peak_memory() is None


@pytest.fixture
def restore_tf32_flags():
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    before = matmul.allow_tf32, cudnn.allow_tf32
    yield
    matmul.allow_tf32, cudnn.allow_tf32 = before


@pytest.mark.usefixtures("restore_tf32_flags")
@pytest.mark.parametrize("matmul", [False, True])
@pytest.mark.parametrize("cudnn", [False, True])
def test_tf32_counts_only_for_an_operator_that_ran_under_its_own_flag(gpu, device, matmul, cudnn):
    torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = matmul, cudnn

    def uses_tf32(model):
        with device.watch_for_tf32() as answer:
            model(torch.ones(4, 4))
        return answer()

    models = (torch.nn.Linear(4, 4), torch.nn.Conv1d(4, 4, 1), torch.sin)
    assert list(map(uses_tf32, models)) == [matmul, cudnn, False]
    assert device.evidence() == {"allow_tf32": {"matmul": matmul, "cudnn": cudnn}}
    gpu.capability = (7, 5)
    assert not any(map(uses_tf32, models))


@pytest.mark.parametrize(
    ("use", "mode", "options", "asks_for_graphs"),
    [
        ("cudagraphs", None, {}, True),
        ("inductor", "reduce-overhead", {}, True),
        ("inductor", "max-autotune", {}, True),
        ("inductor", None, {"triton.cudagraphs": True}, True),
        ("inductor", "max-autotune", {"triton.cudagraphs": False}, False),
        ("inductor", "max-autotune-no-cudagraphs", {}, False),
    ],
)
@pytest.mark.parametrize(("replays", "skipped"), [(0, False), (2, False), (1, True)])
def test_cuda_graphs_need_a_replay_and_no_skip(
    gpu, device, monkeypatch, use, mode, options, asks_for_graphs, replays, skipped
):
    adapter = open_adapter(Fuser(use, use, options, mode), Workload("mlp", device="cuda"))
    built = build.build(Workload("mlp"), device)
    adapter.apply(built.model, built.samples, adapter.options)
    monkeypatch.setattr(dynamo_internals, "graphs", lambda: 10**6)
    monkeypatch.setattr(inductor_internals, "skipped_cuda_graphs", lambda: skipped)
    graph = gpu.CUDAGraph(gpu.launch)
    step = types.SimpleNamespace(call=lambda: [graph.replay() for _ in range(replays)])
    proof = adapter.proof(step)
    assert proof.evidence.get("cuda_graph_replays") == (replays if asks_for_graphs else None)
    assert bool(proof.fallback) == (asks_for_graphs and (skipped or not replays))


@pytest.mark.parametrize("library", sim.LIBRARY_ERRORS)
def test_a_library_that_finds_the_gpu_full_is_out_of_memory(gpu, library):
    gpu.allocate(sim.CAPACITY_BYTES)
    with pytest.raises(RuntimeError) as raised:
        gpu.start_library(library)
    assert failure_message(raised.value).status is Status.OOM


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasSgemm(handle)`", Status.ERROR),
        ("Could not run 'quantized::op' with arguments from the 'CUDA' backend.", Status.SKIPPED),
        ("Could not run 'aten::op' with arguments from the 'SparseCPU' backend.", Status.ERROR),
    ],
)
def test_other_errors_are_not_taken_for_a_full_gpu(text, status):
    assert failure_message(RuntimeError(text)).status is status


def test_a_full_device_is_not_taken_for_a_missing_feature(gpu, device, monkeypatch):
    def run_out(*args):
        gpu.allocate(2 * sim.CAPACITY_BYTES)

    with pytest.raises(torch.cuda.OutOfMemoryError):
        dynamic_shapes.prove(build.build(Workload("mlp"), device), device, run_out)
    monkeypatch.setattr(torch.Tensor, "__matmul__", run_out)
    with pytest.raises(torch.cuda.OutOfMemoryError):
        device.require_autocast(torch.bfloat16)
