"""Models and fusers for real children on the simulated GPU. A manifest must preload this file."""

import simulated_gpu
import torch
from simulated_gpu import MIB

gpu = simulated_gpu.Gpu(simulated_gpu.RealTime())
simulated_gpu.install(gpu)


def kernels(
    count=1, seconds=0.001, stream=0, weights_mib=0, activation_mib=0, foreign_mib=0, cublas=True
):
    gpu.memory.foreign_bytes = foreign_mib * MIB
    gpu.allocate(weights_mib * MIB)

    def forward(x):
        gpu.start_library("cudnn")
        if cublas:
            gpu.multiply()
        activation = gpu.allocate(activation_mib * MIB)
        for _ in range(count):
            gpu.launch(seconds, stream)
        activation.free()
        return x

    return forward, torch.ones(1)


def graphed(model, inputs):
    graph = gpu.CUDAGraph(lambda: model(inputs))
    return lambda x: (graph.replay(), x)[1]


def autotunes(model, inputs):
    """Needs most of the GPU's memory while it compiles, and leaves that in torch's cache."""
    gpu.allocate(simulated_gpu.CAPACITY_BYTES * 2 // 3).free()
    return model
