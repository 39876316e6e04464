"""benchcell times PyTorch models in isolated processes that take turns."""

__version__ = "0.1.0"
