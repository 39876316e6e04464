"""Measures what a comparison judges besides the median time. `changes.py` is the way in."""
