"""What the judge accepts, on hand-made results."""

import pytest
import torch

from benchcell_child.check.judge import Judge
from benchcell_child.check.results import Kind, Results


def results(values, kind=Kind.OUTPUT):
    made = Results()
    for path, value in values.items():
        made.add(kind, path, value)
    return made


def problem(got, want, tolerance=None, ignore=()):
    return Judge(results(want), tolerance, "native", ignore).judge(results(got)).problem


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
    found = problem(got, {"output": torch.tensor([1.0, torch.nan])})
    assert cause in found if cause else found is None


def test_large_integers_must_be_exactly_equal():
    assert problem({"output": torch.tensor([2**60 + 1])}, {"output": torch.tensor([2**60])}, 0.1)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.complex64])
@pytest.mark.parametrize("size", [1e-20, 1e-6, 1, 1e6])
def test_by_default_zeros_never_pass_and_one_rounding_step_does(dtype, size):
    want = (torch.linspace(0.5, 1, 100) * size).to(dtype)
    assert problem({"output": want * 0}, {"output": want})
    assert problem({"output": want * (1 + torch.finfo(dtype).eps / 2)}, {"output": want}) is None


def test_one_huge_value_does_not_excuse_the_others():
    assert problem({"output": torch.tensor([-1e9, 0.0])}, {"output": torch.tensor([-1e9, 0.5])})


def test_an_explicit_tolerance_is_absolute_whatever_the_size_of_the_outputs():
    want = {"output": torch.full((4,), 1e-6)}
    assert problem({"output": torch.full((4,), 9e-4)}, want, tolerance=1e-3) is None
    assert problem({"output": torch.full((4,), 2e-3)}, want, tolerance=1e-3)


@pytest.mark.parametrize(
    ("pattern", "ignored"),
    [
        *((one, True) for one in ("output[1]", "[1]", "1", "output[1].ids", "output[*].ids")),
        *((one, False) for one in ("output[10]", "output[1].id", "ids")),
    ],
)
def test_ignore_outputs_names_a_path_or_something_that_holds_it(pattern, ignored):
    want = {"output[0]": torch.ones(2), "output[1].ids": torch.tensor([1, 2])}
    got = {**want, "output[1].ids": torch.tensor([2, 1])}
    assert (problem(got, want, ignore=[pattern]) is None) == ignored


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (torch.full((3,), torch.nan), "nothing finite"),
        (torch.ones(0), "empty"),
        (object(), "cannot be compared"),
    ],
)
def test_equal_results_that_prove_nothing_are_unchecked(value, cause):
    made = results({"output": value})
    judgement = Judge(made, None, "native").judge(made)
    assert judgement.problem is None
    assert cause in judgement.unchecked


def test_ties_are_suggested_only_if_another_output_would_still_be_checked():
    def hint(others):
        want, got = ({"output[0]": torch.tensor(ids), **others} for ids in ([1, 2], [2, 1]))
        return Judge(results(want), None, "native").judge(results(got)).hint_about_ties

    assert "ignore_outputs" in hint({"output[1]": torch.ones(2)})
    assert hint({}) == ""


@pytest.mark.parametrize("fill", [-1e4, -1e9, torch.finfo(torch.float32).min])
def test_mask_values_set_no_scale_but_must_still_match(fill):
    want = torch.tensor([fill, 2e-5, -3e-5, fill])
    assert problem({"output": want.where(want == fill, 0)}, {"output": want})
    assert problem({"output": want.where(want != fill, 0)}, {"output": want})
    assert problem({"output": want * (1 - 1e-6)}, {"output": want}) is None
