"""How good a labelling is, alone or against another."""
