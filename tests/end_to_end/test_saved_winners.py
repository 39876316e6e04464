"""The package that `fastest --output FOLDER` writes, used in a new interpreter."""

import json
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest
import torch

from benchcell.search.ways import choices
from benchcell_child.packaging import trying

MODEL = """
import torch

class Pool(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.out = torch.nn.Embedding(50, 32), torch.nn.Linear(32, 16)

    def forward(self, ids, mask, scale=2):
        pooled = (self.embed(ids) * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return {"vector": self.out(pooled) * scale, "kind": "mean"}

def sample(batch, length):
    mask = torch.arange(length) < torch.randint(1, length + 1, (batch, 1))
    return {"ids": torch.randint(50, (batch, length)), "mask": mask.long()}

def pool():
    torch.manual_seed(0)
    model = Pool()
    samples = [sample(*shape) for shape in [(4, 9), (4, 5), (3, 12), (4, 7), (2, 6), (4, 10)]]
    return model, samples[0], {"samples": samples}

def layers():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 32))
    samples = [torch.randn(8, length, 32) for length in (9, 5, 12, 7, 6, 10)]
    return model, samples[0], {"samples": samples}

class Total(torch.nn.Linear):
    def forward(self, x):
        return self.total.add_(super().forward(x)) * 1

def streaming():
    model = Total(8, 8)
    model.register_buffer("total", torch.zeros(2, 8))
    return model, torch.randn(2, 8), {"reset": lambda: model.total.zero_()}

def short_only():
    def model(x):
        return x * 2 if x.shape[1] <= 16 else x * 3
    samples = [torch.randn(2, length) for length in (9, 5, 12)]
    return model, samples[0], {"samples": samples}
"""
WITH_ARRAYS = """
import numpy as np, winner
model = winner.load()
calls = {}
for shape in [(4, 9), (1, 1), (7, 40)]:
    ids = np.arange(shape[0] * shape[1]).reshape(shape) % 50
    calls[shape] = model(ids, mask=np.ones_like(ids))
    assert calls[shape]["kind"] == "mean" and isinstance(calls[shape]["vector"], np.ndarray)
print("torch" in sys.modules)
if "torch" not in sys.modules:
    for outside in (-1, 50):
        try:
            print(model(ids * 0 + outside, ids))
        except ValueError as error:
            assert "from 0 to 49" in str(error)

import net, torch
eager = net.pool()[0]
for shape, output in calls.items():
    ids = torch.arange(shape[0] * shape[1]).view(shape) % 50
    want, got = eager(ids, torch.ones_like(ids))["vector"], model(ids, torch.ones_like(ids))
    torch.testing.assert_close(torch.as_tensor(output["vector"]), want, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(got["vector"], want, atol=1e-4, rtol=1e-4)
"""


@pytest.fixture
def save(project, monkeypatch):
    """Saves the named way, whether it is the fastest or not."""
    ranked = choices.ranked

    def call(factory, way, *flags):
        def only_the_way(*args, **kwargs):
            return [record for record in ranked(*args, **kwargs) if record.fuser == way]

        monkeypatch.setattr(choices, "ranked", only_the_way)
        project.write("net.py", MODEL)
        ways = ",".join(dict.fromkeys(["eager", way]))
        words = ["--fusers", ways, "--budget", "0", "--output", "winner", *flags]
        out = project.new_out()
        return project.call("fastest", f"net.py:{factory}", *words, "--out", out, out=out)

    return call


def used(project, code):
    """Runs code where benchcell cannot be imported, and returns what it printed."""
    blocked = "import sys; sys.modules['benchcell'] = sys.modules['benchcell_child'] = None\n"
    done = subprocess.run(
        [sys.executable, "-c", blocked + textwrap.dedent(code)],
        cwd=project.path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    ("way", "needs_torch"),
    [
        ("onnxruntime", False),
        pytest.param("openvino", False, marks=pytest.mark.slow),
        pytest.param("eager", True, marks=pytest.mark.slow),
        pytest.param("jit", True, marks=pytest.mark.slow),
        pytest.param("aoti", True, marks=pytest.mark.slow),
    ],
)
def test_a_package_serves_shapes_that_the_search_never_saw(project, save, way, needs_torch):
    result = save("pool", way)
    record = result[f"pool/-/{way}"]
    assert result.code == 0 and record["startup_s"] > 0 and record["process_memory_bytes"] > 0
    (project.path / "net.py").rename(project.path / "elsewhere.py")  # it needs no factory
    assert used(project, WITH_ARRAYS.replace("net", "elsewhere")) == [str(needs_torch)]


def test_the_larger_inputs_that_try_a_package_are_padded_at_the_end():
    samples = [(torch.arange(size) < torch.tensor([[2], [size]])).long() for size in (4, 6)]
    built, forms = SimpleNamespace(samples=samples), [{"shape": [2, None]}]
    masks = [unseen.inputs for unseen in trying._unseen_inputs(built, forms)]
    assert max(mask.shape[1] for mask in masks) == 13
    assert all((mask.diff() <= 0).all() for mask in masks)


def test_a_package_refuses_what_it_would_get_wrong_and_checks_the_machine(project, save):
    assert save("short_only", "onnxruntime").code == 0
    code = """
    import numpy as np, winner
    x = np.ones((2, 16), "float32")
    for call in (
        lambda: winner.load()(x).max(),
        lambda: winner.load()(np.ones((2, 17), "float32")),
        lambda: winner.load()(x.astype("float64")),
        lambda: winner.load()(x[0]),
        lambda: winner.load()(x, y=x),
        lambda: winner.load(threads=0),
    ):
        try:
            print(call())
        except (ValueError, RuntimeError) as error:
            print(error)
    """
    right, too_long, dtype, rank, extra, threads = used(project, code)
    assert right == "2.0" and "x.shape[1] <= 16" in too_long and "float32, not float64" in dtype
    assert "must have the shape" in rank and "y cannot be given" in extra and "from 1" in threads

    file = project.path / "winner/model.json"
    described = json.loads(file.read_text())
    described["requires"]["cpu_features"] = ["a_later_flag"]
    described["requires"]["versions"]["onnxruntime"] = ">=99.0"
    file.write_text(json.dumps(described))
    lacking = used(project, code)[0]
    assert "onnxruntime>=99.0" in lacking and "a CPU with a_later_flag" in lacking

    edited = save("short_only", "onnxruntime")
    assert edited.code == 2 and "has been edited" in edited.stderr
    assert json.loads(file.read_text()) == described


@pytest.mark.slow
def test_a_graph_that_would_drop_the_models_state_is_not_saved(project, save):
    record = save("streaming", "onnxruntime")["streaming/-/onnxruntime"]
    assert "keeps state" in record["evidence"]["cannot_save"]
    assert not (project.path / "winner").exists()


@pytest.mark.slow
@pytest.mark.parametrize("way", ["onnxruntime-int8", "onnxruntime-static-int8", "openvino-int8"])
def test_a_quantised_package_is_as_close_as_its_row_says(project, save, way):
    cosine = save("layers", way, "--min-cosine", "0.99")[f"layers/-/{way}"]["accuracy"]["cosine"]
    code = """
    import net, torch, winner
    eager, x = net.layers()[0], torch.randn(8, 20, 32)
    got, want = winner.load()(x).flatten(1), eager(x).flatten(1)
    print(float(torch.cosine_similarity(got, want).min()))
    """
    assert 0.99 <= cosine < 1 and 0.99 <= float(used(project, code)[0]) < 1 - 1e-6
