"""Tells a changed answer from a harmless difference between the two sides of a comparison."""
