"""A machine of two layers: the first layer's nodes are written back onto the comb, and mixed again."""

import numpy as np

from labelm import parts


def two_layers(bench):
    repartitions = parts.repartitions(bench)
    firsts = parts.measure_task(bench, parts.fit_encoders(bench))

    # Repartitions share a first layer, unless its encoder learns from their targets. So do the second ones.
    second_of = {}
    for first, repartition in zip(firsts, repartitions, strict=True):
        if first not in second_of:
            second_of[first] = second_layer(bench, first, repartition)
    seconds = [second_of[first] for first in firsts]

    for name, layers in (("one layer", firsts), ("two layers", seconds)):
        outputs = []
        for layer, repartition in zip(layers, repartitions, strict=True):
            weights = parts.train(bench, layer, repartition)
            outputs.append(parts.digital_outputs(bench, layer, repartition, weights))
        parts.score(bench, outputs, name, layers=layers)

    # The first repartition again, with the second layer's weights applied in light.
    parts.score(bench, parts.read_in_light(bench, seconds[:1]), "two layers in light", layers=seconds)


def second_layer(bench, first, repartition):
    """Each node sets the transmission of its own line, as a share of the most that it has in training."""
    brightest = first.power[repartition.training].max(axis=0)
    transmission = np.clip(first.power / brightest, 0.001, 1)
    return parts.hidden_layer(bench, np.sqrt(transmission), name="second layer")
