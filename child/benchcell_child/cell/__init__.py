"""Builds a cell's model and inputs, and makes the call that is timed."""
