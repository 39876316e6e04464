"""Starts an interpreter, and turns it into a template or a child.

A template has imported torch and runs no model. Children are forked from it, which is much faster
than importing torch for each. A child runs one job for one cell.
"""
