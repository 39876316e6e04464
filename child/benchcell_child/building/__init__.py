"""Builds a workload's model and inputs, on its device and in its dtype."""
