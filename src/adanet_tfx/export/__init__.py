"""The winning ensemble as a SavedModel that needs nothing but TensorFlow."""
