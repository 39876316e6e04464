"""Limits on the size of the input. Anything larger is refused before it can fill the memory."""

FILE_BYTES = 16_000_000
DEPTH = 32  # of nested lists and mappings
VALUES = 1_000_000  # in one file, with every YAML alias expanded
CELLS = 200_000
