"""Makes `python -m benchcell` do what the `benchcell` command does."""

from .cli import main

main()
