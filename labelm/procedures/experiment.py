"""The extreme learning machine, from a table to its scores.

It uses documented names alone. Copy this file, and name it in a config as `procedure: FILE:experiment`.
"""

from labelm import Bench, parts


def experiment(bench: Bench) -> None:
    """Measures the hidden layer, trains the output weights, and tests them digitally and in light."""
    readout = bench.config.readout
    repartitions = parts.repartitions(bench)
    encoders = parts.fit_encoders(bench)
    layers = parts.measure_task(bench, encoders)

    in_light = []
    if "optical" in readout.modes:
        in_light = parts.read_in_light(bench, layers[: readout.optical_repartitions])

    if bench.planning:
        parts.train(bench, layers[0], repartitions[0])  # so that a rule that fails does so before the run
        return

    trained = []
    digital = []
    for layer, repartition in zip(layers, repartitions, strict=True):
        weights = parts.train(bench, layer, repartition)
        trained.append(weights)
        digital.append(parts.digital_outputs(bench, layer, repartition, weights))
    parts.keep_weights(bench, layers, trained)

    if "digital" in readout.modes:
        parts.score(bench, digital, "digital", layers=layers)
    parts.score(bench, in_light, "optical", layers=layers)
