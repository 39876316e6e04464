"""The output check compares names, shapes, dtypes and special values exactly."""

import pytest
import torch

from benchcell_child.check.judge import Judge


@pytest.mark.parametrize(
    ("got", "cause"),
    [
        ({}, "missing"),
        ({"output": torch.ones(3)}, "shape"),
        ({"output": torch.tensor([1.0, 1.0]).half()}, "float16"),
        ({"output": torch.tensor([1.0, 1.0])}, "NaN or infinity"),
        ({"output": torch.tensor([1.0, torch.nan]), "output[1]": torch.ones(1)}, "not among"),
        ({"output": torch.tensor([1.0, torch.nan])}, None),
    ],
)
def test_structure_must_match_and_a_shared_nan_is_equal(got, cause):
    problem = Judge({"output": torch.tensor([1.0, torch.nan])}, None, "native").judge(got).problem
    assert cause in problem if cause else problem is None


def test_large_integers_must_be_exactly_equal():
    judge = Judge({"output": torch.tensor([2**60])}, 0.1, "native")
    assert judge.judge({"output": torch.tensor([2**60 + 1])}).problem
