"""The optical readout: the output weights become the readout filter, and a test row takes one settle."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from labelm.acquisition import Station
from labelm.arrays import Floats
from labelm.experiment.design import Setup
from labelm.experiment.hidden_layer import HiddenLayer, Trainer, latest_training_rows
from labelm.experiment.in_light.given_weights import refuse_other_weights, trainer_keeping
from labelm.experiment.in_light.reading import LightJob, OpticalOutputs, read_jobs
from labelm.experiment.in_light.weights import training_settings, weights_for_light
from labelm.learning import Repartition
from labelm.optics.weights import KnownResponses
from labelm.session import layout
from labelm.session.layout import OpticalWeights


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
    problem = setup.problem
    repartitions = list(problem.repartitions)[: len(layers)]
    jobs = []
    training = []
    for layer, repartition in zip(layers, repartitions, strict=True):
        layer.claim_for(repartition.number)
        trainer = Trainer.of_the_config(setup, layer.reader)
        if weights is not None:
            trainer = trainer_keeping(problem, layer, repartition, weights[repartition.number])
        training.append(partial(latest_training_rows, problem, layer, repartition, trainer.rule))
        rows = setup.in_order(problem.repartitions.is_test[repartition.number])
        jobs.append(LightJob(trainer, training[-1], layer.inputs, rows))

    # A procedure may read in light several times. All but the first time are numbered in the session.
    call = int(station.next_rows("read_in_light", 1)[0])
    trainers = [job.trainer for job in jobs]
    trained = station.decide(
        layout.OPTICAL_WEIGHTS_OF.of(f"_{call}" if call else ""),
        lambda: weights_for_light(trainers, [rows() for rows in training]),
    )
    if weights is not None:
        refuse_other_weights(trained, trainers)
    elif trained.trained_with != training_settings(station.config):
        why = "the new weights would need optical readings that were never taken"
        left_out = f"The optical result is left out: {why}. The recorded ones are for {trained.trained_with}."
        return InLight(notes=[left_out])

    read = read_jobs(jobs[: len(trained.weights)], trained, responses, call)
    if station.planning:
        return InLight(_modelled_outputs(layers, repartitions, trained))
    if not read:
        return InLight(notes=["The optical result is left out: its readings were never taken."])
    outputs = [each.outputs[repartition.test] for each, repartition in zip(read, repartitions, strict=False)]
    too_few = f"Only {len(read)} of {len(layers)} optical repartitions have readings."
    return InLight(outputs, read, [too_few] if len(read) < len(layers) else [])


def _modelled_outputs(
    layers: Sequence[HiddenLayer], repartitions: list[Repartition], trained: OpticalWeights
) -> list[Floats]:
    """Returns what a plan has in place of readings."""
    outputs = []
    for number, (layer, repartition) in enumerate(zip(layers, repartitions, strict=True)):
        hidden = layer.reader.modelled(layer.reader.station.model, layer.inputs[repartition.test])
        outputs.append(hidden @ trained.weights[number] + trained.intercept[number])
    return outputs
