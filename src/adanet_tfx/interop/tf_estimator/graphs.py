"""A TF1 graph as a module that a TF2 SavedModel can hold."""

from collections.abc import Mapping

import tensorflow as tf

SIGNATURE = "serving_default"


class LoadedGraph(tf.Module):
    """The default signature of a TF1 SavedModel, with its variables, tables and assets."""

    def __init__(self, path: str) -> None:
        super().__init__(name="loaded_graph")
        loaded = tf.saved_model.load(path)
        self._signature = loaded.signatures[SIGNATURE]
        # Saving finds only what is an attribute.
        self._variables = list(self._signature.variables)
        self._initializer, self._assets = loaded.initializer, list(loaded.asset_paths)

    def __call__(self, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        return dict(self._signature(**inputs))
