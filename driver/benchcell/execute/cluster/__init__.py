"""Runs groups on a Dask cluster.

`client`, `connection`, `roster` and `tasks` run in the driver, and `worker` runs in each worker.
Dask is imported only when a cluster is used.
"""
