"""The command line: it parses options, calls a command, prints the result and exits.

A command imports its work inside `execute`, so that `--help` does not wait for that import.
"""

from .dispatch import main

__all__ = ["main"]
