import numpy as np

from adanet_tfx.components.evaluator import probes
from adanet_tfx.model_card import HeadCard
from tests.components.evaluator.linear import Linear


def test_importance_finds_the_few_features_that_matter_among_a_thousand():
    rng = np.random.default_rng(0)
    names = tuple(f"f{i}" for i in range(1000))
    coefficients = rng.normal(size=1000) / 100
    coefficients[[777, 5, 420]] = 4, 2, 1
    x = rng.normal(size=(500, 1000)).astype(np.float32)
    sample = dict(zip(names, x.T, strict=True)) | {"y": x @ coefficients}
    head = HeadCard(name="y", task="regression", logits_dimension=1)
    found = probes.importance(Linear.of(*coefficients, features=names, heads=(head,)), sample)
    assert list(found)[:3] == ["f777", "f5", "f420"]
    # Shuffling a feature of unit variance adds twice its coefficient's square to the error.
    np.testing.assert_allclose(list(found.values())[:3], [32, 8, 2], rtol=0.25)
