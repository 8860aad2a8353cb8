"""k-means: estimators, their drivers and the kernels under them."""
