"""benchcell times PyTorch models in isolated processes that take turns.

`run`, `load` and the `Record`s that they return are public. Every other name is private.
"""

from .api import load, run
from .results.records import Record

__version__ = "0.1.0"
__all__ = ["Record", "load", "run"]
