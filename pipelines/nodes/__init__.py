"""The steps that read and write the root: the one that plans a run, and the one that ends it."""
