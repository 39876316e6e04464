"""Imports the user's code, from the right source tree."""
