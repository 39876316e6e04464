# yaml-language-server: $schema=manifest.schema.json
# Table-batched embeddings, in FBGEMM and in plain torch. tbe:fbgemm needs fbgemm-gpu-cpu.
fusers: eager
benchmarks:
  - model: tbe:fbgemm
    shapes: &inference
      tables: &tables [[[100000, 64], [20000, 128], [1000, 16]]]  # the outer list is the axis
      batch: [32, 512]
      weights: [fp16, int8, int4]
  - model: tbe:torch
    shapes: *inference
  - model: tbe:fbgemm
    modes: train
    shapes: &training {tables: *tables, batch: 512, weights: fp32, output: fp32}
  - model: tbe:torch
    modes: train
    shapes: *training
