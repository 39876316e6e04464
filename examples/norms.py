"""Two versions of one function, and a factory that returns the trusted one."""

import torch


def by_hand(x, weight):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * weight


def native(x, weight):
    return torch.nn.functional.rms_norm(x, weight.shape, weight, 1e-6)


def case(rows=256, width=1024):
    return by_hand, (torch.randn(rows, width), torch.randn(width))
