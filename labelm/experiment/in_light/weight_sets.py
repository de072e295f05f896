"""The list of one repartition's weights in light: the first, and one more each time that the bench moved."""

from collections.abc import Iterator

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.experiment.hidden_layer import Trainer, measured_again
from labelm.experiment.in_light.weight_set import WeightSet, filters_for
from labelm.experiment.in_light.weights import weights_for_light
from labelm.optics.weights import Response
from labelm.session import layout
from labelm.session.layout import Retraining, TrainingRows


class WeightSets:
    """The weight sets in the order of their use. The session holds the list, and `retrain` adds to it."""

    def __init__(self, first: WeightSet, trainer: Trainer, response: Response) -> None:
        self._trainer = trainer
        self._reader = trainer.reader
        self._response = response
        self._sets = [first]
        self._measured_again: dict[str, Ints] = {}
        """The training rows that were read again for a later set, by the name of their steps."""
        for retraining in self._reader.station.session.retrainings(first.label):
            self._append(retraining)

    def __len__(self) -> int:
        return len(self._sets)

    def __iter__(self) -> Iterator[WeightSet]:
        return iter(self._sets)

    def __getitem__(self, number: int) -> WeightSet:
        return self._sets[number]

    @property
    def next_name(self) -> str:
        """The name in the log of any training rows that are measured again for the next set."""
        return f"retraining {self._next_label}"

    def retrain(self, training: TrainingRows, drift: Floats, measured: Ints | None = None) -> WeightSet:
        """Stores and returns weights for this drift. `measured` are the rows that were read again for it."""
        trained = weights_for_light([self._trainer], [training])
        filters = filters_for(self._reader, trained, self._response)
        retraining = Retraining(
            trained, filters, drift, np.empty(0, np.int64) if measured is None else measured
        )
        self._append(self._reader.station.decide(layout.RETRAINING.of(self._next_label), lambda: retraining))
        return self._sets[-1]

    def corrected(self, training: TrainingRows | None) -> TrainingRows | None:
        """Returns the training rows, with the corrections that were measured for the later sets."""
        for name, rows in self._measured_again.items():
            training = training and measured_again(self._reader, training, name, rows)
        return training

    @property
    def _next_label(self) -> str:
        return f"{self._sets[0].label}.{len(self._sets)}"

    def _append(self, retraining: Retraining) -> None:
        if len(retraining.measured):
            self._measured_again[self.next_name] = retraining.measured
        weights = WeightSet.of(
            self._reader, self._next_label, retraining.weights, retraining.filters, 0, retraining.drift
        )
        self._sets.append(weights)
