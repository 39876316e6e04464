"""The output check: measured children save tensors, and a plain-eager child judges them."""
