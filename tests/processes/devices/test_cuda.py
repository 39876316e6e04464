"""Real runs on a CUDA device. Each test makes its own run, so that they can run in parallel."""

import importlib.util
import json
import os

import pytest
import torch
from project import codes

from benchcell.processes.machine import gpus

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

GRAPHS = {"name": "graphs", "use": "inductor", "compile_mode": "reduce-overhead"}
MIB = 1 << 20


@pytest.fixture(autouse=True)
def share_the_gpu(monkeypatch):
    """Gives each of pytest's workers a lock of its own. No test here needs a precise time."""
    monkeypatch.setattr(gpus, "physical_name", lambda *_: f"test-{os.getpid()}")


@pytest.fixture
def run(project):
    """Gives a function that runs one benchmark on CUDA, and returns its records."""

    def run_benchmark(model, fusers, *flags, **settings):
        manifest = {"devices": "cuda", "fusers": fusers, "benchmarks": {"model": model, **settings}}
        return project.run(manifest, *flags).records

    return run_benchmark


def own_fuser(name):
    return {"name": name, "use": f"on_cuda.py:{name}"}


def assert_all_ok(records):
    assert records
    assert [(r["id"], r["reason"]) for r in records if r["status"] != "ok"] == []


def test_cuda_runs_from_a_forked_template(run):
    for record in run("mlp", ["eager", "jit"], modes=["eval", "train"]):
        assert (record["status"], record["launch"]) == ("ok", "fork")
        assert record["peak_memory_bytes"] > 3 * 256 * 256 * 4


def test_a_template_that_has_imported_the_compilers_still_forks(run):
    records = run("pointwise", ["eager", "inductor"])
    assert [(r["status"], r["launch"]) for r in records] == [("ok", "fork")] * 2
    assert records[1]["evidence"]["compile_threads"] == 1


@pytest.mark.skipif(not importlib.util.find_spec("transformers"), reason="no transformers")
def test_a_template_that_has_imported_transformers_still_forks(run):
    (record,) = run("mlp", "eager", preload="transformers.modeling_utils")
    assert (record["status"], record["launch"]) == ("ok", "fork")


def test_a_call_of_many_tiny_kernels_is_launch_bound_until_it_is_a_graph(run):
    eager, graph = run("on_cuda.py:many_tiny_kernels", ["eager", "cudagraphs"])
    assert_all_ok([eager, graph])
    assert "launch-bound" in codes(eager)
    assert 0.5 < graph["device_time_s"] / eager["device_time_s"] < 2


@pytest.mark.skipif(not importlib.util.find_spec("pynvml"), reason="no nvidia-ml-py")
def test_nvml_describes_the_gpu_and_sees_another_process_on_it(run):
    _keeps_a_context = torch.ones(1, device="cuda")
    (record,) = run("pointwise", "eager")
    machine, clocks = record["machine"], record["evidence"]["clocks_mhz"]
    assert machine["accelerator_uuid"] in gpus._uuids() and machine["accelerator_driver"]
    assert 0 < clocks["sm"] <= clocks["sm_limit"]
    assert "device-shared" in codes(record)


def test_the_buffer_that_flushes_the_cache_is_not_the_models_memory(run):
    (warm,), (cold,) = (run("pointwise", "eager", cache=cache) for cache in ("warm", "cold"))
    assert cold["peak_memory_bytes"] == warm["peak_memory_bytes"]


def test_cuda_runs_in_spawned_children(run):
    (record,) = run("mlp", "eager", "--launch", "spawn")
    assert (record["status"], record["launch"]) == ("ok", "spawn")


@pytest.mark.parametrize("model", ["side_stream", "replaces_the_timers"])
def test_work_on_another_stream_is_timed(run, model):
    (record,) = run(f"on_cuda.py:{model}", "eager")
    assert record["status"] == "ok" and record["time_s"] > 0.003


@pytest.mark.parametrize(("mode", "replays"), [("eval", 1), ("train", 2)])
def test_cuda_graphs_are_seen_to_replay(run, mode, replays):
    records = run("mlp", [GRAPHS, "cudagraphs"], modes=mode)
    assert_all_ok(records)
    assert [r["evidence"]["cuda_graph_replays"] for r in records] == [replays] * 2


