"""What the clusters are, and which rows fit none: profiles, names, rules and outliers."""
