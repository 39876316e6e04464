"""Factories of real models with realistic samples. Each `seed` gives other samples."""

from __future__ import annotations

import itertools
import random
import re
from pydoc_data.topics import topics
from typing import Any

import torch

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_SUBJECTS = ("The film", "Her second novel", "The service at the new place by the station", "It")
_VERDICTS = {
    1: ("was a delight", "is far better than I had feared", "never bores", "has real charm"),
    0: ("was a mess", "is not as good as they say", "never gets going", "tries far too hard"),
}
_ENDINGS = (".", ", from start to finish.", ", and I have told all of my friends so.", ", really.")
Built = tuple[Any, Any, dict[str, Any]]


def sentences(seed: int) -> list[str]:
    """Returns 64 sentences of Python's own reference manual."""
    found = re.findall(
        r"[A-Z][a-z][^.*=>\"]{20,400}\.", " ".join(" ".join(topics.values()).split())
    )
    return random.Random(seed).sample(sorted(set(found)), 64)


def _batches(name: str, texts: list[str], batch: int) -> list[dict[str, Any]]:
    from transformers import AutoTokenizer

    tokenizer, starts = AutoTokenizer.from_pretrained(name), range(0, len(texts), batch)
    return [
        dict(tokenizer(texts[i : i + batch], padding=True, return_tensors="pt")) for i in starts
    ]


def minilm(batch: int, seed: int = 0) -> Built:
    from transformers import AutoModel

    samples = _batches(MINILM, sentences(seed), batch)
    return AutoModel.from_pretrained(MINILM), samples[0], {"samples": samples}


def classifier(batch: int, seed: int = 0) -> Built:
    """Its score is the accuracy on reviews that are put together from phrases of known meaning."""
    from transformers import AutoModelForSequenceClassification

    reviews = [
        (f"{subject} {verdict}{ending}", label)
        for label, verdicts in _VERDICTS.items()
        for subject, verdict, ending in itertools.product(_SUBJECTS, verdicts, _ENDINGS)
    ]
    texts, labels = zip(*random.Random(seed).sample(reviews, 64))

    def score(outputs: list[Any]) -> float:
        answers = torch.cat([output["logits"] for output in outputs]).argmax(1)
        return float((answers == torch.tensor(labels)).float().mean())

    keys = ("input_ids", "attention_mask")
    samples = [{key: one[key] for key in keys} for one in _batches(_CLASSIFIER, list(texts), batch)]
    model = AutoModelForSequenceClassification.from_pretrained(_CLASSIFIER)
    return model, samples[0], {"samples": samples, "score": score}


def resnet(seed: int = 0) -> Built:
    import timm

    noise = torch.Generator().manual_seed(seed)
    samples = [torch.randn(batch, 3, 128, 128, generator=noise) for batch in (4, 1, 2, 8)]
    return timm.create_model("resnet18.a1_in1k", pretrained=True), samples[0], {"samples": samples}
