"""Files to typed columns to features, and back."""
