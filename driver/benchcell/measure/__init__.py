"""Measures a group, and turns its samples into outcomes."""
