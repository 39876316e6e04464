"""Saves a way as a package that needs no benchcell, and tries that package in a new process."""
