import logging

import torch

log = logging.getLogger(__name__)


class Block(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = torch.nn.Linear(width, width)

    def forward(self, x):
        return x + torch.nn.functional.gelu(self.linear(x))


def net(batch, width=256):
    return Block(width), torch.randn(batch, width)
