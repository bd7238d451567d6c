"""Solves for mixture weights: a smooth convex loss with a weighted L1 penalty."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.optimize
import tensorflow as tf
import threadpoolctl
from numpy.typing import NDArray

from adanet_tfx.heads import SingleHead

Array = NDArray[Any]

_thread_pools = functools.cache(threadpoolctl.ThreadpoolController)


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Minimise head.loss(b + Σⱼ basisⱼ ∘ wⱼ) + Σⱼ penaltyⱼ ‖wⱼ‖₁.

    Attributes:
        bases: For each member, [rows, logits] or, under a matrix weight, [rows, width].
        start: The first guess at each wⱼ. Its shape, (), (logits,) or (width, logits), sets ∘.
    """

    head: SingleHead
    targets: Array
    example_weights: Array
    bases: Sequence[Array]
    start: Sequence[Array]
    penalties: Sequence[float]
    use_bias: bool
    nonnegative: bool


def solve(problem: Problem) -> tuple[list[Array], Array]:
    """Returns the weights and the bias.

    With w = p − n and p, n ≥ 0 the penalty is linear, so L-BFGS-B applies, and it leaves the
    weights that do not pay at their bound: exactly zero. Where there is no minimum, because
    unpenalised members separate the classes, those members are given a penalty of 1 / rows.
    """
    design = _Design(problem)
    loss_and_slope = functools.partial(
        _differentiated(problem.head),
        targets=tf.constant(problem.targets, tf.float64),
        weights=tf.constant(problem.example_weights, tf.float64),
    )
    start = np.concatenate([np.ravel(weight) for weight in problem.start])
    penalty = np.repeat(problem.penalties, [np.size(weight) for weight in problem.start])
    bias = design.offset(start)
    if problem.use_bias and problem.head.task == "regression":
        bias = problem.head.best_constant(problem.targets, problem.example_weights.astype(float))

    # Rescaled so that the objective and each variable's effect are near 1, whatever the units.
    unit = max(float(loss_and_slope(design.logits(start) + bias)[0]), 1e-30)
    reach = np.sqrt(unit) if problem.head.task == "regression" else 1.0
    step = reach / design.magnitudes
    size = len(start)

    def unpack(x: Array) -> tuple[Array, Array]:
        return (x[:size] - x[size : 2 * size]) * step, bias + reach * x[2 * size :]

    def objective(x: Array) -> tuple[float, Array]:
        weights, shifted = unpack(x)
        loss, slope = map(np.asarray, loss_and_slope(design.logits(weights) + shifted))
        pull, cost = design.gradient(slope) * step, penalty * step
        value = loss + cost @ (x[:size] + x[size : 2 * size])
        gradient = np.concatenate([cost + pull, cost - pull, reach * slope.sum(axis=0)])
        return value / unit, gradient / unit

    first = np.concatenate([start.clip(min=0) / step, (-start).clip(min=0) / step, 0 * bias])
    bounds = [(0, None)] * size + [(0, 0 if problem.nonnegative else None)] * size
    # NumPy and SciPy each bring a BLAS, whose idle threads spin and starve the other's.
    with _thread_pools().limit(limits=1, user_api="blas"):
        result = scipy.optimize.minimize(
            objective,
            first,
            jac=True,
            method="L-BFGS-B",
            bounds=[*bounds, *[(None, None) if problem.use_bias else (0, 0)] * len(bias)],
            options={"maxiter": 2000, "maxcor": 30, "ftol": 1e-11, "gtol": 1e-6},
        )
    # Under this loss every row is classed right, so free weights would grow without end.
    separated = result.fun * unit < np.log(2) / problem.targets.size
    if separated and problem.head.task != "regression" and not all(problem.penalties):
        floored = [penalty or 1 / len(problem.targets) for penalty in problem.penalties]
        return solve(dataclasses.replace(problem, penalties=floored))
    weights, bias = unpack(result.x)
    return design.split(weights), bias - design.offset(weights)


@functools.lru_cache(maxsize=16)
def _differentiated(head: SingleHead) -> Callable[..., Any]:
    matrix, vector = tf.TensorSpec([None, None], tf.float64), tf.TensorSpec([None], tf.float64)

    def loss_and_slope(logits: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor) -> Any:
        loss = head.loss(logits, targets, weights)
        return loss, tf.gradients(loss, logits)[0]

    function = tf.function(loss_and_slope, autograph=False)
    return function.get_concrete_function(matrix, matrix, vector)  # type: ignore[no-any-return]


class _Design:
    """The linear map from all weights, as one vector, to logits.

    With a bias the bases are centred, which would otherwise all lie along it.
    """

    def __init__(self, problem: Problem) -> None:
        self._shapes = [np.shape(weight) for weight in problem.start]
        self._rank = len(self._shapes[0])
        self._columns = problem.head.logits_dimension
        # [members, rows, logits], or for matrices [all widths, rows].
        if self._rank == 2:
            self._basis = np.concatenate([basis.T for basis in problem.bases], dtype=np.float64)
        else:
            self._basis = np.stack(problem.bases, dtype=np.float64)
        self._means = self._basis.mean(axis=1, keepdims=True) * problem.use_bias
        self._basis -= self._means
        squares = np.einsum("jn...,jn...->j...", self._basis, self._basis) / self._basis.shape[1]
        if self._rank != 1:
            squares = squares.mean(axis=1) if self._rank == 0 else squares.repeat(self._columns)
        self.magnitudes = np.sqrt(np.where(squares > 0, squares, 1)).ravel()

    def logits(self, weights: Array) -> Array:
        return self._apply(self._basis, weights)

    def offset(self, weights: Array) -> Array:
        """Returns what centring took out of the logits."""
        return np.asarray(self._apply(self._means, weights)[0])

    def gradient(self, slope: Array) -> Array:
        terms = ("jnc,nc->j", "jnc,nc->jc", "dn,nc->dc")[self._rank]
        return np.ravel(np.einsum(terms, self._basis, slope, optimize=self._rank == 2))

    def split(self, weights: Array) -> list[Array]:
        ends = np.cumsum([int(np.prod(shape)) for shape in self._shapes])
        parts = np.split(weights, ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _apply(self, basis: Array, weights: Array) -> Array:
        terms = ("jnc,j->nc", "jnc,jc->nc", "dn,dc->nc")[self._rank]
        weights = weights.reshape(-1, self._columns) if self._rank else weights
        return np.asarray(np.einsum(terms, basis, weights, optimize=self._rank == 2))
