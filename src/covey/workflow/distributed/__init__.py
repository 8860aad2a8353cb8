"""The workflow on a Dask cluster, for tables that no one process holds."""
