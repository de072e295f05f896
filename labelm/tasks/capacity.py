"""The rows on which a machine's capacity is measured, and the polynomials that are asked of it."""

import math
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial.legendre import legvander

from labelm.arrays import Floats, Ints
from labelm.tasks.task import Task

HIGHEST_DEGREE = 12  # binds only for up to three inputs; with more, `MOST_TARGETS` does
MOST_TARGETS = 1000  # each further one raises the bar that chance sets for all
_DEGREE_TO_LEARN = 2  # the nodes are squares of fields


def capacity_task(inputs: int, rows: int, rng: np.random.Generator) -> Task:
    """Returns Sobol points in [−1, 1], of which the later half are test rows.

    Its targets are the polynomials of the lowest degrees. Only an encoding that learns has a use for them.
    """
    training = _sobol_points(inputs, rows // 2, rng)
    # The two halves of one sequence have the same regularities, and so could not check each other.
    test = _sobol_points(inputs, rows - len(training), rng)
    # The training rows span the whole range, so that the encoder's scaling clips no test row.
    training = (training - training.min(axis=0)) / np.ptp(training, axis=0)
    features = 2 * np.vstack([training, test]) - 1
    degrees = polynomial_degrees(inputs)
    degrees = degrees[degrees.sum(axis=1) <= _DEGREE_TO_LEARN]
    return Task(
        source=f"capacity, {inputs} inputs at Sobol points, generated",
        kind="regression",
        features=features,
        feature_names=tuple(f"u{number + 1}" for number in range(inputs)),
        target=legendre_products(features, degrees),
        target_name="products of Legendre polynomials",
        is_test=np.arange(rows) >= len(training),
        output_names=tuple(map(polynomial_name, degrees)),
    )


def polynomial_degrees(inputs: int) -> Ints:
    """Returns targets × inputs: each input's degree in each target, for as many whole degrees as fit."""
    degrees = []
    for degree in range(1, HIGHEST_DEGREE + 1):
        if math.comb(inputs + degree, degree) - 1 > MOST_TARGETS:
            break
        for factors in combinations_with_replacement(range(inputs), degree):
            degrees.append(np.bincount(factors, minlength=inputs))
    return np.array(degrees)


def legendre_products(features: Floats, degrees: Ints) -> Floats:
    """Returns rows × targets. For uniform features in [−1, 1], they are uncorrelated, with variance 1."""
    highest = int(degrees.max())
    products = np.ones((len(features), len(degrees)))
    for values, degree in zip(features.T, degrees.T, strict=True):
        polynomials = legvander(values, highest) * np.sqrt(2 * np.arange(highest + 1) + 1)
        products *= polynomials[:, degree]
    return products


def polynomial_name(degrees: Ints) -> str:
    """Returns a target's name, such as P2(u1) P1(u3)."""
    return " ".join(f"P{degree}(u{number + 1})" for number, degree in enumerate(degrees) if degree)


def _sobol_points(inputs: int, rows: int, rng: np.random.Generator) -> Floats:
    from scipy.stats import qmc  # noqa: PLC0415 (too slow for `plan`)

    sequence = qmc.Sobol(inputs, seed=int(rng.integers(2**63)))
    return np.asarray(sequence.random_base2(math.ceil(math.log2(rows)))[:rows])
