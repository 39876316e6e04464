"""What is skipped, refused or left alone for a CUDA cell before any kernel runs."""

import types

import pytest
import torch
from torch.utils import cpp_extension

from benchcell_child.cell import build
from benchcell_child.contract.checks import CheckOutputs, CheckScope, CheckStage
from benchcell_child.contract.messages import Assign
from benchcell_child.contract.workload import Fuser, Workload
from benchcell_child.failures import BadModel, UnsupportedHere
from benchcell_child.fusers import open_adapter, quantization
from benchcell_child.models import basic
from benchcell_child.models.factory import FactoryResult
from benchcell_child.roles import reference
from benchcell_child.roles.extra_passes import _rank_operators

ON_CUDA = Workload("mlp", {}, device="cuda")


def raiser(error):
    def raise_it(*args, **kwargs):
        raise error

    return raise_it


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
        quantization._require_int8_matmul(1, torch.ones(32, 64), is_eager=True)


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


def build_on(device, monkeypatch, model, inputs):
    made = FactoryResult(model, inputs)
    monkeypatch.setattr(basic, "build", lambda *args, **shape: made)
    return build.build(
        Workload("mlp", {}), types.SimpleNamespace(torch_device=torch.device(device))
    )


@pytest.mark.parametrize("kind", [torch.Tensor.clone, torch.nn.Parameter])
def test_a_closures_tensor_moves_to_a_device_that_data_cannot(monkeypatch, kind):
    weight = kind(torch.ones(2))
    before = type(weight), weight.requires_grad
    build_on("meta", monkeypatch, lambda x: x * weight, torch.ones(2))
    assert weight.is_meta and (type(weight), weight.requires_grad) == before


@pytest.mark.parametrize(("device", "steps"), [("mps", ["cpu", "float64"]), ("cuda", ["float64"])])
def test_float64_runs_on_the_cpu_if_the_device_has_none(monkeypatch, device, steps):
    def prepare(workload, fuser, start_phase, adjust):
        assert adjust([]) == steps
        raise InterruptedError

    monkeypatch.setattr(build, "move", lambda done, device: [*done, device.type])
    monkeypatch.setattr(build, "cast", lambda done, dtype: [*done, str(dtype)[6:]])
    monkeypatch.setattr(reference, "PreparedCell", prepare)
    assignment = Assign(Workload("mlp", device=device), Fuser("eager", "eager"), {}, None, ())
    job = CheckOutputs(CheckStage.FLOAT64, CheckScope.ALL_CALLS, (), "")
    with pytest.raises(InterruptedError):
        reference.check_outputs(assignment, job, types.SimpleNamespace(start_phase=None))
