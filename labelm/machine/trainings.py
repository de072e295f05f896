"""Which rows a procedure's weights were trained on, so that they are tested on no others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelm.arrays import Bools, Floats
from labelm.errors import InputError
from labelm.learning import Readout, Repartition, Repartitions
from labelm.machine.rules import Predictor

_ROUNDING = 1e-9  # of an output; other training rows move it by far more
_CHECKED = 10  # repartitions. A mistake in a loop shows in its first rounds


@dataclass(frozen=True, eq=False)
class _Training:
    weights: Predictor
    nodes: Floats
    repartition: Repartition


class Trainings:
    """All the weights that `parts.train` has returned. Of any others, nothing is known."""

    def __init__(self) -> None:
        self._by_id: dict[int, _Training] = {}

    def add(self, weights: Predictor, nodes: Floats, repartition: Repartition) -> None:
        """Notes weights that were trained on this repartition of a layer, whose `nodes` are rows × nodes."""
        self._by_id[id(weights)] = _Training(weights, nodes, repartition)

    def has(self, weights: object, nodes: Floats, number: int) -> bool:
        """Returns whether the weights were trained on these very nodes, for this repartition."""
        training = self._by_id.get(id(weights))
        return training is not None and training.nodes is nodes and training.repartition.number == number

    def check_weights(self, weights: object, number: int) -> None:
        """Refuses weights that were trained for another repartition than this one."""
        training = self._by_id.get(id(weights))
        if training and training.repartition.number != number:
            raise InputError(
                f"These weights serve repartition {training.repartition.number} alone, and not {number}: "
                "they were trained on rows that this one tests. Call `train` for each repartition."
            )

    def check_outputs(self, name: str, outputs: Sequence[Floats], repartitions: Repartitions) -> None:
        """Refuses outputs that another repartition's linear weights give, and not their own one's.

        `outputs` has test rows × outputs for each of the first repartitions. The first row of each tells.
        """
        given = np.array([each[0] for each in outputs[:_CHECKED]])
        first_rows = [repartitions[number].test[0] for number in range(len(given))]
        sources: list[set[int]] = [set() for _ in given]
        for training in self._by_id.values():
            if isinstance(training.weights, Readout) and len(given):
                on_those_rows = training.weights.outputs(training.nodes[first_rows])
                on_its_own_row = training.weights.outputs(training.nodes[training.repartition.test[:1]])
                is_source = _agree(given, on_those_rows) | _agree(given, on_its_own_row)
                for number in np.flatnonzero(is_source).tolist():
                    sources[number].add(training.repartition.number)
        for number, served in enumerate(sources):
            if served and number not in served:
                raise InputError(
                    f"{name}: the outputs for repartition {number} come from weights that serve repartition "
                    f"{min(served)} alone. Train each its own, and give `score` one list, from the first on."
                )


def _agree(given: Floats, found: Floats) -> Bools:
    return np.asarray(np.isclose(given, found, rtol=_ROUNDING, atol=0).all(axis=1))
