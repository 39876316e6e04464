"""Reads lock files, and says which pins each side gets."""
