"""Turns benchmarks into cells and groups. It starts no process and imports no model."""
