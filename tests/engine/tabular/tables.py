"""Small tables, and a way to train one hand-picked candidate on them."""

import numpy as np

import adanet_tfx as adanet
from adanet_tfx.subnetwork import Builder, SimpleGenerator


def mixed(rows=600, seed=0):
    """Returns features with gaps, categories of few and of many values, and a score to predict."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows)).astype(np.float32)
    shop = rng.integers(0, 70, rows)
    colour = rng.choice(["red", "green", "blue", ""], rows)
    gap = rng.random(rows) < 0.2
    score = np.where(gap, 2, x) + np.sin(2 * z) + (colour == "red") + (shop % 3 == 0)
    features = {
        "x": np.where(gap, np.nan, x).astype(np.float32),
        "z": z,
        "colour": colour,
        "shop": np.char.add("shop ", shop.astype(str)),
    }
    return features, score + 0.3 * rng.normal(size=rows)


class _One(Builder):
    name = "one"

    def __init__(self, build):
        self._build = build

    def build_subnetwork(self, context):
        return self._build(context)


class _CrossValidated(SimpleGenerator):
    cross_validated = True


def alone(build, head, folder):
    """Returns an Estimator whose model is the one subnetwork that `build` makes, unweighted."""
    return adanet.Estimator(
        head,
        _CrossValidated([_One(build)]),
        max_iterations=1,
        encoder=adanet.TableEncoder(),
        ensemblers=[adanet.MeanEnsembler()],
        model_dir=folder,
    )
