"""Dense data with a label that takes a few hidden layers to learn."""

import numpy as np

SPLITS = {"train": 30_000, "selection": 5_000, "test": 10_000}


def dense(inputs, seed=0):
    """Returns `{split}_x` and `{split}_y` for each split; the label is a noisy random network's."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(sum(SPLITS.values()), 16))
    x = latent @ rng.normal(size=(16, inputs)) / 4 + 0.3 * rng.normal(size=(len(latent), inputs))
    score = np.tanh(np.abs(latent @ rng.normal(size=(16, 24)) / 4) - 0.8) @ rng.normal(size=24)
    y = score - np.median(score) + 0.2 * rng.logistic(size=len(score)) > 0
    ends = np.cumsum(list(SPLITS.values()))[:-1]
    columns = {"x": x.astype(np.float32), "y": y.astype(np.int64)}
    return {
        f"{split}_{name}": part
        for name, values in columns.items()
        for split, part in zip(SPLITS, np.split(values, ends), strict=True)
    }
