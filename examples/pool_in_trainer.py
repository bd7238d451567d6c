"""A pool of Keras models and canned Estimators, inside AdaNetTrainer.

    python examples/pool_in_trainer.py ROOT

This file is both the Trainer's module, for `make_generator`, and the script that runs a pipeline.
"""

import sys
from pathlib import Path

import tensorflow as tf
from sklearn.datasets import load_wine

import adanet_tfx as adanet
from adanet_tfx.pipelines import cli

CONFIG = """\
data: wine.csv
label: cultivar
root: pipeline
search:
  module: {module}
  max_iterations: 2
  max_iteration_steps: 150
"""


def make_generator(problem):
    classes = len(problem.classes)

    def network():
        """Takes the encoder's matrix: scaled numbers and one-hot categories."""
        layers = [tf.keras.layers.Dense(32, activation="relu"), tf.keras.layers.Dense(classes)]
        model = tf.keras.Sequential(layers)
        model.compile(tf.keras.optimizers.Adam(0.01))
        return model

    def linear():
        """Takes the raw columns, and the label in its own spelling."""
        columns = [
            tf.feature_column.numeric_column(feature.name, normalizer_fn=tf.math.log1p)
            for feature in problem.features
        ]
        return tf.estimator.LinearClassifier(
            columns, n_classes=classes, label_vocabulary=list(problem.classes)
        )

    return adanet.CandidatePool({"keras": network, "canned": linear})


def main(root):
    root.mkdir(parents=True, exist_ok=True)
    table, cultivar = load_wine(return_X_y=True, as_frame=True)
    table = table[["alcohol", "flavanoids", "color_intensity", "hue", "proline"]]
    table.assign(cultivar=cultivar.map(dict(enumerate("abc")))).to_csv(
        root / "wine.csv", index=False
    )
    (root / "config.yaml").write_text(CONFIG.format(module=Path(__file__).resolve()))
    return cli.main(["run", "--config", str(root / "config.yaml")])


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
