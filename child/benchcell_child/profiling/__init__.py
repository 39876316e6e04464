"""Divides the time of a call among the lines of the project's code, and their operators."""
