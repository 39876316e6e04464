"""Gradients that are zero on paper, as that of a bias before a normalisation is."""

import pytest
import torch

from benchcell_child.check.judge import Judge
from benchcell_child.check.results import WEIGHTS, Key, Kind, Results, optimizer_state_key

SIGNS = torch.tensor([1.0, -1.0]).repeat(8)


def adam_step(bias_gradient, bias_update):
    values = {}
    for name, gradient, update in (("weight", 0.3, 1e-3), ("bias", bias_gradient, bias_update)):
        values[Key(Kind.CHANGE, name, WEIGHTS)] = update * SIGNS
        values[optimizer_state_key("exp_avg_sq", name)] = (gradient * SIGNS) ** 2 / 1000
    return Results(values)


@pytest.mark.parametrize(("gradient", "passes"), [(1e-8, True), (1e-2, False)])
def test_adams_update_may_have_any_sign_only_if_its_gradient_is_noise(gradient, passes):
    judge = Judge(adam_step(gradient, 1e-3), None, "native")
    assert (judge.judge(adam_step(gradient, -1e-3)).problem is None) == passes


@pytest.mark.parametrize(("exact", "passes"), [(1e-17, True), (3e-8, False)])
def test_float64_shows_that_a_random_models_gradient_is_noise(exact, passes):
    def gradients(bias):
        sizes = {"weight": 0.1, "bias": bias}
        return Results({Key(Kind.GRADIENT, name): x * SIGNS for name, x in sizes.items()})

    judge = Judge(gradients(2e-8), None, "native")
    for bias in (1e-8, 3e-8, 2.5e-8):
        judge.add_draw(gradients(bias), from_generator=True)
    judge.add_float64(gradients(exact), uses_tf32=False)
    assert (judge.judge(gradients(7e-7)).problem is None) == passes
