"""Measures several groups at once on this machine, for `--jobs`.

Each job is a process with its own keeper and templates, so that jobs share no interpreter lock and
no core. `worker` runs in that process, and the other modules in the driver.
"""
