"""New input values differ from the old ones, and keep their structure."""

import pytest
import torch

from benchcell_child.check.new_values import ValueSource

pytestmark = pytest.mark.parametrize("seed", range(3))


def varied(tensor, seed):
    new = ValueSource({"input": tensor}).draw(seed)["input"]
    assert (new.shape, new.dtype) == (tensor.shape, tensor.dtype)
    assert not torch.equal(new, tensor)
    return new


@pytest.fixture(autouse=True)
def seeded(seed):
    torch.manual_seed(seed)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
def test_floats_keep_their_range_their_zeros_and_their_infinities(seed, dtype):
    old = torch.cat([torch.rand(50) + 1, torch.tensor([0, -torch.inf])]).to(dtype)
    new = varied(old, seed)
    assert new[-2:].tolist() == [0, -torch.inf]
    assert new[:-2].min() > 0 and new.max() <= old.max()


def test_probabilities_still_sum_to_one(seed):
    for dim in (1, 3):
        new = varied(torch.randn(2, 5, 3, 4).softmax(dim), seed)
        assert torch.allclose(new.sum(dim), torch.tensor(1.0))


def test_a_positive_definite_matrix_stays_one(seed):
    root = torch.randn(3, 8, 8)
    new = varied(root @ root.mT + torch.eye(8), seed)
    assert torch.allclose(new, new.mT)
    assert torch.linalg.eigvalsh(new).min() > 0


def test_boundaries_stay_sorted(seed):
    assert varied(torch.randn(20).sort().values, seed).diff().min() > 0


def test_ids_stay_in_their_tables_and_keep_padding_and_uniqueness(seed):
    old = torch.cat([torch.tensor([-100, 0]), 1 + torch.randperm(5000)[:60]])
    new = varied(old, seed)
    assert new[:2].tolist() == [-100, 0]
    assert (new <= old).all() and (new[2:] > 0).all() and len(new.unique()) == len(old)


def test_a_permutation_stays_one(seed):
    assert varied(torch.randperm(30), seed).sort().values.tolist() == list(range(30))


def test_masks_offsets_and_lengths_are_left_alone_beside_data(seed):
    values = {
        "data": torch.randn(12, 4),
        "mask": torch.rand(12) > 0.5,
        "additive": torch.tensor([0, -1e9, 0]),
        "offsets": torch.tensor([0, 5, 7, 12]),
        "lengths": torch.tensor([5, 1, 6]),
    }
    assert list(ValueSource(values).draw(seed)) == ["data"]


def test_every_process_draws_the_same_values_whatever_the_global_generator_holds(seed):
    old = torch.randn(10)
    first = varied(old, seed)
    torch.manual_seed(99)
    assert torch.equal(varied(old, seed), first)