@pytest.mark.parametrize("model", ["writes_to_its_input", "computes_on_the_cpu"])
def test_a_call_that_replays_no_cuda_graph_is_a_fallback(run, model):
    plain, *graphed = run(f"on_cuda.py:{model}", ["inductor", GRAPHS, "cudagraphs"])
    assert_all_ok([plain])
    outcomes = [(r["status"], r["evidence"]["cuda_graph_replays"]) for r in graphed]
    assert outcomes == [("fallback", 0)] * 2


def test_peak_memory_includes_the_activations_of_a_cuda_graph(run):
    for record in run("on_cuda.py:wide_activation", ["eager", GRAPHS]):
        assert 256 * MIB < record["peak_memory_bytes"] < 768 * MIB


def test_a_cuda_graph_that_ignores_new_input_values_is_wrong(run):
    (record,) = run("mlp", [own_fuser("graph_of_a_stale_copy")])
    assert record["status"] == "wrong" and "other input values" in record["reason"]


def test_tf32_excuses_the_rounding_of_a_convolution_and_no_more(run):
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this GPU has no TF32")
    fusers = map(own_fuser, ("without_tf32", "truncated_to_tf32", "two_percent_off"))
    exact, truncated, off = run("conv", list(fusers), shapes={"batch": 8, "channels": 64})
    assert_all_ok([exact, truncated])
    assert truncated["evidence"]["allow_tf32"] == {"matmul": False, "cudnn": True}
    assert exact["evidence"]["allow_tf32"] == {"matmul": False, "cudnn": False}
    assert off["status"] == "wrong"


def test_a_fuser_that_switches_tf32_on_for_matrix_products_is_wrong(run):
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this GPU has no TF32")
    (record,) = run("linear", [own_fuser("tf32_matmul")], shapes={"m": 256})
    assert record["status"] == "wrong"


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("conv", {"modes": "train", "shapes": {"batch": 8}}),
        ("transformer", {"modes": "train", "dtypes": "amp-float16"}),
        ("transformer", {"dtypes": "bfloat16"}),
        ("on_cuda.py:atomics", {"dtypes": ["float32", "float16"]}),
        ("on_cuda.py:dropout", {"modes": "train"}),
        ("mlp", {"dynamic": "batch"}),
    ],
)
def test_inductor_passes_the_output_check(run, model, settings):
    assert_all_ok(run(model, ["eager", "inductor"], **settings))


def test_aoti_runs_or_says_that_the_toolkit_is_missing(run):
    (record,) = run("mlp", "aoti")
    assert record["status"] == "ok" or "CUDA toolkit" in record["reason"]


def test_torchscript_fuses_on_cuda(run):
    assert_all_ok(run("pointwise", ["te", "old"]))


def test_a_full_device_is_out_of_memory(run):
    (record,) = run("on_cuda.py:too_large", "eager")
    assert record["status"] == "oom"


def test_packed_embedding_tables_run_or_lack_a_kernel(run):
    shapes = [{"weights": "int8", "pooling": "none"}, {"weights": "int2"}]
    int8, int2 = run("tbe:torch", "eager", shapes=shapes)
    assert_all_ok([int8])
    assert int2["status"] == "ok" or "lacks a kernel" in int2["reason"]


@pytest.mark.skipif(not importlib.util.find_spec("torchao"), reason="no torchao")
def test_a_quantisation_that_cuda_has_no_kernel_for_is_skipped(run):
    fusers = [
        {"name": scheme, "use": "eager", "quantize": scheme}
        for scheme in ("int8-dynamic", "int4-weight-only")
    ]
    fitting = run("linear", fusers, shapes={"m": 32}, dtypes="bfloat16")
    assert_all_ok(fitting)
    unfit = run("linear", fusers, shapes={"m": 32, "n": 2044}, dtypes="float32")
    assert [record["status"] for record in unfit] == ["skipped"] * 2


def test_a_profile_lists_kernels(project):
    manifest = {"devices": "cuda", "fusers": "eager", "benchmarks": {"model": "pointwise"}}
    (saved,) = project.run(manifest, "--profile").out.rglob("operators.json")
    names = [operator["name"] for operator in json.loads(saved.read_text())]
    kernels = [name for name in names if not name.startswith("host: ")]
    assert kernels and all("kernel" in name for name in kernels)
    assert any(name.startswith("host: aten::") for name in names)
