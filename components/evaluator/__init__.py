"""Measures a model on the eval split, decides whether it may serve, and explains why."""
