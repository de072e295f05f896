"""A machine of two layers: the first layer's nodes are written back onto the comb, and mixed again."""

import numpy as np

from labelm import parts


def two_layers(bench):
    repartitions = parts.repartitions(bench)
    first = parts.measure_task(bench, parts.fit_encoders(bench))[0]

    # Each node sets the transmission of its own line, as a share of the most that it has in training.
    brightest = first.power[repartitions[0].training].max(axis=0)
    transmission = np.clip(first.power / brightest, 0.001, 1)
    second = parts.hidden_layer(bench, np.sqrt(transmission), name="second layer")

    for name, layer in (("one layer", first), ("two layers", second)):
        outputs = []
        for repartition in repartitions:
            weights = parts.train(bench, layer, repartition)
            outputs.append(weights.outputs(layer.power))
        parts.score(bench, outputs, name, layers=[layer] * len(repartitions))

    # The first repartition again, with the second layer's weights applied in light.
    parts.score(bench, parts.read_in_light(bench, [second]), "two layers in light", layers=[second])
