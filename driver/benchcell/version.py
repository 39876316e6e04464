"""The version of benchcell."""

__version__ = "0.2.0"
