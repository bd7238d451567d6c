"""Reads tables as people save them, as Arrow batches and without TensorFlow."""
