"""Other libraries' models as candidates, and the Estimator inside `tf.estimator`."""
