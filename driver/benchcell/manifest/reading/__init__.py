"""Reads YAML, JSON and CSV files into values that remember their file and line."""
