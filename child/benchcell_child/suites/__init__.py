"""Runs a pytest suite's benchmarks, as a plugin. Only a suite's processes import this."""
