"""A search space of your own: random Fourier features, at a scale that the search tunes.

python examples/custom_search_space.py
"""

import tempfile

import numpy as np
import tensorflow as tf
from sklearn.datasets import make_friedman1

import adanet_tfx as adanet
from adanet_tfx.subnetwork import Builder, Generator, Outputs, Subnetwork, Training


class Waves(Subnetwork):
    """A linear model on cosines of random projections."""

    def __init__(self, context, frequency, size=64):
        # Faster waves can fit more, so they pay more in the AdaNet objective.
        super().__init__(complexity=frequency, training=Training(optimizer=adanet.Adam(0.03)))
        self.flatten, self.center, self.spread = context.flatten, context.center, context.spread
        # context.rng is seeded, so the same constants are drawn when the member is loaded.
        self.projection = context.rng.normal(0, frequency, (context.width, size)).astype("float32")
        self.phase = context.rng.uniform(0, 2 * np.pi, size).astype("float32")
        self.kernel = tf.Variable(tf.zeros([size, context.logits_dimension]))

    def __call__(self, inputs):
        waves = tf.cos(self.flatten(inputs.features) @ self.projection + self.phase)
        return Outputs(self.center + self.spread * (waves @ self.kernel), last_layer=waves)

    def summarize(self):
        tf.summary.histogram("kernel", self.kernel)


class WavesBuilder(Builder):
    def __init__(self, frequency):
        self.name, self.frequency = f"waves_{frequency:g}", frequency

    @property
    def hparams(self):
        return {"frequency": self.frequency}

    def build_subnetwork(self, context):
        return Waves(context, self.frequency)


class WavesSpace(Generator):
    """Tries the newest member's frequency again, and half and twice that."""

    def generate_candidates(self, context):
        members = context.previous_ensemble_reports
        frequency = members[-1].hparams["frequency"] if members else 0.5
        return [WavesBuilder(frequency * factor) for factor in (0.5, 1, 2)]

    def restore_builder(self, report, context):
        return WavesBuilder(**report.hparams)


def main():
    x, y = make_friedman1(3000, n_features=5, noise=0.5, random_state=0)
    train, selection, test = (
        adanet.from_arrays({"x": x[rows]}, y[rows], batch_size=64)
        for rows in np.split(np.arange(len(y)), [2000, 2500])
    )
    with tempfile.TemporaryDirectory() as model_dir:
        estimator = adanet.Estimator(
            head=adanet.RegressionHead(),
            subnetwork_generator=WavesSpace(),
            max_iteration_steps=500,
            max_iterations=3,
            evaluator=adanet.Evaluator(selection),
            adanet_lambda=0.01,
            model_dir=model_dir,
        ).train(train)
        for iteration in estimator.report().iterations:
            for report in iteration.subnetworks:
                print(f"{report.member_name:22} {report.reason}")
        print(f"Test R²: {estimator.evaluate(test)['r2']:.3f}")


if __name__ == "__main__":
    main()
