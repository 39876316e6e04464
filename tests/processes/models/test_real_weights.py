"""Where the weights of a model by name come from. Hubs are folders and stand-ins, not servers."""

import importlib.util
import socket
import sys
import threading
import types

import pytest
import torch

from benchcell_child import devices
from benchcell_child.cell.build import build
from benchcell_child.contract.downloads import FindModel, ModelFound
from benchcell_child.contract.workload import Workload
from benchcell_child.roles.download import find_model

transformers = pytest.importorskip("transformers")

SMALL = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
SMALL |= {"num_attention_heads": 2, "vocab_size": 50}


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    asked = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: asked.append(address) or [])
    monkeypatch.setattr(socket, "setdefaulttimeout", lambda seconds: None)
    yield
    assert not asked


@pytest.fixture
def bert():
    return transformers.BertModel(transformers.BertConfig(architectures=["BertModel"], **SMALL))


def find(model, download=False):
    return find_model(Workload(model, real_weights=True), FindModel(download))


def built(model, **fields):
    return build(Workload(model, **fields), devices.open_device("cpu"))


def test_a_cached_checkpoint_is_loaded_without_the_network_or_a_thread(tmp_path, monkeypatch, bert):
    repository = tmp_path / "models--someone--bert"
    snapshot = repository / "snapshots" / ("a" * 40)
    bert.config.save_pretrained(snapshot)
    torch.save(bert.state_dict(), snapshot / "pytorch_model.bin")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr(threading.Thread, "start", lambda thread: pytest.fail(thread.name))
    loaded = built("hf:someone/bert", real_weights=True)
    assert loaded.model.pooler.dense.weight.equal(bert.pooler.dense.weight)
    assert loaded.evidence == {"weights": "pretrained"}
    absent = find("hf:someone/else")
    assert absent.download_may_help and not absent.has_config


def test_a_folder_with_only_a_config_has_nothing_to_download(tmp_path, bert):
    bert.config.save_pretrained(tmp_path)
    found = find(f"hf:{tmp_path}")
    assert "weights could not be loaded" in found.problem
    assert found.has_config and not found.download_may_help


def test_a_damaged_checkpoint_is_no_weights(tmp_path, bert):
    bert.config.save_pretrained(tmp_path)
    (tmp_path / "model.safetensors").write_text("not a checkpoint")
    assert "weights could not be loaded" in find(f"hf:{tmp_path}").problem


def test_a_checkpoint_that_lacks_used_weights_is_not_real(tmp_path, bert):
    bert.save_pretrained(tmp_path)
    bert.config.architectures = ["BertForSequenceClassification"]
    bert.config.save_pretrained(tmp_path)
    assert "classifier.weight" in find(f"hf:{tmp_path}").problem


def test_a_checkpoint_may_lack_weights_that_nothing_uses(tmp_path):
    model = transformers.Dinov2Model(transformers.Dinov2Config(image_size=28, **SMALL))
    del model.embeddings.mask_token
    model.save_pretrained(tmp_path)
    assert find(f"hf:{tmp_path}") == ModelFound()
    evidence = built(f"hf:{tmp_path}", real_weights=True).evidence
    assert evidence["not_in_checkpoint"] == ["embeddings.mask_token"]


def test_only_the_child_that_is_told_to_downloads_a_vision_model(tmp_path, monkeypatch):
    def get_model(name, weights):
        model = torch.nn.Conv2d(3, 1, 1)
        if weights:
            model.load_state_dict(torch.hub.load_state_dict_from_url(published.as_uri()))
        return model

    published, real = tmp_path / "net.pth", torch.nn.Conv2d(3, 1, 1)
    torch.save(real.state_dict(), published)
    models = types.SimpleNamespace(get_model=get_model, list_models=lambda module: ["net"])
    monkeypatch.setitem(sys.modules, "torchvision", types.SimpleNamespace(models=models))
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    assert find("torchvision:net").download_may_help
    assert find("torchvision:net", download=True) == find("torchvision:net") == ModelFound()
    assert built("torchvision:net", real_weights=True).model.weight.equal(real.weight)


def test_a_run_says_which_weights_each_group_had(project, bert):
    bert.save_pretrained(project.path / "real")
    bert.config.save_pretrained(project.path / "bare")
    benchmarks = [
        {"model": "hf:real", "shapes": [{"seq": 4}, {"seq": 4, "pretrained": False}]},
        {"model": "hf:bare", "shapes": [{"seq": 4}, {"seq": 4, "pretrained": True}]},
    ]
    result = project.run({"fusers": "eager", "dtypes": "bfloat16", "benchmarks": benchmarks})
    real, refused, bare, demanded = result.records
    weights = [record["evidence"]["weights"] for record in (real, refused, bare)]
    assert weights == ["pretrained", "random", "random"]
    assert "no file named" in bare["evidence"]["missing_weights"]
    assert demanded["status"] == "error" and "`pretrained: true`, but" in demanded["reason"]
    assert "random weights" in " ".join(result.stdout.split())
    assert "downloading" not in result.stderr


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("onnxscript"), reason="needs ONNX Runtime")
def test_fastest_uses_the_real_weights_and_its_code_takes_the_mask(project, bert):
    bert.save_pretrained(project.path / "real")
    flags = ["--shape", "seq=8", "--fusers", "eager,jit,onnxruntime", "--budget", "0s"]
    records = project.call("fastest", "hf:real", *flags, "--out", "out").records
    assert [(r["status"], r["evidence"]["weights"]) for r in records] == [("ok", "pretrained")] * 3
