"""From a user's `input_fn` to the rows that are trained on and scored."""
