"""A regular package, so that a `tests` that Beam puts on the path cannot shadow it."""
