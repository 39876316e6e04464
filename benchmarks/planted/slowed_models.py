"""Models with a planted slow-down each. `causes.py` makes two versions of this file.

A line that ends in `# planted` is only in the newer version, and one that ends in `# replaced` is
only in the older. One that ends in `# moved` is new, but innocent.
"""

import copy
import re
import time

import torch
import torch.nn.functional as F
from torch import nn


def check(condition, message):
    if not condition:
        raise ValueError(message)


class Mlp(nn.Module):
    def __init__(self, width=256, depth=4):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x).relu()
        return x


def formats_a_tensor():
    weight, sigma = torch.randn(3, 1, 5, 5), torch.tensor([[1.5, 1.5]])

    def blur(x):
        check(sigma.dim() == 2, f"sigma must have two dimensions, not {sigma}")  # planted
        x = F.pad(x, (2, 2, 2, 2), mode="reflect")
        return F.conv2d(x, weight, groups=3)

    return blur, torch.randn(2, 3, 128, 128)


def python_loop():
    mlp = Mlp()

    def call(x):
        sum(i * i for i in range(1200))  # planted
        return mlp(x)

    return call, torch.randn(64, 256)


def copies_a_config():
    mlp, config = Mlp(), {"layers": [{"width": 256, "act": "relu"} for _ in range(24)]}

    def call(x):
        options = config  # replaced
        options = copy.deepcopy(config)  # planted
        return mlp(x) * len(options)

    return call, torch.randn(64, 256)


def matches_names():
    mlp = Mlp(128, 8)

    def call(x):
        [re.match(r".*\.bias", name) for name in mlp.state_dict()]  # planted
        return mlp(x)

    return call, torch.randn(64, 128)


def converts_to_a_list():
    mlp = Mlp(depth=2)

    def call(x):
        x = mlp(x)
        check(max(map(max, x.tolist())) < 1e9, "it has diverged")  # planted
        return x

    return call, torch.randn(64, 256)


def sleeps():
    mlp = Mlp(512)

    def call(x):
        time.sleep(0.0003)  # planted
        return mlp(x)

    return call, torch.randn(64, 512)


def adds_where():
    mlp, mask = Mlp(), torch.rand(64, 256) > 0.5

    def call(x):
        for layer in mlp.layers[:3]:
            x = layer(x).relu()
            x = torch.where(mask, x, 0.5)  # planted
        return x

    return call, torch.randn(64, 256)


def adds_an_operator_to_a_line():
    first, second = nn.Linear(256, 256), nn.Linear(256, 256)

    def call(x):
        x = first(x).relu()
        return second(x).abs()  # replaced
        return second(x).abs().lgamma()  # planted

    return call, torch.randn(64, 256)


def moves_a_convolution():
    """The convolution moves to another function, which is not why the call is slower."""
    convolution = nn.Conv2d(16, 32, 3, padding=1)

    def features(images):
        return convolution(images)

    def call(x):
        y = convolution(x).relu()  # replaced
        y = features(x).relu()  # moved
        y = y.cumsum(1)  # planted
        return y.mean((2, 3))

    return call, torch.randn(4, 16, 32, 32)


def widens_a_mask():
    mlp, mask = Mlp(), torch.ones(512, 512).tril()

    def call(x):
        bias = mask[:64, :256].mul(0.5)  # replaced
        bias = mask.mul(0.5)[:64, :256]  # planted
        return mlp(x) + bias

    return call, torch.randn(64, 256)


def computes_in_double():
    weight, mlp = torch.randn(256, 256), Mlp()
    wide = weight.double()

    def call(x):
        x = mlp(x)
        return x @ weight  # replaced
        return (x.double() @ wide).float()  # planted

    return call, torch.randn(64, 256)


def sorts():
    mlp = Mlp()

    def call(x):
        x = mlp(x)
        return x.amax(1)  # replaced
        return x.sort(1).values[:, -1]  # planted

    return call, torch.randn(64, 256)


def many_small_operators():
    mlp = Mlp(32, 16)

    def call(x):
        for layer in mlp.layers:
            x = layer(x).relu()
            x = x.clamp(max=6.0)  # planted
        return x

    return call, torch.randn(4, 32)


class Trained(Mlp):
    def forward(self, x):
        x = super().forward(x)
        x = torch.erf(x).exp()  # planted
        return x


def trains():
    return Trained(), torch.randn(64, 256)


def unchanged_mlp():
    return Mlp(), torch.randn(64, 256)


def unchanged_convolution():
    return nn.Sequential(nn.Conv2d(16, 32, 3), nn.ReLU()), torch.randn(4, 16, 32, 32)


def unchanged_python():
    return lambda x: x * sum(i * i for i in range(2000)), torch.randn(8)
