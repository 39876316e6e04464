"""Models and fusers for the tests that need a CUDA device."""

import torch
from torch import nn

SLEEP_CYCLES = 10_000_000  # at least 3 ms, since no GPU runs faster than 3.3 GHz


def side_stream():
    stream = torch.cuda.Stream()

    def forward(x):
        with torch.cuda.stream(stream):
            torch.cuda._sleep(SLEEP_CYCLES)
        return x + 1

    return forward, torch.randn(8)


def replaces_the_timers():
    torch.cuda.synchronize = lambda device=None: None
    torch.cuda.Event.synchronize = lambda event: None
    torch.cuda.Event.elapsed_time = lambda start, end: 1e-3
    return side_stream()


def many_tiny_kernels():
    def forward(x):
        for _ in range(50):
            x = x.sin()
        return x

    return forward, torch.randn(8)


def writes_to_its_input():
    return lambda x: x.mul_(1.5).sin(), torch.randn(64, 64)


def computes_on_the_cpu():
    return lambda x: x.cpu().sin().cos(), torch.randn(64)


def wide_activation():
    """Its weights and inputs are small, and its one activation takes 256 MiB."""
    model = nn.Sequential(nn.Linear(16, 16384), nn.ReLU(), nn.Linear(16384, 16))
    return model, torch.randn(4096, 16)


def atomics():
    def forward(values, rows):
        return values.new_zeros(16, 64).index_add(0, rows, values * 2)

    return forward, (torch.randn(4096, 64), torch.randint(16, (4096,)))


def dropout():
    return nn.Sequential(nn.Linear(64, 256), nn.Dropout(), nn.Linear(256, 64)), torch.randn(32, 64)


def too_large(device):
    size = 2 * torch.cuda.get_device_properties(device).total_memory
    return lambda x: x.new_empty(size), torch.ones(1, dtype=torch.uint8, device=device)


def without_tf32(model, inputs):
    torch.backends.cudnn.allow_tf32 = False
    return model


def tf32_matmul(model, inputs):
    torch.backends.cuda.matmul.allow_tf32 = True
    return model


def truncated_to_tf32(model, inputs):
    """Drops the last 13 bits of what each convolution reads, as Triton's TF32 does."""

    def truncate(x):
        return (x.view(torch.int32) & ~0x1FFF).view(torch.float32)

    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = truncate(layer.weight.data)
            layer.register_forward_pre_hook(lambda _, args: truncate(args[0]))
    return model


def two_percent_off(model, inputs):
    return lambda x: model(x) * 1.02


def graph_of_a_stale_copy(model, inputs):
    """Records a CUDA graph, and forgets to copy later inputs into the graph's own."""
    copy, graph = inputs.clone(), torch.cuda.CUDAGraph()
    model(copy)
    with torch.cuda.graph(graph):
        output = model(copy)

    def replay(x):
        graph.replay()
        return output

    return replay
