"""Turns samples and saved results into ratios, verdicts, causes and trends, as pure functions."""
