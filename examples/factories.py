"""Factories that use samples, a reset function and a training step of their own."""

import torch


def lookups(rows=100_000):
    samples = [torch.randint(rows, (16, 32)) for _ in range(200)]
    extras = {"samples": samples, "items": 16, "unit": "bags"}
    return torch.nn.EmbeddingBag(rows, 64), samples[0], extras


def decoder():
    history = []

    def step(token):
        history.append(token)
        return torch.cat(history).mean(0)

    return step, torch.randn(1, 64), {"reset": history.clear}


def training_step(batch=32):
    net = torch.nn.Linear(64, 10)
    optimizer = torch.optim.AdamW(net.parameters(), lr=1e-4)

    def step(x, labels):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(net(x), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step, (torch.randn(batch, 64), torch.randint(10, (batch,)))
