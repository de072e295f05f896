"""How a row goes onto the comb, and how its nodes come off."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labelm.acquisition import Bench
from labelm.arrays import Floats, Ints
from labelm.learning import Goal, Masking, Scaling
from labelm.optics import Encoding, Fields, Filter, Model, Notches
from labelm.session import layout

_NEARLY_LINEAR = np.array([0.04, 0.04, 0.03, 0.3])  # over this much drift, by cause


@dataclass(frozen=True, eq=False)
class Layer:
    """Rows of the hidden layer, and the state of the bench in which each was so."""

    power: Floats
    drift: Floats
    step: Ints
    """Where each row's last reading is in the log, or −1."""

    def __getitem__(self, rows: Ints) -> "Layer":
        return Layer(self.power[rows], self.drift[rows], self.step[rows])

    @property
    def last_drift(self) -> Floats:
        return np.asarray(self.drift[self.step.argmax()])


@dataclass(frozen=True, eq=False)
class Machine:
    bench: Bench
    design: layout.Design
    goal: Goal
    encoding: Encoding
    notches: Notches
    masking: Masking | None = None
    """In place of `encoding`."""
    repartition: int = 0
    """The one that trained masks belong to."""

    @classmethod
    def on(cls, bench: Bench, goal: Goal) -> "Machine":
        design = bench.get(layout.DESIGN)
        encoding = Encoding(design.lines, bench.config.encoding.scale)
        notches = Notches(design.nodes_on_the_bench, bench.ports).keeping(design.nodes)
        return cls(bench, design, goal, encoding, notches, bench.find(layout.MASKING.of(0)))

    @property
    def is_trained(self) -> bool:
        return self.masking is not None and self.masking.readout is not None

    def following(self, count: int) -> "Machine":
        """The machine of the repartition that comes this many after its own."""
        if not count or not self.is_trained:
            return self
        number = self.repartition + count
        return replace(self, masking=self.bench.get(layout.MASKING.of(number)), repartition=number)

    @property
    def scaling(self) -> Scaling:
        return self.masking.scaling if self.masking else self.design.scaling

    @cached_property
    def scaled(self) -> Floats:
        """All the rows of the task."""
        return self.scaling.apply(self.bench.task.features)

    def fields(self, scaled: Floats) -> Fields:
        """Rows × masks × `LINES`."""
        return self.masking.masks.fields(scaled) if self.masking else self.encoding.fields(scaled)[:, None]

    def inputs(self, scaled: Floats) -> list[list[Filter]]:
        """For each row, an input filter for each mask."""
        fields = self.fields(scaled)
        filters, masks = Filter.writing(fields), fields.shape[1]
        return [filters[first : first + masks] for first in range(0, len(filters), masks)]

    def measure(
        self, name: str, scaled: Floats, rows: Ints, *, is_kept: bool = False
    ) -> tuple[Layer, Floats]:
        """These rows of `scaled`, NaN where a replay has none, and the light that each was read in."""
        inputs, column = self.inputs(scaled[rows]), 0 if is_kept else None
        power, readings = self.bench.spectra(name, inputs, self.notches, rows, partial=True, column=column)
        return Layer(power, readings.drift, readings.steps.max(axis=1)), readings.light

    def modelled(self, model: Model, scaled: Floats) -> Floats:
        if self.masking:
            return self.masking.masks.layer(scaled, lambda fields: model.nodes(fields, self.notches))
        return model.nodes(self.encoding.fields(scaled), self.notches)

    def carried(self, layer: Layer, scaled: Floats, drift: Floats) -> Layer:
        """Training rows as the bench would give them at another state. Only the change is the model's."""
        if not (layer.drift - drift).any() or not self.bench.corrects:
            return layer
        there = self.modelled(self.bench.model.moved(drift), scaled)
        here = modelled_at(
            self.bench.model, layer.drift, lambda model, rows: self.modelled(model, scaled[rows])
        )
        return replace(layer, power=layer.power + there - here, drift=np.tile(drift, (len(scaled), 1)))


def modelled_at(model: Model, drifts: Floats, of: Callable[[Model, Ints], Floats]) -> Floats:
    """`of(model, rows)` with each row at a drift of its own. Near ones share their slopes."""
    cell = np.unique(np.rint(drifts / _NEARLY_LINEAR), axis=0, return_inverse=True)[1].ravel()
    parts = []
    for number in range(cell.max() + 1):
        rows = np.flatnonzero(cell == number)
        off = drifts[rows] - (centre := drifts[rows].mean(axis=0))
        parts.append(of(there := model.moved(centre), rows))
        if np.abs(off).max() > 1e-9:
            parts[-1] = parts[-1] + np.einsum(
                "rc,cr...->r...", off, there.slopes(lambda moved, rows=rows: of(moved, rows))
            )
    return np.concatenate(parts)[np.argsort(np.argsort(cell, kind="stable"))]
