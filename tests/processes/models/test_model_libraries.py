"""Models by name: real transformers, from configs in folders, so that nothing is downloaded."""

import importlib.util

import pytest

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SMALL |= {"intermediate_size": 32, "vocab_size": 50}
CONFIGS = {
    "bert": {"architectures": ["BertForMaskedLM"], **SMALL},
    "gpt2": {"architectures": ["GPT2LMHeadModel"], "n_embd": 16, "n_layer": 1, "n_head": 2},
    "t5": {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2},
    "vit": {"architectures": ["ViTForImageClassification"], "image_size": 32, **SMALL},
}


@pytest.mark.slow
def test_encoders_decoders_both_and_vision_models_run_from_one_import(project):
    if not importlib.util.find_spec("transformers"):
        pytest.skip("transformers is not installed")
    for kind, config in CONFIGS.items():
        project.write(f"{kind}/config.json", {"model_type": kind, **config})
    manifest = {"fusers": "eager", "modes": ["eval", "train"], "shapes": {"batch": 2, "seq": 8}}
    manifest["benchmarks"] = [{"model": f"hf:{kind}"} for kind in CONFIGS]
    records = project.run({**manifest, "env": {"HF_HUB_OFFLINE": "1"}}).records
    assert [(r["status"], r["reason"], r["launch"]) for r in records] == [("ok", None, "fork")] * 8


def test_a_missing_library_is_skipped_with_its_install_command(project):
    if importlib.util.find_spec("timm"):
        pytest.skip("timm is installed")
    benchmarks = [{"model": "timm:resnet18"}, {"model": "torchbench:dcgan"}]
    timm, torchbench = project.run({"fusers": "eager", "benchmarks": benchmarks}).records
    assert (timm["skipped_by"], torchbench["skipped_by"]) == ("machine", "machine")
    assert "pip install timm" in timm["reason"]
    assert "git clone" in torchbench["reason"]


def test_a_torchbench_checkout_on_the_path_is_driven_through_its_interface(project):
    model = """
        import torch

        class Model:
            def __init__(self, test, device, batch_size=None):
                if test == "train":
                    raise NotImplementedError("only eval")
                assert (device, batch_size) == ("cpu", 3)

            def get_module(self):
                return torch.nn.Linear(2, 2), [torch.ones(3, 2)]
        """
    project.write("checkout/torchbenchmark/models/tiny/__init__.py", model)
    benchmark = {"model": "torchbench:tiny", "shapes": {"batch": 3}, "modes": ["eval", "train"]}
    ran, declined = project.run(
        {"fusers": "eager", "pythonpath": "checkout", "benchmarks": benchmark}
    ).records
    assert (ran["status"], declined["skipped_by"]) == ("ok", "model")


def test_a_library_that_fails_halfway_through_its_preload_reports_the_real_cause(project):
    init = "import torchbenchmark.util.helper\nimport a_missing_dependency\n"
    checkout = project.write("checkout/torchbenchmark/__init__.py", init).parents[1]
    project.write("checkout/torchbenchmark/util/helper.py", "")
    project.write("checkout/torchbenchmark/models/tiny/__init__.py", "")
    manifest = {"fusers": "eager", "benchmarks": {"model": "torchbench:tiny"}}
    env = {"PYTHONPATH": str(checkout)}
    (record,) = project.run({**manifest, "env": env}).records
    assert "a_missing_dependency" in record["reason"]
