"""The tensorexpr microbenchmarks: their maths, and bytes and operations counted by hand."""

import numpy as np
import pytest
import torch

from benchcell.manifest.overrides import Overrides
from benchcell.manifest.targets import load_targets
from benchcell_child.contract.model_catalogue import MODELS
from benchcell_child.contract.modes import MODES
from benchcell_child.models.factory import BuildContext
from benchcell_child.models.tensorexpr import build

NAMES = [name for name in MODELS if name.startswith("tensorexpr:")]
MNK = {"M": 2, "N": 3, "K": 5}
IMAGE = {"N": 2, "C": 3, "H": 5, "W": 7}
CONV = {"kernel_size": 3, "N": 2, "iC": 4, "H": 5, "W": 7, "oC": 8}
CONCAT = {"I1_D1": 2, "I1_D2": 3, "I2_D1": 2, "I2_D2": 5, "concat_dim": 1}
# The start of a name, a shape, the elements read plus those written, and the operations.
COUNTS = [
    ("element_split_rand_like", {"N": 10}, 10, None),
    ("element_shared_rand_like", {"N": 10}, 10, None),
    ("element_split", {"N": 10}, 40 + 10, None),
    ("element_shared", {"N": 10}, 10 + 10, None),
    ("simple_element", {"N": 10}, 10 + 10, None),
    ("broadcast_split", MNK, 6 + 15 + 6 + 10 + 30, None),
    ("broadcast_shared", MNK, 6 + 15 + 10 + 30, None),
    ("broadcast_row", MNK, 6 + 10 + 30, None),
    ("broadcast_mid", MNK, 6 + 15 + 30, None),
    ("broadcast_col", MNK, 10 + 15 + 30, None),
    ("broadcast_3args", {**MNK, "L": 7}, 6 + 10 + 35 + 210, None),
    ("reduce_row", MNK, 30 + 2, None),
    ("reduce_mid", MNK, 30 + 3, None),
    ("reduce_col", MNK, 30 + 5, None),
    ("reduce_full", {"M": 9}, 9 + 1, None),
    ("reduce2d_inner", {"dim0": 2, "dim1": 7}, 14 + 2, None),
    ("reduce2d_outer", {"dim0": 2, "dim1": 7}, 14 + 7, None),
    ("softmax", {"M": 2, "N": 3}, 6 + 6, None),
    ("swish", {"M": 2, "N": 3}, 6 + 6, None),
    ("concat", CONCAT, 16 + 16, None),
    ("batch_matmul", {"B": 7, **MNK}, 42 + 105 + 70, 420),
    ("attention", {"b": 2, "t_q": 3, "t_k": 5, "n": 7}, 42 + 70 + 7 + 7 + 30, None),
    ("rnn_eltwise", {"b": 2, "hs": 3}, 19 * 6, None),
    ("conv", CONV, 280 + 288 + 8 + 240, 240 * 2 * 36),
    ("depthwise_conv", CONV, 280 + 72 + 8 + 240, 240 * 2 * 9),
    *((name, IMAGE, 210 + 210, None) for name in ("batchnorm", "instance_norm", "layernorm")),
    *((name, {**IMAGE, "kernel_size": 3}, 210 + 90, None) for name in ("maxpool", "avgpool")),
]


def built(name, mode="eval", dtype=None, **shape):
    name = "tensorexpr:" + name.removeprefix("tensorexpr:")
    setting = BuildContext(MODES[mode], torch.device("cpu"), dtype, {})
    return build(name, setting, **{**MODELS[name].shape, **shape})


def test_the_shipped_manifest_has_all_75():
    assert [b.name for b in load_targets(["tensorexpr"], Overrides(), print)] == NAMES
    assert len(NAMES) == 64 + 11


@pytest.mark.parametrize("name", [name for name in NAMES if "dynamic" not in name])
def test_bytes_and_operations_match_a_count_by_hand(name):
    _, shape, elements, flops = next(c for c in COUNTS if name.startswith(f"tensorexpr:{c[0]}"))
    forward = built(name, **shape).work
    assert (forward["bytes"], forward.get("flops")) == (4 * elements, flops)
    assert built(name, dtype=torch.float64, **shape).work["bytes"] == 8 * elements
    if "rand_like" not in name:
        both = built(name, "backward", **shape).work
        assert (both["bytes"], both.get("flops")) == (8 * elements, flops and 3 * flops)


def test_a_dynamic_variant_has_inputs_of_many_sizes_and_counts_their_mean():
    case = built("simple_dynamic_element", N=1200)
    sizes = [len(x) for (x,) in case.samples]
    assert (sizes[0], len(set(sizes)) > 4, min(sizes) >= 1000) == (1200, True, True)
    assert case.work["bytes"] == 8 * np.mean(sizes)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm_cell(x, hx, b_ih, b_hh, c):
    i, f, g, _ = np.split(x + hx + b_ih + b_hh, 4, axis=1)
    return sigmoid(f) * c + sigmoid(i) * np.tanh(g)


FORMULAS = {
    "element_split_div": lambda a, b, c, d: a / (b + 1e-4) + c / (d + 1e-4),
    "element_shared_sin": lambda a: sum(np.sin(a + i / 1000) for i in range(4)),
    "broadcast_shared_max": lambda a, b, d: np.maximum(a, b) + np.maximum(a + 0.001, d),
    "reduce_mid": lambda x: (x + 0.001).sum((0, 2)),
    "swish": lambda x: x * (np.minimum(np.maximum(x, 0), 6) + 3) / 6,
    "concatGraphOpt": lambda a, b: np.maximum(np.hstack([a, b]) + 1e-5, 0),
    "attention": lambda q, k, b, v: (np.tanh(q[:, :, None] + k[:, None] + b) * v).sum(-1),
    "rnn_eltwise": lstm_cell,
}


@pytest.mark.parametrize("name", FORMULAS)
def test_the_maths_matches_numpy(name):
    case = built(name, dtype=torch.float64)
    output = case.model(*case.inputs)
    expected = FORMULAS[name](*(x.numpy() for x in case.inputs))
    np.testing.assert_allclose(output[1] if isinstance(output, tuple) else output, expected)
