"""Hugging Face models whose configs have several parts, or name a dtype."""

import pytest
import torch

from benchcell_child.contract.modes import MODES
from benchcell_child.models import hf
from benchcell_child.models.factory import BuildContext

transformers = pytest.importorskip("transformers")

SMALL = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
SMALL |= {"num_attention_heads": 2}


def build(folder, pretrained=False):
    context = BuildContext(MODES["train"], torch.device("cpu"), None, {})
    return hf.build(f"hf:{folder}", context, batch=2, seq=8, pretrained=pretrained)


@pytest.mark.parametrize("pretrained", [False, True])
def test_weights_are_float32_whatever_they_were_saved_in(tmp_path, pretrained):
    config = transformers.BertConfig(vocab_size=50, **SMALL)
    transformers.BertModel(config).bfloat16().save_pretrained(tmp_path)
    model = build(tmp_path, pretrained).model
    assert {weight.dtype for weight in model.parameters()} == {torch.float32}


def test_a_model_for_text_and_images_runs_on_text_without_a_cache(tmp_path):
    transformers.Gemma3Config(
        text_config={"vocab_size": 50, "num_key_value_heads": 2, "head_dim": 8, **SMALL},
        vision_config=SMALL,
        architectures=["Gemma3ForConditionalGeneration"],
    ).save_pretrained(tmp_path)
    result = build(tmp_path)
    output = result.model(**result.inputs)
    assert output.past_key_values is None and output.loss.isfinite()
