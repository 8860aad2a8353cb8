"""k-means on Dask: the same driver, over a shard whose rows stay on the workers."""
