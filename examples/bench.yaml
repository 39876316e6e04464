fusers: [eager]
benchmarks:
  - model: models.py:net
    shapes: {batch: [8]}
