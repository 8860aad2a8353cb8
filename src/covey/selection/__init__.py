"""How many clusters there are, and whether to believe them."""
