"""Times what is not training, beside its peers."""
