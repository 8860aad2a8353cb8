"""Steps that mend any labelling, and split-and-merge."""
