"""Searches for the commit that caused a change, and for the fastest way to run a model."""
