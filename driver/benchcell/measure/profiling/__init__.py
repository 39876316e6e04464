"""Profiles a slower member and its baseline in turns, once their group has been timed."""
