"""Past these, input is refused at once, before it can fill the memory."""

FILE_BYTES = 16_000_000
DEPTH = 32
VALUES = 1_000_000  # in one file, with every alias expanded
CELLS = 200_000
