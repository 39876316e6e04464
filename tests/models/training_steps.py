"""Training steps for mode `call`, and fusers that run them rightly or wrongly."""

import itertools
import types

import torch
from torch import nn
from torch.nn.functional import cross_entropy


def _net():
    # The first bias comes before a normalisation, so its gradient is only rounding noise.
    return nn.Sequential(nn.Linear(16, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 4))


def _batch():
    return torch.randn(24, 16), torch.randint(4, (24,))


def train(net, optimizer, x, labels):
    optimizer.zero_grad()
    loss = cross_entropy(net(x), labels)
    loss.backward()
    nn.utils.clip_grad_norm_(net.parameters(), 1.0)
    optimizer.step()
    return loss.detach()


def closure(optimizer="AdamW"):
    net = _net()
    optimizer = getattr(torch.optim, optimizer)(net.parameters(), lr=1e-3)

    def step(x, labels):
        return train(net, optimizer, x, labels)

    step.parts = net, optimizer
    return step, _batch(), {"items": 24, "unit": "samples"}


def passed_as_inputs():
    net = _net()
    return train, (net, torch.optim.Adam(net.parameters()), *_batch())


class Trainer:
    """Accumulates gradients, warms its learning rate up, keeps a log, and returns nothing."""

    def __init__(self):
        self.net, self.count, self.losses = _net(), 0, []
        self.optimizer = torch.optim.SGD(self.net.parameters(), lr=0.01, momentum=0.9)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimizer, lambda i: i / (i + 9))
        self.parts = self.net, self.optimizer

    def __call__(self, x, labels):
        loss = cross_entropy(self.net(x), labels)
        loss.backward()
        self.losses.append(loss.detach())
        self.count += 1
        if self.count % 2 == 0:
            self.optimizer.step()
            self.schedule.step()
            self.optimizer.zero_grad()


def trainer():
    return Trainer(), _batch()


def by_hand():
    state = types.SimpleNamespace(weight=torch.randn(16, 4, requires_grad=True), momentum=None)

    def step(x, labels):
        (gradient,) = torch.autograd.grad(cross_entropy(x @ state.weight, labels), state.weight)
        state.momentum = gradient if state.momentum is None else 0.9 * state.momentum + gradient
        state.weight = (state.weight - 0.01 * state.momentum).detach().requires_grad_()

    return step, _batch()


def no_update():
    net = _net()

    def step(x, labels):
        net.zero_grad()
        cross_entropy(net(x), labels).backward()

    return step, _batch()


def own_batches():
    net, batches = _net(), itertools.cycle([_batch() for _ in range(3)])
    optimizer = torch.optim.Adam(net.parameters())
    return lambda: train(net, optimizer, *next(batches)), ()


def warms_up(step, inputs):
    for _ in range(5):
        step(*inputs)
    return step


def updates_all_at_once(step, inputs):
    """Changes a setting, which the check must not take for state and put back."""
    group = step.parts[1].param_groups[0]
    group["foreach"] = True

    def fused(*inputs):
        assert group["foreach"]
        return step(*inputs)

    return fused


def does_nothing(step, inputs):
    return lambda *inputs: None


def skips_the_update(step, inputs):
    step.parts[1].step = lambda: None
    return step


def doubles_the_update(step, inputs):
    optimizer = step.parts[1]
    once = optimizer.step
    optimizer.step = lambda: (once(), once())
    return step


def scales_a_gradient(step, inputs):
    step.parts[0][3].weight.register_hook(lambda gradient: gradient * 1.05)
    return step


def freezes_statistics(step, inputs):
    step.parts[0][1].momentum = 0.0
    return step
