"""The CUDA code's decisions, on any machine, with stand-ins for what torch.cuda would answer."""

import types

import pytest
import torch
from torch.utils import cpp_extension

from benchcell_child.building import build
from benchcell_child.cell import dynamic_shapes, quantization
from benchcell_child.compilers import dynamo_internals, inductor_internals
from benchcell_child.contract.outcomes import Status
from benchcell_child.contract.workload import Fuser, Workload
from benchcell_child.devices import open_device
from benchcell_child.failures import BadModel, UnsupportedHere, failure_message
from benchcell_child.fusers import open_adapter
from benchcell_child.models import basic
from benchcell_child.models.factory import FactoryResult
from benchcell_child.roles.profile import _rank_operators

ON_CUDA = Workload("mlp", {}, device="cuda")


def raiser(error):
    def raise_it(*args, **kwargs):
        raise error

    return raise_it


@pytest.fixture
def cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", raiser(InterruptedError("the real wait")))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))
    device = open_device("cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)  # for torch's own profiler
    return device


@pytest.fixture
def restore_tf32_flags():
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    before = matmul.allow_tf32, cudnn.allow_tf32
    yield
    matmul.allow_tf32, cudnn.allow_tf32 = before


def test_a_model_cannot_replace_the_wait_for_the_device(cuda, monkeypatch):
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    with pytest.raises(InterruptedError):
        cuda.time(lambda: None, 1)


def test_peak_memory_adds_only_what_the_pools_of_graphs_hold(cuda, monkeypatch):
    segments = [
        {"segment_pool_id": (0, 0), "total_size": 5000, "allocated_size": 60},
        {"segment_pool_id": (0, 1), "total_size": 740, "allocated_size": 40},
    ]
    monkeypatch.setattr(torch.cuda, "memory_snapshot", lambda: segments)
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda: 100)
    assert cuda.peak_memory() == 800


@pytest.mark.usefixtures("restore_tf32_flags")
@pytest.mark.parametrize("matmul", [False, True])
@pytest.mark.parametrize("cudnn", [False, True])
def test_tf32_counts_only_for_an_operator_that_ran_under_its_own_flag(
    cuda, monkeypatch, matmul, cudnn
):
    torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = matmul, cudnn

    def uses_tf32(model):
        with cuda.watch_for_tf32() as answer:
            model(torch.ones(4, 4))
        return answer()

    models = (torch.nn.Linear(4, 4), torch.nn.Conv1d(4, 4, 1), torch.sin)
    assert list(map(uses_tf32, models)) == [matmul, cudnn, False]
    assert cuda.evidence() == {"allow_tf32": {"matmul": matmul, "cudnn": cudnn}}
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 5))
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
    monkeypatch, use, mode, options, asks_for_graphs, replays, skipped
):
    graph_class = type("CUDAGraph", (), {"replay": lambda graph: None})
    adapter = open_adapter(Fuser(use, use, options, compile_mode=mode), ON_CUDA)
    adapter.fuse(build.build(Workload("mlp", {}), open_device("cpu")))
    monkeypatch.setattr(torch.cuda, "CUDAGraph", graph_class)
    monkeypatch.setattr(dynamo_internals, "graphs", lambda: 10**6)
    monkeypatch.setattr(inductor_internals, "skipped_cuda_graphs", lambda: skipped)
    step = types.SimpleNamespace(call=lambda: [graph_class().replay() for _ in range(replays)])
    proof = adapter.proof(step)
    assert proof.evidence.get("cuda_graph_replays") == (replays if asks_for_graphs else None)
    assert bool(proof.fallback) == (asks_for_graphs and (skipped or not replays))


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", Status.OOM),
        ("CUDA driver error: CUDA_ERROR_OUT_OF_MEMORY", Status.OOM),
        ("cuFFT error: CUFFT_ALLOC_FAILED", Status.OOM),
        ("CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`", Status.OOM),
        ("CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasSgemm(handle)`", Status.ERROR),
        ("Could not run 'quantized::op' with arguments from the 'CUDA' backend.", Status.SKIPPED),
        ("Could not run 'aten::op' with arguments from the 'SparseCPU' backend.", Status.ERROR),
    ],
)
def test_the_errors_of_cudas_libraries_get_their_status(text, status):
    assert failure_message(RuntimeError(text)).status is status


