# yaml-language-server: $schema=manifest.schema.json
# Four building blocks, small and large, under every built-in CPU fuser. It needs no download.
fusers: [eager, jit, te, old, nvf, onednn, inductor]
precision: 5%
budget: 4s
benchmarks:
  - model: mlp
    shapes:
      - {batch: 8, width: 256}
      - {batch: 64, width: 512}
  - model: pointwise
    shapes: {n: [4096, 262144]}
  - model: transformer
    shapes:
      - {batch: 1, seq: 32, width: 128}
      - {batch: 2, seq: 128, width: 128}
  - model: conv
    shapes:
      - {batch: 1, channels: 16, size: 28}
      - {batch: 4, channels: 32, size: 28}
