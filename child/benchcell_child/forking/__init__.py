"""Forks children from a template, and replicates from a child that has prepared its cell."""
