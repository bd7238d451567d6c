"""The ensembler against the objective written out in NumPy, and minimised by other methods."""

import numpy as np
import pytest
from scipy import special
from sklearn.linear_model import Lasso, LogisticRegression

import adanet_tfx as adanet
from adanet_tfx.ensemble import Mixture
from adanet_tfx.subnetwork import MaterializedReport, Member, Outputs

ROWS = 300
HEADS = {
    "regression": adanet.RegressionHead(2),
    "binary": adanet.BinaryClassHead(),
    "multiclass": adanet.MultiClassHead(3),
    "multilabel": adanet.MultiLabelHead(2),
}


def problem(head, complexities=(1, 2, 4), scale=1.0, seed=0):
    """Returns a mixture of members that each see the truth through noise of their own."""
    rng = np.random.default_rng(seed)
    truth = 1.5 * rng.normal(size=(ROWS, head.logits_dimension)) + 0.5
    targets = []
    for part in head.parts:
        own = truth[:, part.logits]
        noisy = own + rng.logistic(size=own.shape)
        by_task = {"regression": noisy * scale, "multiclass": noisy.argmax(axis=1)[:, None]}
        targets.append(by_task.get(part.head.task, noisy > 0))
    members, outputs = [], {}
    for j, complexity in enumerate(complexities):
        report = MaterializedReport(iteration_number=j, name="m", complexity=complexity)
        members.append(Member(report, None))
        logits = scale * (truth + rng.normal(size=truth.shape))
        layer = np.column_stack([logits, rng.normal(size=(ROWS, j + 1))])
        outputs[f"t{j}_m"] = Outputs(logits.astype(np.float32), layer.astype(np.float32))
    mixture = Mixture(
        name="mixture",
        members=members,
        outputs=lambda member, layers: outputs[member.name],
        head=head,
        targets=np.concatenate(targets, axis=1).astype(np.float32),
        weights=rng.uniform(0.2, 2, (ROWS, len(head.parts))).astype(np.float32),
    )
    return mixture, outputs


def loss_and_slope(task, logits, targets, weights):
    shares = (weights / weights.sum(dtype=float))[:, None]
    if task == "multiclass":
        hot = np.eye(logits.shape[1])[targets[:, 0].astype(int)]
        loss = -(shares * hot * special.log_softmax(logits, axis=1)).sum()
        return loss, shares * (special.softmax(logits, axis=1) - hot)
    shares = shares / logits.shape[1]
    if task == "regression":
        return (shares * (logits - targets) ** 2).sum(), 2 * shares * (logits - targets)
    loss = (shares * (np.logaddexp(0, logits) - logits * targets)).sum()
    return loss, shares * (special.expit(logits) - targets)


def optimum(mixture, outputs, part, kind, penalties, use_bias):
    """Minimises one head's objective by accelerated proximal gradient descent."""
    columns, atoms, costs = part.head.logits_dimension, [], []
    for member, penalty in zip(mixture.members, penalties, strict=True):
        logits, layer, _ = outputs[member.name]
        own = {
            "scalar": [logits[:, part.logits]],
            "vector": [logits[:, part.logits] * hot for hot in np.eye(columns)],
            "matrix": [np.outer(unit, hot) for unit in layer.T for hot in np.eye(columns)],
        }[kind]
        atoms, costs = atoms + own, costs + [penalty] * len(own)
    biases = [np.tile(hot, (ROWS, 1)) for hot in np.eye(columns)] * use_bias
    design = np.stack(atoms + biases, axis=-1).reshape(ROWS * columns, -1).astype(float)
    costs = np.array(costs + [0] * len(biases))
    rest = mixture.targets[:, part.targets], mixture.weights[:, part.index]

    def smooth(w):
        loss, slope = loss_and_slope(part.head.task, (design @ w).reshape(ROWS, -1), *rest)
        return part.loss_weight * loss, part.loss_weight * design.T @ slope.ravel()

    step = ROWS / (4 * part.loss_weight * np.linalg.norm(design, 2) ** 2)
    w = ahead = np.zeros(len(costs))
    for k in range(1000):
        moved = ahead - step * smooth(ahead)[1]
        new = np.sign(moved) * np.maximum(np.abs(moved) - step * costs, 0)
        w, ahead = new, new + k / (k + 3) * (new - w)
    return smooth(w)[0] + costs @ np.abs(w)


