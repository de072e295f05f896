"""Linear discriminant analysis and logistic regression, with a penalty, nodes × nodes, on the weights.

Both take centred nodes and one-hot targets in which every class occurs, with a row's weight in place of
its 1. Both give weights (nodes × classes) and intercepts for the classes' log odds, which sum to zero over
the classes: what the classes have in common decides nothing, but would use up a filter's range.
"""

from functools import partial

import numpy as np
from scipy.linalg import helmert
from scipy.sparse.linalg import LinearOperator, cg

from labelm.arrays import Floats

_NEWTON_STEPS = 100  # only a guard: Newton's method needs far fewer
_CONVERGED = 1e-7  # a step that would gain less than this share of the loss changes no decision
_LEAST_CURVATURE = 1e-12  # keeps the Hessian invertible where every row is certain
_FEW_CLASSES = 3  # up to here, the whole Hessian costs about as much as its blocks for each class
# A Newton step need only be rough, since the next one corrects it.
_STEP_TOLERANCE = 1e-2
_CONJUGATE_GRADIENT_STEPS = 50
_ROUNDING = 1e-15  # what each row may add to a slope that is truly zero


def fit_lda(centred: Floats, one_hot: Floats, penalty: Floats) -> tuple[Floats, Floats]:
    """Fits Gaussian classes that share one covariance. The penalty is added to the scatter within them."""
    counts = one_hot.sum(axis=0)
    means = centred.T @ one_hot / counts
    row_weights = one_hot.sum(axis=1)
    within = (centred - means.T[one_hot.argmax(axis=1)]) * np.sqrt(row_weights)[:, None]
    weights = len(centred) * np.linalg.solve(within.T @ within + penalty, means)
    intercepts = np.log(counts) - (means * weights).sum(axis=0) / 2
    return _contrasts(weights), _contrasts(intercepts)


def fit_logistic(centred: Floats, one_hot: Floats, penalty: Floats) -> tuple[Floats, Floats]:
    """Minimises the multinomial log loss + W·penalty·W / 2 by Newton's method. The intercept is free."""
    # Terms × rows and classes × rows, since sums over a short last axis are slow.
    terms = np.vstack([centred.T, np.ones(len(centred))])
    wanted = np.ascontiguousarray(one_hot.T)
    penalty = np.pad(penalty, (0, 1))
    row_weights = wanted.sum(axis=0)
    weighted_terms = terms * np.sqrt(row_weights)
    newton_step = partial(_exact_step, helmert(len(wanted))) if len(wanted) <= _FEW_CLASSES else _rough_step

    def loss_and_chance(weights: Floats) -> tuple[float, Floats]:
        log_chance = weights @ terms
        log_chance -= log_chance.max(axis=0)
        log_chance -= np.log(np.exp(log_chance).sum(axis=0))
        loss = (weights @ penalty * weights).sum() / 2 - (log_chance * wanted).sum()
        return float(loss), np.exp(log_chance)

    weights = np.zeros((len(wanted), len(terms)))
    loss, chance = loss_and_chance(weights)
    for _ in range(_NEWTON_STEPS):
        downhill = (wanted - row_weights * chance) @ terms.T - weights @ penalty
        step = newton_step(weighted_terms, chance, penalty, downhill)
        if (step * downhill).sum() < _CONVERGED * (1 + loss):
            break
        loss_before = loss
        loss, chance = loss_and_chance(weights + step)
        while loss > loss_before:  # the step went too far
            step /= 2
            loss, chance = loss_and_chance(weights + step)
        weights = weights + step
    return weights[:, :-1].T, weights[:, -1]


def _exact_step(axes: Floats, terms: Floats, chance: Floats, penalty: Floats, downhill: Floats) -> Floats:
    """It is solved along `axes`, which span the weights that sum to zero over the classes."""
    mean = axes @ chance
    curvature = (axes[:, None] * axes) @ (chance + _LEAST_CURVATURE) - mean[:, None] * mean
    blocks = (curvature[:, :, None] * terms) @ terms.T + np.multiply.outer(np.eye(len(axes)), penalty)
    hessian = blocks.swapaxes(1, 2).reshape(len(axes) * len(terms), -1)
    return axes.T @ np.linalg.solve(hessian, np.ravel(axes @ downhill)).reshape(len(axes), -1)


def _rough_step(terms: Floats, chance: Floats, penalty: Floats, downhill: Floats) -> Floats:
    """It is found by conjugate gradients, since the whole Hessian grows with the square of the classes."""
    curvature = chance * (1 - chance) + _LEAST_CURVATURE
    inverse_by_class = np.linalg.inv([(terms * each) @ terms.T + penalty for each in curvature])

    def times_hessian(flat: Floats) -> Floats:
        weights = flat.reshape(downhill.shape)
        change = chance * (weights @ terms)
        return np.ravel((change - chance * change.sum(axis=0)) @ terms.T + weights @ penalty)

    def times_rough_inverse(flat: Floats) -> Floats:
        weights = inverse_by_class @ flat.reshape(*downhill.shape, 1)
        return np.ravel(weights - weights.sum(axis=0) / len(weights))

    shape = (downhill.size, downhill.size)
    step, _ = cg(
        LinearOperator(shape, times_hessian, dtype=np.float64),
        downhill.ravel(),
        M=LinearOperator(shape, times_rough_inverse, dtype=np.float64),
        rtol=_STEP_TOLERANCE,
        atol=_ROUNDING * terms.shape[1],
        maxiter=_CONJUGATE_GRADIENT_STEPS,
    )
    return np.reshape(step, downhill.shape)


def _contrasts(by_class: Floats) -> Floats:
    return np.asarray(by_class - by_class.mean(axis=-1, keepdims=True))
