"""Runs groups on a Dask cluster. Only `client` and `worker` import Dask."""
