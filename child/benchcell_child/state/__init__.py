"""Finds, reads, saves and restores what a model, its inputs and its outputs hold."""
