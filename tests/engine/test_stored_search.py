"""Searches that releases stored, with a member of every tabular family, must predict as they did.

`python -m tests.engine.test_stored_search` stores one under this release's version.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

import adanet_tfx as adanet
from adanet_tfx.reports import MaterializedReport
from tests.engine.tabular import tables

FOLDER = Path(__file__).with_name("stored_searches")
MEMBERS = {
    "network": {"steps": 20, "batch_size": 32, "width": 4, "bins": 4, "heads": 2},
    "boosted_trees": {"learning_rate": 0.2, "num_leaves": 4, "min_data_per_group": 5},
    "extra_trees": {"trees": 1, "features": 0.5},
}


def estimator(folder, **options):
    return adanet.Estimator(
        adanet.RegressionHead(),
        adanet.search_spaces.Tabular(),
        ensemblers=[adanet.MeanEnsembler()],
        model_dir=folder / "search",
        **options,
    )


def member_logits(trained, features):
    rows = trained.predict(adanet.from_arrays(features), ["member_logits"])
    return np.array([row["member_logits"] for row in rows])


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.glob("*.zip")))
def test_every_member_gives_the_logits_that_it_gave(name, tmp_path):
    shutil.unpack_archive(FOLDER / name, tmp_path)
    features = dict(np.load(tmp_path / "rows.npz"))
    then = features.pop("logits")
    assert then.shape[1] == len(MEMBERS)
    np.testing.assert_allclose(member_logits(estimator(tmp_path), features), then, atol=1e-5)


def store(folder):
    features, score = tables.mixed(200)
    reports = [
        MaterializedReport(
            iteration_number=0,
            name=name,
            hparams=own | {"family": name, "folds": 2, "seconds": None},
        )
        for name, own in MEMBERS.items()
    ]
    replay = adanet.replay.Config(members=[reports])
    trained = estimator(folder, replay_config=replay, max_iteration_steps=20)
    trained.train(adanet.from_arrays(features, score))
    np.savez(folder / "rows.npz", logits=member_logits(trained, features), **features)
    for path in list(folder.rglob("*.tfevents.*")):  # their names hold this machine's
        path.unlink()
    shutil.make_archive(str(FOLDER / adanet.__version__), "zip", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        store(Path(scratch))
