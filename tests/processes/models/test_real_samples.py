"""Samples of different shapes, a file of texts, and accuracy as a cosine or a score."""

import pytest

transformers = pytest.importorskip("transformers")

FACTORIES = """
import time, torch

def samples():
    return [torch.randn(4, length, 8) for length in (5, 9, 3, 7, 11, 6)]

def with_samples(model, **more):
    inputs = more.pop("samples", None) or samples()
    return model, inputs[0], {"samples": inputs, **more}

def varied():
    return with_samples(torch.nn.Linear(8, 8))

def loops():
    return with_samples(lambda x: sum(x[:, i] for i in range(x.shape[1])))

def misfit():
    return with_samples(torch.nn.Linear(8, 8), samples=[*samples()[:2], torch.randn(4, 5, 7)])

def raising_score():
    return with_samples(torch.nn.Linear(8, 8), score=lambda outputs: 1 / 0)

def signs():
    def score(outputs):
        return sum(float((x[..., 0] > 0).float().mean()) for x in outputs) / len(outputs)
    return with_samples(lambda x: x.abs() + 0.001, score=score)

TABLE = torch.randn(50, 16, generator=torch.Generator().manual_seed(0))

def pool(ids, mask):
    return (TABLE[ids] * mask[..., None]).sum(1)

def half_a_pool(ids, mask):
    return pool(ids, mask) * (torch.arange(16) < 8)

def as_long_as_wide():
    return pool, (torch.randint(50, (2, 16)), (torch.arange(16) < torch.tensor([[3], [8]])).long())

def with_a_tail():
    def model(x):
        time.sleep(0.02 * (len(x) > 1))
        return x + 1
    return with_samples(model, samples=[torch.ones(1 + (i >= 95)) for i in range(100)])

def nudged(model, inputs):
    return lambda x: model(x) * 1.01

def flips_a_column(model, inputs):
    return lambda x: model(x) * torch.tensor([-1.0] + [1.0] * 7)

def wrong_for_one_item(model, inputs):
    def call(x):
        y = model(x)
        return torch.cat([y[:3], y[3:].flip(-1)]) if x.shape[1] == 7 else y
    return call
"""
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b", "c", "é"]
TEXTS = ["a b", "c", "a b c é a", "b b b", "é", "c a"]


@pytest.fixture
def search(project):
    project.write("own.py", FACTORIES)

    def call(model, fusers, *flags):
        out = project.new_out()
        words = ["--fusers", fusers, "--budget", "0", *flags, "--out", out]
        return project.call("fastest", model, *words, out=out)

    return call


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """A folder with a tiny encoder and a tiny decoder, each with its tokenizer."""
    root = tmp_path_factory.mktemp("hub")
    (root / "vocab.txt").write_text("\n".join(WORDS), "utf-8")
    small = {"vocab_size": len(WORDS), "hidden_size": 16, "intermediate_size": 32}
    small |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    models = {
        "bert": transformers.BertModel(transformers.BertConfig(**small)),
        "llama": transformers.LlamaForCausalLM(transformers.LlamaConfig(**small)),
    }
    for name, model in models.items():
        model.save_pretrained(root / name)
        tokenizer = transformers.BertTokenizer(str(root / "vocab.txt"), strip_accents=False)
        tokenizer.save_pretrained(root / name)
    return root


def test_a_way_that_compiles_again_for_each_shape_is_not_ok(project):
    project.write("own.py", FACTORIES)
    benchmarks = [{"model": "own.py:varied"}, {"model": "own.py:loops"}]
    result = project.run({"fusers": ["eager", "aot_eager"], "benchmarks": benchmarks})
    assert result["varied/-/aot_eager"]["status"] == "ok"
    assert result["loops/-/aot_eager"]["status"] == "fallback"


@pytest.mark.parametrize(
    ("factory", "flags", "message"),
    [
        ("misfit", [], "samples[2] (input [4, 5, 7]) does not fit the model"),
        ("raising_score", [], "`score` fails on the list of 6 outputs: ZeroDivisionError"),
        ("varied", ["--max-score-drop", "0.1"], "needs a `score` function"),
    ],
)
def test_bad_samples_stop_the_search_before_it_starts(search, factory, flags, message):
    result = search(f"own.py:{factory}", "eager,jit", *flags)
    assert result.code == 2 and message in result.stderr and "jit" not in result.stdout


def test_features_are_not_taken_for_padding_if_there_are_as_many(project):
    project.write("own.py", FACTORIES)
    manifest = {
        "fusers": ["eager", "fn:own.py:half_a_pool"],
        "benchmarks": {"model": "own.py:as_long_as_wide"},
    }
    assert [record["status"] for record in project.run(manifest).records] == ["ok", "wrong"]


def test_percentiles_cover_every_sample(project):
    project.write("own.py", FACTORIES)
    manifest = {"fusers": "eager", "latency": 20, "benchmarks": {"model": "own.py:with_a_tail"}}
    latency = project.run(manifest).records[0]["latency"]
    assert latency["calls"] == 100 and latency["max_s"] >= 0.02


def test_the_lowest_cosine_of_any_item_counts(search):
    fusers = "eager,own.py:nudged,own.py:wrong_for_one_item"
    close, far = search("own.py:varied", fusers, "--min-cosine", "0.9").records[1:]
    assert (close["status"], close["accuracy"]["cosine"]) == ("ok", pytest.approx(1, abs=1e-5))
    assert far["status"] == "wrong" and far["accuracy"]["cosine"] < 0.9


def test_the_score_is_the_users_own(search):
    fusers = "eager,own.py:nudged,own.py:flips_a_column"
    kept, lost = search("own.py:signs", fusers, "--max-score-drop", "0.1").records[1:]
    assert (kept["status"], kept["accuracy"]["score"], kept["accuracy"]["eager_score"]) == (
        "ok",
        1,
        1,
    )
    assert (lost["status"], lost["accuracy"]["score"]) == ("wrong", 0)


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n\r\n")]
)
def test_each_line_is_a_text_and_padding_is_not_counted(project, hub, encoding, newline):
    (project.path / "texts.txt").write_bytes(newline.join(TEXTS).encode(encoding))
    benchmark = {"model": f"hf:{hub / 'bert'}", "shapes": {"texts": "texts.txt", "batch": 2}}
    (record,) = project.run({"fusers": "eager", "benchmarks": [benchmark]}).records
    tokens = sum(len(text.split()) + 2 for text in TEXTS)
    assert record["items_per_s"] * record["time_s"] == pytest.approx(tokens / 3)


@pytest.mark.parametrize(("content", "message"), [(None, "texts.txt"), (" \n\n", "has no text")])
def test_a_missing_or_empty_file_of_texts_is_refused(project, search, hub, content, message):
    if content:
        project.write("texts.txt", content)
    result = search(f"hf:{hub / 'bert'}", "eager", "--shape", "texts=texts.txt")
    assert result.code == 2 and message in result.stderr and not result.records


def test_a_generation_has_the_time_to_its_first_token(project, hub):
    (project.path / "texts.txt").write_text("\n".join(TEXTS), "utf-8")
    shapes = {"texts": "texts.txt", "batch": 2, "task": "generate", "new": 30}
    benchmark = {"model": f"hf:{hub / 'llama'}", "shapes": shapes}
    (record,) = project.run({"fusers": "eager", "benchmarks": [benchmark]}).records
    assert 0 < record["first_token_s"] < record["time_s"]
    assert record["items_per_s"] * record["time_s"] == pytest.approx(2 * 30)
