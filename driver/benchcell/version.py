"""The version of benchcell."""

__version__ = "0.1.0"
