"""Fusers such as a user might write. Some are correct, and some are wrong on purpose."""

import itertools
import os

import torch
import zoo


def faithful(model, inputs):
    return lambda *args, **kwargs: model(*args, **kwargs)


def slower(model, inputs, seconds):
    return lambda x: zoo.spin_for(seconds) or model(x)


def holds(model, inputs, mb):
    """Keeps this many megabytes in memory."""
    ballast = torch.ones(mb * 250_000)
    return lambda x: model(x) * ballast[0]


def other_seed(model, inputs):
    """Draws its own random numbers, as inductor does."""

    def call(x):
        torch.rand(7)
        return model(x)

    return call


def adds_one(model, inputs):
    call = other_seed(model, inputs)
    return lambda x: call(x) + 1


def returns_nan(model, inputs):
    return lambda x: model(x) * float("nan")


def wrong_from(model, inputs, call):
    count = itertools.count(1)
    return lambda x: model(x) + (next(count) >= call)


def wrong_gradient(model, inputs):
    def call(x):
        y = model(x)
        return y + (y - y.detach()) * 0.1

    return call


def wrong_label(model, inputs):
    def call(**kwargs):
        prediction = model(**kwargs)
        prediction.labels = prediction.labels + 1
        return prediction

    return call


def more_exact(model, inputs):
    return lambda x: x.clone()


def not_callable(model, inputs):
    return None


def wants_env(model, inputs, value):
    import torch._inductor.config

    assert os.environ.get("TORCHINDUCTOR_FREEZING") == value
    assert torch._inductor.config.freezing == (value == "1")
    assert torch.jit._state._enabled.enabled == (value is None), "torch reads this at import"
    return model
