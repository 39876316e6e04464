fusers: [eager]
benchmarks:
  - model: factories.py:lookups
  - model: factories.py:decoder
  - model: factories.py:training_step
    modes: [call]
  - model: norms.py:case
    fusers: [eager, "fn:norms.py:native"]
