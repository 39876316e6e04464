"""Keeps track of what a process imports: the user's source files, and the cost of libraries."""