def objective(ensemble, mixture, outputs):
    logits = ensemble.logits(outputs).astype(float)
    return ensemble.complexity_regularization + sum(
        p.loss_weight
        * loss_and_slope(
            p.head.task,
            logits[:, p.logits],
            mixture.targets[:, p.targets],
            mixture.weights[:, p.index],
        )[0]
        for p in mixture.head.parts
    )


BOTH = adanet.MultiHead([adanet.MultiClassHead(3), adanet.RegressionHead(name="size")], [1, 0.25])


@pytest.mark.parametrize("use_bias", [False, True])
@pytest.mark.parametrize("kind", ["scalar", "vector", "matrix"])
@pytest.mark.parametrize("head", [*HEADS.values(), BOTH], ids=[*HEADS, "multihead"])
def test_the_objective_matches_proximal_gradient_descent(head, kind, use_bias):
    mixture, outputs = problem(head)
    ensemble = adanet.ComplexityRegularizedEnsembler(
        mixture_weight_type=kind, adanet_lambda=0.01, adanet_beta=0.005, use_bias=use_bias
    ).build_ensemble(mixture)

    penalties = [0.015, 0.025, 0.045]
    best = sum(optimum(mixture, outputs, p, kind, penalties, use_bias) for p in head.parts)
    assert objective(ensemble, mixture, outputs) == pytest.approx(best, abs=1e-5)
    assert ensemble.bias.any() == use_bias


def columns(outputs):
    return np.column_stack([output.logits for output in outputs.values()]).astype(float)


@pytest.mark.parametrize("scale", [1e-4, 1.0, 1e6])
def test_regression_weights_are_the_lassos_in_any_units(scale):
    mixture, outputs = problem(adanet.RegressionHead(), scale=scale)
    ensembler = adanet.ComplexityRegularizedEnsembler(adanet_beta=0.2 * scale**2, use_bias=True)
    ensemble = ensembler.build_ensemble(mixture)

    lasso = Lasso(alpha=0.1, tol=1e-12, max_iter=100_000)
    lasso.fit(columns(outputs) / scale, mixture.targets[:, 0] / scale, mixture.weights[:, 0])
    assert [m.weight for m in ensemble.describe()] == pytest.approx(lasso.coef_, abs=1e-4)
    assert ensemble.bias / scale == pytest.approx(lasso.intercept_, abs=1e-4)


def test_binary_weights_are_those_of_l1_logistic_regression():
    mixture, outputs = problem(HEADS["binary"])
    ensemble = adanet.ComplexityRegularizedEnsembler(adanet_beta=0.02).build_ensemble(mixture)

    weights = mixture.weights[:, 0]
    reference = LogisticRegression(
        penalty="l1",
        C=1 / (0.02 * weights.sum()),
        fit_intercept=False,
        solver="liblinear",
        tol=1e-9,
    ).fit(columns(outputs), mixture.targets[:, 0], weights)
    assert [m.weight for m in ensemble.describe()] == pytest.approx(reference.coef_[0], abs=1e-4)


@pytest.mark.parametrize("kind", ["scalar", "vector", "matrix"])
@pytest.mark.parametrize("task", HEADS)
def test_a_large_lambda_prunes_the_complex_member_to_exactly_zero(task, kind):
    mixture, _ = problem(HEADS[task], complexities=(0.01, 100))

    def solved(adanet_lambda, **changes):
        ensembler = adanet.ComplexityRegularizedEnsembler(
            mixture_weight_type=kind, adanet_lambda=adanet_lambda
        )
        return ensembler.build_ensemble(Mixture(**vars(mixture) | changes)).weighted_subnetworks

    assert len(solved(0)) == 2
    assert [w.member.name for w in solved(0.1)] == ["t0_m"]
    simple, protected = solved(0.1, protected=frozenset(["t1_m"]))
    assert simple.weight.any()
    assert not protected.weight.any()


