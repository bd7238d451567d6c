"""Every use of `tf.estimator`. Where TensorFlow has none, it imports and says what it needs."""
