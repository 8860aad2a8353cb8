"""k-medoids: the estimator, its searches, and the distances that they search."""
