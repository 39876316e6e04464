"""Table-batched embeddings, with real FBGEMM."""

import importlib

import pytest
import torch

from benchcell.errors import InputError
from benchcell_child.contract.model_catalogue import MODELS
from benchcell_child.contract.modes import MODES
from benchcell_child.models.factory import BuildContext

TABLES = [[1000, 16], [50000, 64]]


def built(kind, mode="eval", **shape):
    if kind == "fbgemm":
        pytest.importorskip("fbgemm_gpu")
    module = importlib.import_module(f"benchcell_child.models.tbe_{kind}")
    shape = {**MODELS[f"tbe:{kind}"].shape, "tables": TABLES, **shape}
    context = BuildContext(MODES[mode], torch.device("cpu"), None, {}, cache_bytes=1 << 20)
    return module.build(kind, context, **shape)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ({}, 14336 + 57344),
        ({"weights": "int4", "output": "fp32", "bags": [2, 6]}, 32 * (16 * 5 + 64 * 7)),
        ({"tables": [[9, 8]] * 2, "pooling": "none", "batch": 3, "bag": 5}, 2 * 4 * 3 * 5 * 8),
    ],
)
def test_bytes_follow_fbgemms_formula(shape, expected):
    assert built("torch", **shape).work["bytes"] == expected


@pytest.mark.parametrize("kind", ["torch", "fbgemm"])
@pytest.mark.parametrize(
    ("mode", "shape"),
    [
        *(("eval", {"weights": weights}) for weights in ("fp32", "fp16", "int8", "int4", "int2")),
        ("eval", {"weighted": True, "alpha": 1.2}),
        ("eval", {"pooling": "mean", "weights": "int8"}),
        ("train", {"weights": "fp32"}),
    ],
)
def test_every_table_is_looked_up_in_the_one_call(kind, mode, shape):
    case = built(kind, mode, batch=4, bags=[2, 5], output="fp32", **shape)
    indices, *rest = case.inputs
    before = case.model(*case.inputs)
    assert (before.shape, len(indices), bool(before.isfinite().all())) == ((4, 80), 28, True)
    for position, columns in ((0, slice(0, 16)), (27, slice(16, 80))):
        moved = indices.clone()
        moved[position] = (moved[position] + 1) % 1000
        changed = (case.model(moved, *rest) != before).any(0)
        assert changed[columns].sum() == changed.sum() > 0


def test_the_requests_of_a_large_table_read_more_than_the_caches_hold():
    case = built("torch", tables=[[200_000, 64]], weights="fp32", batch=2)
    rows = torch.cat([indices for indices, _ in case.samples]).unique()
    assert 1.9 < len(rows) * 64 * 4 / (1 << 20) < 2.1


def test_zipf_requests_share_their_popular_rows():
    samples = built("torch", tables=[[50000, 8]], alpha=1.5, batch=64).samples
    assert len({int(indices.mode().values) for indices, _ in samples}) < 10 < len(samples)


def test_a_zipf_request_repeats_rows_across_bags_but_not_within_one():
    indices = built("torch", tables=[[50000, 8]], alpha=1.5, batch=64).inputs[0].view(64, 13)
    assert all(len(set(bag)) == 13 for bag in indices.tolist())
    assert len(indices.unique()) < 200


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ("{tables: [[1000, 16], [50, 8]]}", r"use the list form, shapes: \[\{tables: \[\["),
        ("[{tables: [[10, 8], [10, 8]], bags: [3]}]", "each of the 2 tables"),
        ("[{bag: 3, bags: [3]}]", "not both"),
        ("[{weights: int3}]", "did you mean 'int"),
        ("[{tables: none.json}]", "no file none.json"),
    ],
)
def test_a_wrong_shape_is_refused_and_never_cut_short(planner, shapes, message):
    with pytest.raises(InputError, match=message):
        planner.groups(f"benchmarks: {{model: 'tbe:torch', shapes: {shapes}}}")
