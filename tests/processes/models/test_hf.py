"""The inputs and labels of Hugging Face models, for each kind of model."""

import pytest
import torch

from benchcell_child.contract.modes import MODES
from benchcell_child.failures import BadModel
from benchcell_child.models import hf
from benchcell_child.models.factory import BuildContext

transformers = pytest.importorskip("transformers")

SMALL = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
SMALL |= {"num_attention_heads": 2}
TEXT = {"vocab_size": 50, **SMALL}
IMAGE = {"image_size": 16, "patch_size": 8, **SMALL}
BART = {"vocab_size": 50, "d_model": 16, "encoder_layers": 1, "decoder_layers": 1}
BART |= {"encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
CLIP = {
    "text_config": {"eos_token_id": 49, "max_position_embeddings": 77, **TEXT},
    "vision_config": IMAGE,
}
DECODER = {**TEXT, "model_type": "bert", "vocab_size": 20}
DECODER |= {"is_decoder": True, "add_cross_attention": True}


def build(folder, pretrained=False, seq=8):
    context = BuildContext(MODES["train"], torch.device("cpu"), None, {})
    return hf.build(f"hf:{folder}", context, batch=2, seq=seq, pretrained=pretrained)


def save_config(folder, name, settings):
    getattr(transformers, name).config_class(architectures=[name], **settings).save_pretrained(
        folder
    )
    return folder


@pytest.mark.parametrize("pretrained", [False, True])
def test_weights_are_float32_whatever_they_were_saved_in(tmp_path, pretrained):
    transformers.BertModel(transformers.BertConfig(**TEXT)).bfloat16().save_pretrained(tmp_path)
    model = build(tmp_path, pretrained).model
    assert {weight.dtype for weight in model.parameters()} == {torch.float32}


def test_a_model_for_text_and_images_runs_on_text_without_a_cache(tmp_path):
    text = {"num_key_value_heads": 2, "head_dim": 8, **TEXT}
    settings = {"text_config": text, "vision_config": SMALL}
    result = build(save_config(tmp_path, "Gemma3ForConditionalGeneration", settings))
    output = result.model(**result.inputs)
    assert output.past_key_values is None and output.loss.isfinite()


KINDS = [
    ("BertForMaskedLM", TEXT),
    ("BertForPreTraining", TEXT),
    ("BertForNextSentencePrediction", TEXT),
    ("BertForTokenClassification", TEXT),
    ("BertForQuestionAnswering", TEXT),
    ("BertForMultipleChoice", TEXT),
    ("BertForSequenceClassification", {"num_labels": 1, **TEXT}),
    ("BertForSequenceClassification", {"problem_type": "multi_label_classification", **TEXT}),
    ("GPT2ForSequenceClassification", TEXT),
    ("LlamaForSequenceClassification", {"eos_token_id": [2, 3], **TEXT}),
    ("BartForSequenceClassification", BART),
    ("BartForQuestionAnswering", BART),
    ("T5ForSequenceClassification", {"vocab_size": 50, "d_model": 16, "d_ff": 8, "num_layers": 1}),
    ("MarianMTModel", {"pad_token_id": 49, "decoder_start_token_id": 49, **BART}),
    ("EncoderDecoderModel", {"encoder": {"model_type": "bert", **TEXT}, "decoder": DECODER}),
    ("VisionEncoderDecoderModel", {"encoder": {"model_type": "vit", **IMAGE}, "decoder": DECODER}),
    ("CLIPModel", CLIP),
    ("SiglipModel", {"text_config": TEXT, "vision_config": IMAGE}),
    ("BlipForConditionalGeneration", {"text_config": TEXT, "vision_config": IMAGE}),
    ("ViTForImageClassification", IMAGE),
]


@pytest.mark.parametrize(("name", "settings"), KINDS, ids=[name for name, _ in KINDS])
def test_each_kind_of_model_runs_and_computes_its_own_loss(tmp_path, name, settings):
    result = build(save_config(tmp_path, name, settings))
    loss = result.model(**result.inputs).loss
    assert loss.isfinite() and loss.requires_grad
    if "input_ids" in result.inputs:
        assert result.inputs["attention_mask"].equal(torch.ones_like(result.inputs["input_ids"]))


def test_the_limit_of_a_model_that_keeps_positions_for_padding_is_exact(tmp_path):
    save_config(tmp_path, "RobertaModel", {"max_position_embeddings": 34, **TEXT})
    result = build(tmp_path, seq=32)
    result.model(**result.inputs)
    with pytest.raises(BadModel, match="seq is 33, and this model takes at most 32 tokens"):
        build(tmp_path, seq=33)


@pytest.mark.parametrize(
    ("name", "settings", "seq"), [("BertModel", TEXT, 128), ("CLIPModel", CLIP, 77)]
)
def test_the_default_length_is_one_that_the_model_takes(tmp_path, name, settings, seq):
    result = build(save_config(tmp_path, name, settings), seq=None)
    assert result.inputs["input_ids"].shape == (2, seq)
