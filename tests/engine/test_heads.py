import numpy as np
import pytest
import tensorflow as tf
from scipy import special

import adanet_tfx as adanet

RNG = np.random.default_rng(0)
CASES = {
    "binary": (adanet.BinaryClassHead(), RNG.integers(2, size=50)),
    "multiclass": (adanet.MultiClassHead(4), RNG.integers(4, size=50)),
    "multilabel": (adanet.MultiLabelHead(3), RNG.integers(2, size=(50, 3))),
    "regression": (adanet.RegressionHead(2), RNG.normal(size=(50, 2))),
}
KERAS_LOSSES = {
    "binary": tf.keras.losses.BinaryCrossentropy(from_logits=True),
    "multiclass": tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    "multilabel": tf.keras.losses.BinaryCrossentropy(from_logits=True),
    "regression": tf.keras.losses.MeanSquaredError(),
}


@pytest.mark.parametrize("task", CASES)
def test_the_training_loss_and_the_metric_are_kerass_weighted_loss(task):
    head, labels = CASES[task]
    logits = 30 * RNG.normal(size=(50, head.logits_dimension)).astype(np.float32)
    targets, weights = head.encode(labels), RNG.uniform(size=(50, 1)).astype(np.float32)
    expected = float(KERAS_LOSSES[task](targets, logits, weights[:, 0] / weights.mean()))
    assert float(head.loss(logits, targets, weights)) == pytest.approx(expected, rel=1e-5)
    assert head.metrics(logits, targets, weights)["loss"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("task", CASES)
def test_imitation_is_best_where_the_logits_are_the_teachers(task):
    head = CASES[task][0]
    teacher = tf.constant(RNG.normal(size=(50, head.logits_dimension)), tf.float32)

    def slope(logits):
        with tf.GradientTape() as tape:
            tape.watch(logits := tf.Variable(logits))
            loss = head.imitation_loss(logits, teacher, tf.ones([50, 1]))
        return np.abs(tape.gradient(loss, logits)).max()

    assert slope(teacher) < 1e-7 < 1e-4 < slope(2 * teacher)


def test_several_heads_split_the_logits_and_weigh_their_losses():
    heads = [adanet.RegressionHead(name="rings"), adanet.MultiClassHead(3, name="type")]
    head = adanet.MultiHead(heads, [0.5, 2])
    logits = np.array([[1, 0, 1, 2], [4, 2, 0, 0]], np.float32)
    targets, weights = head.encode({"type": [2, 1], "rings": [2, 2]}), np.ones((2, 2), np.float32)

    probabilities = special.softmax(logits[:, 1:], axis=1)
    expected = 0.5 * 2.5 - 2 * np.log(probabilities[[0, 1], [2, 1]]).mean()
    metrics, outputs = head.metrics(logits, targets, weights), head.predictions(tf.constant(logits))
    assert float(head.loss(logits, targets, weights)) == pytest.approx(expected)
    assert (metrics["loss"], metrics["rings/mae"], metrics["type/accuracy"]) == pytest.approx(
        (expected, 1.5, 0.5)
    )
    np.testing.assert_allclose(outputs["type/probabilities"], probabilities, rtol=1e-6)
    assert outputs["rings/predictions"].numpy().tolist() == [[1], [4]]


@pytest.mark.parametrize(
    ("vocabulary", "labels"),
    [
        (None, [2, 0]),
        (None, ["2", "0"]),
        (["a", "b", "é"], ["é", "a"]),
        (["a", "b", "c"], [2, 0]),
        ([b"a", b"b", b"c"], [b"c", b"a"]),
        ([7, 2, 0], [0, 7]),
    ],
)
def test_a_class_is_given_by_index_or_by_its_entry_in_the_vocabulary(vocabulary, labels):
    head = adanet.MultiClassHead(3, label_vocabulary=vocabulary)
    assert head.encode(labels).tolist() == [[2], [0]]


@pytest.mark.parametrize(
    ("head", "labels", "message"),
    [
        (adanet.BinaryClassHead(), [0, 2], "holds 2,"),
        (adanet.BinaryClassHead(), [0.5], "holds 0.5,"),
        (adanet.BinaryClassHead(label_vocabulary=["a", "b"]), ["a", "c"], "holds 'c'"),
        (adanet.RegressionHead(), ["a"], "holds text"),
        (adanet.MultiLabelHead(2), [[0, 2]], "0 or 1"),
        (adanet.MultiHead([adanet.RegressionHead(name="a")]), [1], 'an entry "a"'),
    ],
)
def test_bad_labels_are_quoted(head, labels, message):
    with pytest.raises(adanet.InputError, match=message):
        head.encode(labels)
