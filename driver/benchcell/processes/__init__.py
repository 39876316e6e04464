"""Starts, freezes, watches and ends processes. It knows nothing about torch."""
