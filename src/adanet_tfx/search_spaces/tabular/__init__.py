"""The default search for tables: trees, networks and kernels, each cross-validated."""
