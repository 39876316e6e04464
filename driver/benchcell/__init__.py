"""benchcell times PyTorch models in isolated processes that take turns.

The names in `__all__` are public, and docs/python.md describes them. Every other name is private.
"""

from typing import TYPE_CHECKING

from .version import __version__ as __version__

__all__ = [
    "Bisect",
    "Comparison",
    "Fastest",
    "Narrowed",
    "Record",
    "bisect",
    "compare",
    "fastest",
    "load",
    "load_comparison",
    "narrow",
    "run",
]

if TYPE_CHECKING:
    from .api import bisect, compare, fastest, load, load_comparison, narrow, run
    from .results.bisects import Bisect
    from .results.comparisons import Comparison
    from .results.fastest import Fastest
    from .results.narrowed import Narrowed
    from .results.records import Record
else:

    def __getattr__(name: str) -> object:
        """Imports the Python API on first use, so that the command line starts without it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return sorted([*globals(), *__all__])
