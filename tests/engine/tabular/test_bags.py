"""What every cross-validated subnetwork must do."""

import numpy as np
import pytest

import adanet_tfx as adanet
from adanet_tfx.data import source
from adanet_tfx.saved_model import ExportedModel
from adanet_tfx.search_spaces.tabular.boosting import BoostedTrees
from adanet_tfx.search_spaces.tabular.extra_trees import ExtraTrees
from adanet_tfx.search_spaces.tabular.network import BaggedNetwork, Recipe
from adanet_tfx.training.outputs import OutputCache
from tests.engine.tabular import tables

NETWORK = {"folds": 3, "steps": 200, "batch_size": 64, "width": 32, "learning_rate": 1e-2}
BAGS = {
    "boosted": lambda c: BoostedTrees(c, folds=3, seconds=None, learning_rate=0.2, num_leaves=8),
    "extra": lambda c: ExtraTrees(c, folds=3, seconds=None, trees=10, features=0.8),
    "network": lambda c: BaggedNetwork(c, Recipe(**NETWORK)),
    "heads": lambda c: BaggedNetwork(c, Recipe(**NETWORK, heads=3, bins=8)),
}
each_bag = pytest.mark.parametrize("build", BAGS.values(), ids=BAGS)


@each_bag
def test_learns_and_gives_the_same_logits_reloaded_and_exported(build, tmp_path):
    features, score = tables.mixed()
    head, given = adanet.RegressionHead(), adanet.from_arrays(features, 1e6 + 1e4 * score)
    trained = tables.alone(build, head, tmp_path).train(given)
    new, new_score = tables.mixed(seed=1)
    assert trained.evaluate(adanet.from_arrays(new, 1e6 + 1e4 * new_score))["r2"] > 0.6

    reloaded = tables.alone(build, head, tmp_path)
    expected = [row["logits"] for row in trained.predict(adanet.from_arrays(new))]
    exported = ExportedModel(reloaded.export_saved_model(tmp_path / "export"))
    np.testing.assert_allclose(exported.predict(new)["logits"], expected, rtol=1e-6)

    # A resumed search computes again the out-of-fold logits that fitting had given.
    prepare = source.Preparer(reloaded.settings.encoder, head)
    table = source.with_ranks(prepare.collect((given.features, given.labels)), seed=0)
    logits = OutputCache(table)(reloaded.ensemble().members[0]).logits
    loss = np.mean((logits - table.targets).astype(float) ** 2)
    assert loss == pytest.approx(trained.report().metrics["loss"], rel=1e-4)


@each_bag
def test_out_of_fold_logits_show_no_skill_on_random_labels(build, tmp_path):
    features, _ = tables.mixed()
    labels = np.random.default_rng(5).integers(0, 2, 600)
    given = adanet.from_arrays(features, labels)
    estimator = tables.alone(build, adanet.BinaryClassHead(), tmp_path).train(given)
    held_out, seen = estimator.report().metrics["auc"], estimator.evaluate(given)["auc"]
    assert held_out < 0.58
    assert seen > held_out + 0.03


@each_bag
def test_rows_of_weight_zero_teach_nothing(build, tmp_path):
    features, score = tables.mixed()
    real = np.arange(600) % 3 > 0
    given = adanet.from_arrays(features | {"w": real * 5.0}, np.where(real, score, -score))
    estimator = tables.alone(build, adanet.RegressionHead(weight_column="w"), tmp_path).train(given)
    new, new_score = tables.mixed(seed=1)
    assert estimator.evaluate(adanet.from_arrays(new | {"w": np.ones(600)}, new_score))["r2"] > 0.5
