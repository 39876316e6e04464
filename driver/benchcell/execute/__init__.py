"""Measures groups: in this process, in several jobs on this machine, or on a cluster."""
