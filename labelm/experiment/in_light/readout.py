"""The optical readout: the output weights become the readout filter, and a test row takes one settle."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from labelm.acquisition import Station
from labelm.arrays import Floats
from labelm.experiment.design import Setup
from labelm.experiment.hidden_layer import HiddenLayer, trainer_for
from labelm.experiment.in_light.given_weights import refuse_other_weights, trainer_keeping
from labelm.experiment.in_light.reading import LightJob, OpticalOutputs, read_jobs
from labelm.experiment.in_light.weights import training_settings, weights_for_light
from labelm.optics.weights import KnownResponses
from labelm.session import layout


@dataclass(frozen=True, eq=False)
class InLight:
    """What the optical readout gave, for the repartitions that have readings."""

    outputs: list[Floats] = field(default_factory=list)
    """Test rows × outputs. A plan has the model's."""
    read: list[OpticalOutputs] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_in_light(
    station: Station,
    setup: Setup,
    layers: Sequence[HiddenLayer],
    weights: Sequence[object] | None,
    responses: KnownResponses,
) -> InLight:
    """Reads the test rows of as many repartitions as there are layers, which need only their training rows.

    `weights` has one entry for each layer. Without it, the config's rule trains them.
    `responses` are those that earlier calls have measured.
    """
    station.require_photodiodes()
    repartitions = list(setup.problem.repartitions)[: len(layers)]
    trainers = []
    jobs = []
    for layer, repartition in zip(layers, repartitions, strict=True):
        if weights is None:
            trainers.append(trainer_for(setup, layer, repartition))
        else:
            trainers.append(trainer_keeping(setup, layer, repartition, weights[repartition.number]))
        rows = setup.in_order(setup.problem.repartitions.is_test[repartition.number])
        jobs.append(LightJob(layer.reader, setup.problem.goal, trainers[-1], layer.inputs, rows))

    # A procedure may read in light several times. All but the first time are numbered in the session.
    call = int(station.next_rows("read_in_light", 1)[0])
    slot = layout.OPTICAL_WEIGHTS_OF.of(f"_{call}" if call else "")
    trained = station.decide(slot, lambda: weights_for_light(trainers))
    if weights is not None:
        refuse_other_weights(trained, trainers)
    elif trained.trained_with != training_settings(station.config):
        why = "the new weights would need optical readings that were never taken"
        left_out = f"The optical result is left out: {why}. The recorded ones are for {trained.trained_with}."
        return InLight(notes=[left_out])

    read = read_jobs(jobs[: len(trained.weights)], trained, responses, call)
    if station.planning:
        modelled = [
            layer.reader.modelled(station.model, layer.inputs[repartition.test])
            for layer, repartition in zip(layers, repartitions, strict=True)
        ]
        return InLight(
            [hidden @ trained.weights[n] + trained.intercept[n] for n, hidden in enumerate(modelled)]
        )
    if not read:
        return InLight(notes=["The optical result is left out: its readings were never taken."])
    outputs = [each.outputs[repartition.test] for each, repartition in zip(read, repartitions, strict=False)]
    too_few = f"Only {len(read)} of {len(layers)} optical repartitions have readings."
    return InLight(outputs, read, [too_few] if len(read) < len(layers) else [])
