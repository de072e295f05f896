"""The paper's encoding: each feature sets the attenuation of a few lines of its own."""

import math
from dataclasses import dataclass

import numpy as np

from labelm.arrays import Ints
from labelm.errors import InputError
from labelm.machine.encoding import Encoder, Encoding, Inputs
from labelm.machine.probes import PROBE_CHECKS
from labelm.machine.problem import Problem
from labelm.optics import FeatureLines, Fields, Model, Scale, features_that_fit, place
from labelm.tasks import Task


@dataclass(frozen=True, eq=False)
class PaperEncoder(Encoder):
    """An encoder in which each feature attenuates lines of its own."""

    lines: Ints
    """Features × `encoding.repeat`."""
    scale: Scale
    """What is linear in a feature: the power, the attenuation in dB, or the field."""

    @property
    def mask_count(self) -> int:
        """One, since a row has a single field."""
        return 1

    @property
    def lines_of_inputs(self) -> Ints:
        """Each feature's own lines."""
        return self.lines

    @property
    def feature_lines(self) -> FeatureLines:
        """The optics of writing each feature on its lines."""
        return FeatureLines(self.lines, self.scale)

    def fields(self, inputs: Inputs) -> Fields:
        """Returns real fields, since no phase is written."""
        return self.feature_lines.fields(inputs.real)[:, None]


class PaperEncoding(Encoding):
    """The paper's recipe. It learns only the features' ranges, so one recording serves every repartition."""

    encoder_class = PaperEncoder
    unused_keys = ()

    @property
    def takes_rows_from_the_model(self) -> bool:
        """False, since a fit to the probes gives the other rows, with no model."""
        return False

    def fit(
        self, problem: Problem, repartition: int, model: Model, nodes: Ints, effort: float = 1.0
    ) -> Encoder:
        """Finds the features' ranges, and places each feature on its lines."""
        settings = self.config.encoding
        scaling = self.scaling(problem, repartition)
        lines = place(self._order(problem.task), settings.repeat, settings.placement, model)
        return PaperEncoder(scaling, lines, settings.scale)

    def check_fits(self, task: Task, model: Model) -> None:
        """Refuses more features than the comb has lit lines for."""
        features = len(self.input_names(task))
        room = features_that_fit(model, self.config.encoding.placement)
        if features > room:
            raise InputError(
                f"task.features: {features} features are too many for this comb, whose lit lines hold "
                f"{room}. Set encoding.method to trained or random, which take any number. Or name fewer, "
                f"or reduce them to principal components with task.components: {room} or less."
            )

    def probe_count(self, task: Task) -> int:
        """Returns twice the quadratic form's coefficients, and some rows more."""
        return 2 * math.comb(len(self.input_names(task)) + 2, 2) + PROBE_CHECKS

    def _order(self, task: Task) -> Ints:
        """Returns the features' columns, from the lowest line to the highest."""
        order = self.config.encoding.order
        names = self.input_names(task)
        if order is None:
            return np.arange(len(names))
        column_of = {_simplified(name): column for column, name in enumerate(names)}
        columns = [
            item - 1 if isinstance(item, int) else column_of.get(_simplified(item), -1) for item in order
        ]
        if sorted(columns) != list(range(len(names))):
            raise InputError(
                f"encoding.order is {list(order)}; it must name each feature once, by name or by its "
                f"position from 1: {', '.join(names)}."
            )
        return np.array(columns)


def _simplified(name: str) -> str:
    return " ".join(name.casefold().split())
