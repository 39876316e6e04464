fusers:
  - eager
  - {name: bf16, use: eager, dtype: bfloat16}
  - {name: int8, use: eager, quantize: int8-dynamic}
benchmarks:
  - model: models.py:net
    shapes: {batch: [8]}
