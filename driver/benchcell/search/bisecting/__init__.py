"""Searches a list of commits or interpreters for the one that caused a regression."""
