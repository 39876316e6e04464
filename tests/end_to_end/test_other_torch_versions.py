"""Tests that need another version of torch. `make test-integration` sets the interpreters up."""

import os

import pytest
from project import variant

pytestmark = [pytest.mark.slow, pytest.mark.other_torch]


def interpreter(name):
    if name not in os.environ:
        pytest.skip(f"{name} is not set; make test-integration sets it")
    return os.environ[name]


def test_te_really_fuses_on_torch_2_0_with_its_knobs_and_kernels(project):
    old = variant("old-te", "te", cat_wo_conditionals=True, cuda_pointwise_block_size=256)
    old["python"] = interpreter("OLD_PYTHON")
    manifest = {"fusers": ["eager", old], "modes": ["eval", "backward"]}
    result = project.run({**manifest, "benchmarks": {"model": "pointwise"}}, "--dump-code")
    for record in result.records[1::2]:
        assert record["evidence"]["fusion_groups"] > 0
        assert record["evidence"]["flags"]["cuda_pointwise_block_size"] == 256
        assert record["speedup"]
    assert any("fused_" in path.read_text() for path in result.out.glob("code/*/kernel-0.txt"))


def test_what_torch_2_0_lacks_is_skipped(project):
    quantized = {"name": "int8", "use": "eager", "quantize": "int8-dynamic"}
    benchmarks = [
        {"model": "mlp", "fusers": ["aoti", quantized, variant("a", "inductor", freezing=True)]},
        {"model": "mlp", "fusers": "aot_eager", "dynamic": "batch"},
        {"model": "mlp", "fusers": "eager", "dtypes": ["float16", "amp-float16", "float8_e5m2"]},
    ]
    result = project.run({"benchmarks": benchmarks}, "--python", interpreter("OLD_PYTHON"))
    assert [record["skipped_by"] for record in result.records] == ["machine"] * 7


def test_xla_waits_for_its_lazy_work_and_gets_its_flags(project):
    env = {"PJRT_DEVICE": "CPU", "XLA_FLAGS": f"--xla_dump_to={project.path}/hlo"}
    benchmark = {"model": "mlp", "shapes": {"batch": 256, "width": [64, 1024]}}
    manifest = {"devices": "xla", "env": env, "fusers": ["eager", "openxla"]}
    flags = ["--python", interpreter("XLA_PYTHON")]
    records = project.run({**manifest, "benchmarks": benchmark}, *flags).records
    assert [record["status"] for record in records] == ["ok"] * 4
    assert all(large["time_s"] > 0.001 for large in records[2:])  # a billion operations
    assert list((project.path / "hlo").iterdir())


def test_torchvision_and_timm_models_run_by_name(project):
    names = ["torchvision:resnet18", "timm:resnet18", "timm:resnet81"]
    manifest = {"fusers": "eager", "shapes": {"batch": 2, "size": 32}, "modes": ["eval", "train"]}
    manifest["benchmarks"] = [{"model": name} for name in names]
    records = project.run(manifest, "--python", interpreter("XLA_PYTHON")).records
    assert [(r["status"], r["launch"]) for r in records[:4]] == [("ok", "fork")] * 4
    assert "did you mean 'resnet18'" in records[4]["reason"]
