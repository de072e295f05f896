"""scikit-learn's Gaussian SVM with its default settings.

It is fitted by scikit-learn, and applied here by matrix products. Its own `predict` takes the pairs of rows
one by one, which is several times slower.
"""

from itertools import combinations

import numpy as np

from labelm.arrays import Floats

_PAIRS_AT_ONCE = 100_000  # these stay in the processor's cache


def svm_classes(rows: Floats, target: Floats, row_weights: Floats, new_rows: Floats) -> Floats:
    """Returns the classes of the new rows. Each pair of classes has one vote."""
    from sklearn.svm import SVC

    gamma = _gamma(rows)
    fitted = SVC(gamma=gamma).fit(rows, target, row_weights)
    classes = fitted.classes_
    class_of_vector = np.repeat(np.arange(len(classes)), fitted.n_support_)
    first, second = np.array(list(combinations(range(len(classes)), 2))).T
    # A vector has a coefficient against each class but its own.
    weights = np.where(class_of_vector == first[:, None], fitted.dual_coef_[second - 1], 0.0)
    weights += np.where(class_of_vector == second[:, None], fitted.dual_coef_[first], 0.0)
    margins = _kernel_sums(new_rows, fitted.support_vectors_, gamma, weights.T) + fitted.intercept_
    if len(classes) == 2:  # scikit-learn turns the sign round for these
        margins = -margins
    one_hot = np.eye(len(classes))
    votes = (margins > 0) @ one_hot[first] + (margins <= 0) @ one_hot[second]
    return np.asarray(classes[votes.argmax(axis=1)])


def svm_numbers(rows: Floats, target: Floats, new_rows: Floats) -> Floats:
    """Returns one number for each new row. The target is standardised for the fit."""
    from sklearn.svm import SVR

    gamma = _gamma(rows)
    mean = target.mean()
    spread = target.std() or 1.0
    fitted = SVR(gamma=gamma).fit(rows, (target - mean) / spread)
    sums = _kernel_sums(new_rows, fitted.support_vectors_, gamma, fitted.dual_coef_.T)
    return np.asarray((sums[:, 0] + fitted.intercept_[0]) * spread + mean)


def _gamma(rows: Floats) -> float:
    """Returns the kernel's width as scikit-learn's default, "scale", has it."""
    return float(1 / (rows.shape[1] * rows.var())) if rows.var() else 1.0


def _kernel_sums(rows: Floats, vectors: Floats, gamma: float, weights: Floats) -> Floats:
    """Returns rows × sums of exp(−γ·|row − vector|²), for weights that are vectors × sums."""
    vector_squares = gamma * (vectors**2).sum(axis=1)
    step = max(_PAIRS_AT_ONCE // max(len(vectors), 1), 64)  # fewer rows would waste the matrix product
    sums = []
    for some in np.split(rows, range(step, len(rows), step)):
        exponent = (2 * gamma * some) @ vectors.T
        exponent -= vector_squares
        exponent -= gamma * (some**2).sum(axis=1, keepdims=True)
        sums.append(np.exp(exponent, out=exponent) @ weights)
    return np.concatenate(sums)
