"""Prepares a cell for any role: builds, quantises and compiles its model."""
