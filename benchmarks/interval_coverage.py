"""How often a regression's 95 % interval holds the true NRMSE, on the ideal model with 0.1 % of noise.

Each trial draws a table from a population of 100,000 rows. The truth is what its trained weights score on
the whole population.
"""

import numpy as np
from common import arguments, row

from labelm.learning import Goal, fit_ridge, repartition, score
from labelm.studies.estimator import CombTransformer

POPULATION = 100_000
CASES = ((150, 1), (150, 20), (600, 1), (600, 20))

options = arguments(__doc__, trials=1000)
rng = np.random.default_rng(0)
features = rng.random((POPULATION, 4))
signal, noise = 2 * features[:, 0] * features[:, 1] + features[:, 2], rng.standard_normal(POPULATION)
TARGETS = {
    "normal noise": signal + 0.3 * noise,
    "exponential": (0.2 + signal) * rng.exponential(size=POPULATION),
    "log-normal, σ = 0.5": np.exp(signal + 0.5 * noise),
    "log-normal, σ = 1": np.exp(signal + noise),
    "log-normal noise added": 3 * signal + np.exp(noise),
    "steep, with little noise": np.exp(2 * signal + 0.1 * noise),
    "Student's t noise, 3 degrees": signal + 0.2 * rng.standard_t(3, POPULATION),
}
hidden = CombTransformer().fit_transform(features)
hidden *= 1 + 1e-3 * rng.standard_normal(hidden.shape)


def trial(
    target: np.ndarray, moments: np.ndarray, rows: int, repartitions: int, seed: int
) -> tuple[bool, float]:
    """Whether the interval holds the truth, and its upper end over the score."""
    drawn = rng.choice(POPULATION, rows)
    nodes, wanted = hidden[drawn], target[drawn]
    tests, predicted, true_errors = [], [], []
    for is_training in repartition(rows, 0.7, repartitions, seed):
        readout = fit_ridge(nodes[is_training], wanted[is_training, None], None)
        tests.append(np.flatnonzero(~is_training))
        predicted.append(readout.outputs(nodes[~is_training])[:, 0])
        error = np.concatenate([readout.weights[:, 0], readout.intercept, [-1]])
        true_errors.append(np.sqrt(error @ moments @ error))
    found = score(Goal("regression", spread=wanted.std()), wanted, tests, predicted)
    low, high = found.interval
    return low <= np.mean(true_errors) / target.std() <= high, high / found.mean


row("Target (simulated)", *(f"{rows} rows, {count} repartition(s)" for rows, count in CASES))
for name, target in TARGETS.items():
    table = np.column_stack([hidden, np.ones(POPULATION), target])
    moments, cells = table.T @ table / POPULATION, []
    for case in CASES:
        covered, reach = np.array([trial(target, moments, *case, seed) for seed in range(options.trials)]).T
        cells.append(f"{100 * covered.mean():.1f} % (× {np.median(reach):.1f})")
    row(name, *cells)