@pytest.mark.parametrize("before", ["scalar", "vector", "matrix"])
@pytest.mark.parametrize("kind", ["scalar", "vector", "matrix"])
def test_a_warm_start_from_any_kind_of_weight_reaches_the_same_optimum(kind, before):
    mixture, outputs = problem(BOTH)
    older = Mixture(**vars(mixture) | {"members": mixture.members[:2]})
    previous = adanet.ComplexityRegularizedEnsembler(mixture_weight_type=before).build_ensemble(
        older
    )
    ensembler = adanet.ComplexityRegularizedEnsembler(mixture_weight_type=kind, adanet_beta=0.01)

    warm = ensembler.build_ensemble(Mixture(**vars(mixture) | {"previous_ensemble": previous}))
    cold = ensembler.build_ensemble(mixture)
    assert objective(warm, mixture, outputs) == pytest.approx(
        objective(cold, mixture, outputs), abs=1e-6
    )


def test_members_that_separate_the_classes_do_not_get_endless_weights():
    mixture, outputs = problem(HEADS["binary"], complexities=[0])
    outputs["t0_m"] = Outputs(6 * mixture.targets - 3)
    (member,) = adanet.ComplexityRegularizedEnsembler().build_ensemble(mixture).describe()
    assert special.expit(-3 * member.weight) == pytest.approx(1 / (3 * ROWS), rel=0.01)


def test_nonnegative_weights_drop_a_member_that_only_helps_reversed():
    mixture, outputs = problem(HEADS["binary"])
    outputs["t1_m"] = Outputs(-outputs["t1_m"].logits)

    def signs(**options):
        ensemble = adanet.ComplexityRegularizedEnsembler(**options).build_ensemble(mixture)
        return {member.name: np.sign(member.weight) for member in ensemble.describe()}

    assert signs() == {"t0_m": 1, "t1_m": -1, "t2_m": 1}
    assert signs(nonnegative=True) == {"t0_m": 1, "t2_m": 1}


@pytest.mark.parametrize("limit", [{"max_members": 3}, {"min_share": 0.15}])
def test_a_limit_drops_the_weakest(limit):
    mixture, outputs = problem(HEADS["binary"], complexities=[1] * 5)
    noise = np.random.default_rng(1).normal(size=(2, ROWS, 1)).astype(np.float32)
    outputs["t0_m"], outputs["t3_m"] = map(Outputs, noise)
    ensemble = adanet.ComplexityRegularizedEnsembler(**limit).build_ensemble(mixture)
    assert [member.name for member in ensemble.members] == ["t1_m", "t2_m", "t4_m"]


def test_a_relative_penalty_gives_the_same_weights_in_any_units():
    ensembler = adanet.ComplexityRegularizedEnsembler(adanet_lambda=0.05, relative=True)
    small, large = (
        ensembler.build_ensemble(problem(adanet.RegressionHead(), scale=scale)[0]).describe()
        for scale in (1, 1e4)
    )
    assert [m.weight for m in small] == pytest.approx([m.weight for m in large], abs=1e-4)


def test_the_mean_counts_every_member():
    mixture, outputs = problem(HEADS["multiclass"])
    mean = np.mean([output.logits for output in outputs.values()], axis=0)
    logits = adanet.MeanEnsembler().build_ensemble(mixture).logits(outputs)
    np.testing.assert_allclose(logits, mean, atol=1e-5)
    with pytest.raises(ValueError, match=r"widths \[4, 5, 6\]"):
        adanet.MeanEnsembler(add_mean_last_layer_predictions=True).build_ensemble(mixture)


@pytest.mark.parametrize(
    "options",
    [
        {"mixture_weight_type": "tensor"},
        {"adanet_lambda": -1},
        {"max_members": 0},
        {"mixture_weights": [1], "use_bias": True},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(adanet.InputError, match=next(iter(options))):
        adanet.ComplexityRegularizedEnsembler(**options)