def test_a_full_device_is_not_taken_for_a_missing_feature(monkeypatch):
    run_out = raiser(torch.cuda.OutOfMemoryError("CUDA out of memory"))
    cpu = open_device("cpu")
    with pytest.raises(torch.cuda.OutOfMemoryError):
        dynamic_shapes.prove(build.build(Workload("mlp", {}), cpu), cpu, run_out)
    monkeypatch.setattr(torch.Tensor, "__matmul__", run_out)
    with pytest.raises(torch.cuda.OutOfMemoryError):
        cpu.require_autocast(torch.bfloat16)


def test_aoti_is_skipped_without_the_cuda_toolkit(monkeypatch):
    monkeypatch.setattr(cpp_extension, "CUDA_HOME", None)
    monkeypatch.setattr(cpp_extension, "ROCM_HOME", None)
    with pytest.raises(UnsupportedHere, match="CUDA toolkit"):
        open_adapter(Fuser("aoti", "aoti"), ON_CUDA)


def test_quantisation_without_a_kernel_is_skipped(monkeypatch):
    with pytest.raises(UnsupportedHere, match="bfloat16"):
        quantization._require_int4_on_cuda(torch.float32)
    monkeypatch.setattr(torch, "_int_mm", raiser(RuntimeError("needs to be greater than 16")))
    with pytest.raises(UnsupportedHere, match="1 x 64 input and 32 outputs"):
        quantization._require_int8_matmul(1, torch.ones(32, 64))


def test_a_model_that_placed_itself_keeps_its_cpu_tensors(monkeypatch):
    model = torch.nn.Linear(2, 2, device="meta")
    model.learning_rate = torch.ones(1)
    placed = FactoryResult(model, torch.ones(2, device="meta"), placed=True)
    monkeypatch.setattr(basic, "build", lambda *args, **shape: placed)
    build.build(Workload("mlp", {}), types.SimpleNamespace(torch_device=torch.device("meta")))
    assert model.learning_rate.is_cpu


def test_a_model_on_two_gpus_is_refused(monkeypatch):
    tensors = [types.SimpleNamespace(device=torch.device("cuda", i), is_cuda=True) for i in (0, 1)]
    monkeypatch.setattr(build, "_all_tensors", lambda built: tensors)
    with pytest.raises(BadModel, match="uses cuda:1"):
        build._confirm_labels(None, torch.device("cuda"), None)


def test_a_kernels_share_is_of_the_call_without_the_profiler():
    on_gpu = types.SimpleNamespace(name="CUDA")
    kernel = types.SimpleNamespace(key="k", count=4, device_type=on_gpu, self_device_time_total=20)
    (operator,) = _rank_operators([kernel], calls=4, total_s=320e-6, call_s=10e-6)
    assert operator["share"] == pytest.approx(0.5)


def test_only_the_template_asks_nvml_whether_there_is_a_gpu(project):
    project.write("template.py", "import os; VARIABLES = dict(os.environ)")
    project.write(
        "nvml.py",
        """
        import os, template, torch

        def net():
            name = "PYTORCH_NVML_BASED_CUDA_CHECK"
            assert (template.VARIABLES.get(name), os.environ.get(name)) == ("1", None)
            return torch.sin, torch.ones(1)
        """,
    )
    manifest = {"fusers": "eager", "pythonpath": ".", "preload": "template"}
    (record,) = project.run({**manifest, "benchmarks": {"model": "nvml.py:net"}}).records
    assert (record["status"], record["reason"]) == ("ok", None)
