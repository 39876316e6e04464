"""Prefill and decode steps of Hugging Face models."""

import pytest
import torch
from project import codes

from benchcell_child import devices
from benchcell_child.cell.build import build
from benchcell_child.cell.inputs import Inputs
from benchcell_child.contract.workload import Workload
from benchcell_child.failures import BadModel

transformers = pytest.importorskip("transformers")

SMALL = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("configs")
    configs = {
        "gpt2": transformers.GPT2Config(n_positions=32, **SMALL),
        "window": transformers.MistralConfig(
            sliding_window=4, num_key_value_heads=1, intermediate_size=32, **SMALL
        ),
        "t5": transformers.T5Config(vocab_size=50, d_model=16, d_ff=32, num_layers=1),
        "bert": transformers.BertConfig(architectures=["BertModel"], intermediate_size=8, **SMALL),
    }
    for name, config in configs.items():
        config.save_pretrained(folder / name)
    return folder


def built_for(folder, name, dtype="native", **shape):
    workload = Workload(f"hf:{folder / name}", {"batch": 2, "seq": 6, **shape}, dtype=dtype)
    return build(workload, devices.open_device("cpu"))


@pytest.mark.parametrize(
    ("name", "shape", "cached", "items"),
    [
        ("gpt2", {"task": "prefill"}, 6, 12),
        ("gpt2", {"task": "prefill", "context": 9}, 15, 12),
        ("gpt2", {"task": "decode"}, 7, 2),
        ("gpt2", {"task": "decode", "context": 0}, 1, 2),
        ("gpt2", {"task": "decode", "context": 31, "dtype": "bfloat16"}, 32, 2),
        ("window", {"task": "decode", "context": 9}, 10, 2),
        ("t5", {"task": "prefill"}, 1, 12),
        ("t5", {"task": "decode", "context": 9}, 10, 2),
    ],
)
def test_every_call_has_the_same_context(folder, name, shape, cached, items):
    built = built_for(folder, name, **shape)
    inputs, logits = Inputs(built), []
    for _ in range(3):
        inputs.restore()
        with torch.no_grad():
            output = built.model(**built.kwargs)
        assert output[1].get_seq_length() == cached
        logits.append(output.logits)
        inputs.find_changes()
    assert logits[0].shape == (2, 1, 50) and torch.equal(logits[0], logits[2])
    assert (built.work, built.unit) == ({"items": items}, "tokens")


@pytest.mark.parametrize(
    ("name", "shape", "problem"),
    [
        ("gpt2", {"task": "decode", "context": 32}, "takes at most 32 tokens"),
        ("bert", {"task": "decode"}, "a BertModel does not"),
        ("t5", {"task": "prefill", "context": 2}, "must be 0 for prefill"),
    ],
)
def test_a_step_that_the_model_cannot_take_says_why(folder, name, shape, problem):
    with pytest.raises(BadModel, match=problem):
        built_for(folder, name, **shape)


@pytest.mark.slow
def test_a_decode_step_is_checked_and_compiled_once(folder, project):
    project.write(
        "forgetful.py",
        """
        import copy

        def fuser(model, inputs):
            name = list(inputs)[-1]
            first = copy.deepcopy(inputs[name])

            def step(**inputs):
                for layer, old in zip(inputs[name].layers, first.layers):
                    layer.values = old.values
                return model(**inputs)

            return step
        """,
    )
    benchmark = {"model": f"hf:{folder / 'gpt2'}", "shapes": {"task": "decode", "context": 8}}
    fusers = ["eager", "aot_eager", "forgetful.py:fuser"]
    eager, compiled, forgetful = project.run({"fusers": fusers, "benchmarks": [benchmark]}).records
    assert [record["status"] for record in (eager, compiled, forgetful)] == ["ok", "ok", "wrong"]
    assert not codes(eager) and not codes(compiled)
    assert compiled["evidence"]["graphs"] == 1 and compiled["accuracy"]["new_values"]
    assert eager["items_per_s"] == pytest.approx(1 / eager["time_s"])
