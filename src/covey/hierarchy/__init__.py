"""Trees of clusters: linkage, DIANA, bisecting k-means, and `Tree`."""
