# yaml-language-server: $schema=manifest.schema.json
# bfloat16 against torchao's int8 and int4 schemes, eager and compiled. It needs torchao.
dtypes: bfloat16
precision: 5%
budget: 2s
fusers:
  - eager
  - {name: int8dq, use: eager, quantize: int8-dynamic}
  - {name: int8wo, use: eager, quantize: int8-weight-only}
  - {name: int4wo, use: eager, quantize: int4-weight-only}
  - inductor
  - {name: int8dq-compile, use: inductor, quantize: int8-dynamic}
  - {name: int8wo-compile, use: inductor, quantize: int8-weight-only}
  - {name: int4wo-compile, use: inductor, quantize: int4-weight-only}
benchmarks:
  - model: linear
    shapes:
      - {m: 1, n: 1024, k: 1024}
      - {m: 20, n: 2048, k: 2048}
      - {m: 64, n: 256, k: 512}
  - model: transformer
    shapes: {batch: 1, seq: 32, width: 256}
