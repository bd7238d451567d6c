"""The kept schema, and the check of new spans against it."""
