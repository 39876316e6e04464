"""Starts, freezes, watches and ends processes. It knows nothing of torch."""
