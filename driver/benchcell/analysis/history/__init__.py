"""Follows each cell through many saved comparisons or runs, and finds where it changed."""
