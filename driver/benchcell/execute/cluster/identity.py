"""Checks that a worker has exactly the same benchcell as the driver."""

from __future__ import annotations

from collections.abc import Callable


def make_probe() -> Callable[[], tuple[str, str] | None]:
    """Returns a function that gives the installed benchcell's version and a digest of its code.

    It is a nested function so that Dask sends its code and not its name. It therefore also runs on
    a worker that has another benchcell, or none.
    """

    def version_and_digest() -> tuple[str, str] | None:
        import importlib

        try:
            package, version = map(importlib.import_module, ("benchcell", "benchcell.version"))
        except ImportError:
            return None
        return package.__version__, getattr(version, "code_digest", lambda: "unknown")()

    return version_and_digest


def mismatch(ours: tuple[str, str] | None, theirs: tuple[str, str] | None) -> str | None:
    """Completes the sentence "worker ADDRESS ...", or returns None if the two probes agree."""
    assert ours is not None
    if theirs is None:
        return f"has no benchcell; install version {ours[0]} in its environment"
    if tuple(theirs) == ours:
        return None
    return (
        f"has benchcell version {theirs[0]} (code {theirs[1]}), and this is {ours[0]} "
        f"(code {ours[1]}); install the same one everywhere, and restart the workers"
    )
