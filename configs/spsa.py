"""A phase mask that is trained on the bench itself, with no model, by SPSA."""

import numpy as np
from sklearn.linear_model import RidgeClassifier

from labelm import parts

ROUNDS = 20
BATCH = 24
NUDGE_RAD = 0.1


def spsa(bench):
    repartition = parts.repartitions(bench)[0]
    u = parts.scaled_features(bench, repartition) - 0.5
    rng = np.random.default_rng(bench.config.seed)
    mask = rng.normal(0, 0.3, (u.shape[1], len(bench.lines)))  # each feature's phase on each line

    def loss(mask, rows):
        nodes = parts.hidden_layer(bench, np.exp(1j * u[rows] @ mask), name="spsa").power
        margins = RidgeClassifier(alpha=1e-3).fit(nodes, bench.task.target[rows]).decision_function(nodes)
        return 1 - margins.var(axis=0).mean()  # falls as the nodes explain more of the classes

    for number in range(ROUNDS):
        rows = rng.choice(repartition.training, BATCH, replace=False)
        nudge = NUDGE_RAD * rng.choice([-1, 1], mask.shape)
        rise = loss(mask + nudge, rows) - loss(mask - nudge, rows)
        mask = mask - bench.decide(f"direction {number}", lambda rise=rise: np.sign(rise)) * nudge

    bench.store("mask_rad", mask)
    layer = parts.hidden_layer(bench, np.exp(1j * u @ mask))
    outputs = parts.train(bench, layer, repartition).outputs(layer.power)
    parts.score(bench, [outputs], "trained mask", layers=[layer])
