"""Trees in TensorFlow ops against the libraries that grew them."""

import lightgbm
import numpy as np
import pytest
import tensorflow as tf
from sklearn.tree import ExtraTreeRegressor

from adanet_tfx.search_spaces.tabular import extra_trees, lightgbm_trees
from adanet_tfx.search_spaces.tabular.forest import DeepForest, ShallowForest


def matrix(rng, rows, *, gaps):
    """Three numbers, of which the first `gaps` have missing values, and two categories."""
    numbers = (rng.normal(size=(rows, 3)) * [1, 1e6, 1e-3]).astype(np.float32)
    numbers[:, :gaps][rng.random((rows, gaps)) < 0.2] = np.nan
    numbers[rng.random(rows) < 0.1, 2] = 0
    return numbers, rng.integers(0, [4, 150], (rows, 2)).astype(np.int32)


each_kind = pytest.mark.parametrize("kind", [ShallowForest, DeepForest])


def boosted(kind, booster, numbers, categories, outputs):
    arrays, leaves = lightgbm_trees.convert([booster.model_to_string()], numbers.shape[1])
    arrays["values"] = leaves.astype(np.float32)[arrays.pop("leaves"), None]
    arrays["groups"] = np.arange(len(arrays["roots"]), dtype=np.int32) % outputs
    return kind(arrays)(tf.constant(numbers), tf.constant(categories)).numpy()[..., 0]


@each_kind
@pytest.mark.parametrize("classes", [1, 3])
def test_boosted_trees_give_lightgbms_outputs(kind, classes):
    rng = np.random.default_rng(classes)
    numbers, categories = matrix(rng, 3000, gaps=1)
    score = np.nan_to_num(numbers[:, 0], nan=3) + numbers[:, 1] / 1e6 + np.sign(numbers[:, 2])
    score += (categories[:, 0] == 2) + (categories[:, 1] % 7 < 3)
    task = {"objective": "multiclass", "num_class": 3} if classes > 1 else {}
    booster = lightgbm.train(
        task
        | {
            "verbosity": -1,
            "num_threads": 1,
            "min_data_per_group": 5,
            "cat_smooth": 1,
            "num_leaves": 70,
        },
        lightgbm.Dataset(
            np.hstack([numbers, categories], dtype="f"),
            np.digitize(score, [0, 2]) if classes > 1 else score,
            categorical_feature=[3, 4],
        ),
        num_boost_round=40,
    )
    assert "cat_threshold" in booster.model_to_string()

    # New rows: gaps where training had none, ids it never saw, and values right on the thresholds.
    numbers, categories = matrix(rng, 5000, gaps=3)
    categories[:50] = 20_000
    splits = booster.trees_to_dataframe().query("split_feature == 'Column_1'").threshold
    numbers[-len(splits) :, 1] = splits
    expected = booster.predict(np.hstack([numbers, categories], dtype="f"), raw_score=True)
    found = boosted(kind, booster, numbers, categories, classes)
    np.testing.assert_allclose(found, expected.reshape(5000, -1), atol=1e-5)


@each_kind
@pytest.mark.parametrize("rows", [0, 1, 7])
def test_a_tree_that_is_one_leaf_serves_any_number_of_rows(kind, rows):
    data = lightgbm.Dataset(np.zeros((30, 1)), np.full(30, 2.5))
    booster = lightgbm.train({"verbosity": -1, "num_threads": 1}, data, num_boost_round=3)
    found = boosted(kind, booster, np.ones((rows, 1), "f"), np.zeros((rows, 0), np.int32), 1)
    np.testing.assert_array_equal(found, np.full((rows, 1), 2.5))


@each_kind
def test_extra_trees_give_scikit_learns_outputs(kind):
    rng = np.random.default_rng(0)
    x, new = rng.integers(-300, 300, (2, 2000, 4)).astype(np.float32)
    y = np.column_stack([x[:, 0] * x[:, 1] > 0, x[:, 2] / 100])
    trees = [ExtraTreeRegressor(random_state=seed).fit(x, y) for seed in range(4)]
    arrays, values = extra_trees.convert([tree.tree_ for tree in trees])
    forest = kind(arrays | {"values": values, "groups": np.arange(4, dtype=np.int32)})
    found = forest(tf.constant(new), tf.zeros([2000, 0], tf.int32))
    np.testing.assert_allclose(found, np.stack([t.predict(new) for t in trees], axis=1), atol=1e-6)
