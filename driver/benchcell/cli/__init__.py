"""The command line: it parses options, calls a workflow, prints the result and exits."""

from .dispatch import main

__all__ = ["main"]
