"""Builds FBGEMM's own table-batched embedding operators."""

from __future__ import annotations

import unittest
from typing import Any

import torch

from ..extras import require
from ..failures import BadModel
from .factory import BuildContext, FactoryResult
from .tbe import Lookup

_PACKAGE = "fbgemm-gpu-cpu, or fbgemm-gpu for CUDA"
# The precisions that each operator has, and what a table's dim must be a multiple of.
_INFERENCE_ALIGNMENT = {"fp32": 1, "fp16": 2, "fp8": 4, "int8": 4, "int4": 8, "int2": 16}
_TRAINING_ALIGNMENT = {"fp32": 4, "fp16": 4}


def build(name: str, context: BuildContext, **shape: Any) -> FactoryResult:
    """Builds the inference operator in mode `eval`, and the training operator in mode `train`."""
    lookup = Lookup.from_shape(context, **shape)
    common = require("fbgemm_gpu.split_table_batched_embeddings_ops_common", _PACKAGE)
    configs = require("fbgemm_gpu.split_embedding_configs", _PACKAGE)
    on_cpu, training = context.device.type == "cpu", context.mode.grad
    if training and not context.mode.updates:
        raise unittest.SkipTest("FBGEMM fuses its optimiser into the backward pass; use mode train")
    alignments = _TRAINING_ALIGNMENT if training else _INFERENCE_ALIGNMENT
    if lookup.weights not in alignments:
        raise unittest.SkipTest(
            f"FBGEMM has no {lookup.weights} tables in mode {context.mode.name}"
        )
    alignment = alignments[lookup.weights]
    if misaligned := [dim for _, dim in lookup.tables if dim % alignment]:
        raise BadModel(
            f"FBGEMM needs each dim to be a multiple of {alignment} here, "
            f"and one is {misaligned[0]}"
        )
    weights = configs.SparseType(lookup.weights)
    location = common.EmbeddingLocation.HOST if on_cpu else common.EmbeddingLocation.DEVICE
    settings = {
        "device": context.device,
        "output_dtype": configs.SparseType(lookup.output),
        "pooling_mode": common.PoolingMode[lookup.pooling.upper()],
        "bounds_check_mode": common.BoundsCheckMode.NONE,
    }
    if training:
        ops = require("fbgemm_gpu.split_table_batched_embeddings_ops_training", _PACKAGE)
        compute = ops.ComputeDevice.CPU if on_cpu else ops.ComputeDevice.CUDA
        model = ops.SplitTableBatchedEmbeddingBagsCodegen(
            [(rows, dim, location, compute) for rows, dim in lookup.tables],
            weights_precision=weights,
            optimizer=configs.EmbOptimType.EXACT_ROWWISE_ADAGRAD,
            learning_rate=0.1,
            eps=0.1,
            stochastic_rounding=False,
            **settings,
        )
        model.init_embedding_weights_uniform(-0.1, 0.1)  # they start as zeros
    else:
        ops = require("fbgemm_gpu.split_table_batched_embeddings_ops_inference", _PACKAGE)
        model = ops.IntNBitTableBatchedEmbeddingBagsCodegen(
            [("", rows, dim, weights, location) for rows, dim in lookup.tables], **settings
        )
        _fill_tables(model, lookup)
    return lookup.timed_on(model, context, torch.int64 if training else torch.int32)


def _fill_tables(model: Any, lookup: Lookup) -> None:
    """Fills the tables with ordinary numbers.

    FBGEMM's own random fill writes random bytes, which include NaNs and slow subnormals.
    """
    model.initialize_weights()
    for (table, scales), size in zip(model.split_embedding_weights(), lookup.tables):
        if lookup.weights in ("fp32", "fp16"):
            values = torch.rand(size) if lookup.weights == "fp32" else torch.rand(size).half()
            table.copy_(values.view(torch.uint8))
        else:
            table.copy_(torch.randint(256, table.shape, dtype=torch.uint8))
        if scales is not None:
            scales.copy_(torch.full((size[0], 2), 0.01, dtype=torch.float16).view(torch.uint8))
