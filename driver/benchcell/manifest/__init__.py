"""Reads manifests, shape files and targets into validated settings."""
