"""An ordinary script that times a saved winner, eager and hand-made ONNX files, in turns.

It uses nothing of benchcell's. Its arguments are the package, a factory in served.py, and the
factory's keywords as JSON. It prints each way's speed-up and lowest cosine as JSON.
"""

from __future__ import annotations

import importlib
import json
import os
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import served
import torch

_ROUNDS = 15
Way = Callable[[dict[str, Any]], Any]


def _first(output: Any) -> Any:
    return output if hasattr(output, "shape") else output[0]


class _Positional(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *tensors: torch.Tensor) -> Any:
        output = self.model(**dict(zip(self.names, tensors)))
        return output if isinstance(output, torch.Tensor) else tuple(output.values())


def _hand_made(model: torch.nn.Module, example: dict[str, Any], folder: Path) -> dict[str, Way]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    names, files = list(example), {"onnx": folder / "hand.onnx"}
    dims = {0: "batch", 1: "length"} if "input_ids" in example else {0: "batch"}
    torch.onnx.export(
        _Positional(model, names).eval(),
        tuple(x.repeat(2, *[1] * (x.dim() - 1)) for x in example.values()),
        files["onnx"],
        input_names=names,
        dynamic_shapes=(tuple(dims for _ in names),),
        verbose=False,
    )
    if "input_ids" in example:
        graph, files["onnx-int8"] = onnx.load(files["onnx"]), folder / "hand-int8.onnx"
        del graph.graph.value_info[:]
        quantize_dynamic(graph, files["onnx-int8"], ["MatMul"], per_channel=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1

    def way(file: Path) -> Way:
        session = onnxruntime.InferenceSession(file, options)
        return lambda inputs: session.run(None, {key: x.numpy() for key, x in inputs.items()})

    return {name: way(file) for name, file in files.items()}


def _lowest_cosine(way: Way, eager: Way, inputs: dict[str, Any]) -> float:
    got, want = (torch.as_tensor(_first(one(inputs))).float() for one in (way, eager))
    mask = inputs["attention_mask"][..., None] if want.dim() == 3 else 1
    return float(torch.cosine_similarity((got * mask).flatten(1), (want * mask).flatten(1)).min())


def main(package: Path, factory: str, keywords: dict[str, Any]) -> None:
    torch.set_num_threads(1)
    model, _, extras = getattr(served, factory)(**keywords, seed=1)
    samples = [one if isinstance(one, dict) else {"x": one} for one in extras["samples"]]
    ways = _hand_made(model.eval(), samples[0], package.parent)
    sys.path.insert(0, str(package.parent))
    winner = importlib.import_module(package.name).load()
    ways |= {"eager": lambda inputs: model(**inputs), "winner": lambda inputs: winner(**inputs)}
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    torch.set_grad_enabled(False)
    for _ in range(_ROUNDS + 1):
        for name in random.sample(list(ways), len(ways)):
            started = time.perf_counter()
            for inputs in samples:
                ways[name](inputs)
            seconds[name].append(time.perf_counter() - started)
    figures = {
        name: {
            "speedup": median(a / b for a, b in zip(seconds["eager"][1:], seconds[name][1:])),
            "cosine": min(_lowest_cosine(way, ways["eager"], inputs) for inputs in samples),
        }
        for name, way in ways.items()
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3]))
