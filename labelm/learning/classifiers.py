"""Linear discriminant analysis and logistic regression, with a penalty, nodes × nodes, on the weights.

Both take centred nodes and one-hot targets in which every class occurs, with a row's weight in place of
its 1. Both give weights (nodes × classes) and intercepts for the classes' log odds, which sum to zero over
the classes: what the classes have in common decides nothing, but would use up a filter's range.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from labelm.arrays import Floats

_NEWTON_STEPS = 100
_CONVERGED = 1e-7


def fit_lda(centred: Floats, one_hot: Floats, penalty: Floats) -> tuple[Floats, Floats]:
    """Gaussian classes that share one covariance. The penalty is added to the scatter within them."""
    counts = one_hot.sum(axis=0)
    means = centred.T @ one_hot / counts
    within = (centred - means.T[one_hot.argmax(axis=1)]) * np.sqrt(one_hot.sum(axis=1))[:, None]
    weights = len(centred) * np.linalg.solve(within.T @ within + penalty, means)
    return _contrasts(weights), _contrasts(np.log(counts) - (means * weights).sum(axis=0) / 2)


def fit_logistic(centred: Floats, one_hot: Floats, penalty: Floats) -> tuple[Floats, Floats]:
    """Minimise the multinomial log loss + W·penalty·W / 2 by Newton's method. The intercept is free."""
    # Terms × rows and classes × rows, since sums over a short last axis are slow.
    terms, wanted = np.vstack([centred.T, np.ones(len(centred))]), np.ascontiguousarray(one_hot.T)
    penalty, counts = np.pad(penalty, (0, 1)), wanted.sum(axis=0)
    weighted = terms * np.sqrt(counts)

    def assess(weights: Floats) -> tuple[float, Floats]:
        odds = weights @ terms
        odds -= odds.max(axis=0)
        odds -= np.log(np.exp(odds).sum(axis=0))
        return float((weights @ penalty * weights).sum() / 2 - (odds * wanted).sum()), np.exp(odds)

    weights = np.zeros((len(wanted), len(terms)))
    loss, chance = assess(weights)
    for _ in range(_NEWTON_STEPS):
        downhill = (wanted - counts * chance) @ terms.T - weights @ penalty
        step = _newton_step(weighted, chance, penalty, downhill)
        if (step * downhill).sum() < _CONVERGED * (1 + loss):
            break
        while (trial := assess(weights + step))[0] > loss:
            step /= 2
        weights, (loss, chance) = weights + step, trial
    return weights[:, :-1].T, weights[:, -1]


def _newton_step(terms: Floats, chance: Floats, penalty: Floats, downhill: Floats) -> Floats:
    """By conjugate gradients, since the whole Hessian would grow with the square of the classes."""
    curvature = chance * (1 - chance) + 1e-12
    if len(chance) == 2:  # one class's weights are the other's, negated
        step = np.linalg.solve(2 * (terms * curvature[0]) @ terms.T + penalty, downhill[0])
        return np.array([step, -step])
    blocks = np.linalg.inv([(terms * each) @ terms.T + penalty for each in curvature])

    def hessian(flat: Floats) -> Floats:
        weights = flat.reshape(downhill.shape)
        change = chance * (weights @ terms)
        return np.ravel((change - chance * change.sum(axis=0)) @ terms.T + weights @ penalty)

    def guess(flat: Floats) -> Floats:
        weights = blocks @ flat.reshape(*downhill.shape, 1)
        return np.ravel(weights - weights.sum(axis=0) / len(weights))

    exact, rough = (LinearOperator((downhill.size,) * 2, each, dtype=np.float64) for each in (hessian, guess))
    return np.reshape(cg(exact, downhill.ravel(), M=rough, rtol=1e-2, maxiter=50)[0], downhill.shape)


def _contrasts(by_class: Floats) -> Floats:
    return np.asarray(by_class - by_class.mean(axis=-1, keepdims=True))
