"""Training the weights that go into light, and choosing the training rows that putting them there takes."""

import math
from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from labelm.config import Config
from labelm.errors import InputError
from labelm.experiment.hidden_layer import Trainer
from labelm.experiment.in_light.response import brightest_rows
from labelm.experiment.in_light.weight_set import HARMLESS
from labelm.learning import Readout
from labelm.learning.factors import Factors
from labelm.learning.light_noise import output_noise
from labelm.learning.selection import spread_rows
from labelm.session.layout import OpticalWeights

_CONSTANTS = 3  # of a sum: one for each of two readings, and an offset
_FEWEST_ANCHORS = 10  # for those
_ROWS_PER_ANCHOR = 20  # keeps the anchors to about a tenth of the test rows


def weights_for_light(trainers: Sequence[Trainer]) -> OpticalWeights:
    """Returns each repartition's optical weights, with the training rows that putting them in light takes."""
    readouts = [trainer.train_for_light() for trainer in trainers]
    if len({readout.in_light.filters.shape for readout in readouts}) > 1:
        raise InputError("The repartitions' weights differ in outputs or settles. Give weights of one kind.")
    count = min(map(_anchor_count, trainers, readouts))
    anchors = []
    anchor_outputs = []
    for readout, trainer in zip(readouts, trainers, strict=True):
        sums = readout.in_light.sums(trainer.rows.hidden).T
        # By rank, so that the constants suit the usual rows, and not only the extreme ones.
        chosen = np.array([spread_rows(each.argsort().argsort() * 1.0, count) for each in sums])
        sums_a_filter = readout.in_light.filters.shape[-1]
        chosen = chosen.reshape(-1, sums_a_filter * count)  # the sums of one filter are read together
        anchors.append(trainer.rows.inputs[chosen])
        anchor_outputs.append(np.take_along_axis(sums, chosen.repeat(sums_a_filter, axis=0), axis=1))
    factored = [astuple(readout.factors) for readout in readouts if readout.factors]
    first = trainers[0].rows
    reader = trainers[0].reader
    first_masks_nodes = first.hidden[:, : len(reader.notches.nodes)]
    return OpticalWeights(
        weights=np.array([readout.weights for readout in readouts]),
        intercept=np.array([readout.intercept for readout in readouts]),
        anchors=np.array(anchors),
        anchor_outputs=np.array(anchor_outputs),
        bright=first.inputs[brightest_rows(reader.notches, first_masks_nodes)],
        trained_with=trained_with(reader.station.config),
        drift=first.drift,
        ridge=np.array([readout.ridge for readout in readouts]),
        factors=Factors(*map(np.array, zip(*factored, strict=True))) if factored else None,
    )


def trained_with(config: Config) -> str:
    """Returns, as a text to store, the settings that the weights depend on and that a replay can change.

    A replay compares it with the session's. So name a new setting only where it differs from its default.
    """
    training = config.training
    rule = training.rule.replace("\\", "/").rpartition("/")[2]  # a user's file may be moved
    weights = ", balanced class weights" if training.class_weights == "balanced" else ""
    splits = f"train_fraction {training.train_fraction}, seed {config.seed}"
    return f"rule {rule}, ridge {training.ridge}{weights}, {splits}"


def _anchor_count(trainer: Trainer, readout: Readout) -> int:
    """Returns how many training rows are read in light for each sum, to fit its constants.

    It takes enough to make the constants' error harmless, but few beside the training rows.
    """
    rows = trainer.rows
    factors = readout.in_light
    spread = factors.sums(rows.hidden).std(axis=0) + np.finfo(float).eps
    error = output_noise(rows.hidden, factors.sum_weights, trainer.reader.station.noise_in_light)
    if rows.variance is not None:
        error = np.hypot(error, np.sqrt(rows.variance @ factors.sum_weights**2))
    needed = math.ceil(_CONSTANTS * ((error / spread).max() / HARMLESS) ** 2)
    affordable = len(rows.target) // (_ROWS_PER_ANCHOR * factors.filters.shape[-1])
    return min(max(min(needed, affordable), _FEWEST_ANCHORS), len(rows.target))
