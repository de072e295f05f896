"""Reading the nodes of an encoder's rows on the bench, and carrying them from one state of it to another."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelm.acquisition import Station
from labelm.acquisition.drift import CAUSE_UNITS
from labelm.arrays import Floats, Ints
from labelm.machine import Encoder
from labelm.machine.encoding import Inputs
from labelm.optics import CAUSES, Filter, Model, Notches
from labelm.session import layout

_NEARLY_LINEAR = 0.04 * CAUSE_UNITS  # the nodes are linear in this much drift, to a thousandth


@dataclass(frozen=True, eq=False)
class NodeRows:
    """Rows of the hidden layer, each with the state of the bench in which it was so."""

    power: Floats
    """Rows × nodes, as shares of the latest open reading. NaN where a row is not known."""
    drift: Floats
    """Rows × `CAUSES`."""
    light: Floats
    """The light during each row, over that of the latest open reading."""
    step: Ints
    """Where each row's last reading is in the log, or −1 if it was not measured."""

    @classmethod
    def unmeasured(cls, power: Floats, drift: Floats | None = None) -> "NodeRows":
        """Returns rows that were computed for one state of the bench, by default the first."""
        rows = len(power)
        drifts = np.zeros((rows, len(CAUSES))) if drift is None else np.tile(drift, (rows, 1))
        return cls(power, drifts, np.ones(rows), np.full(rows, -1))

    def __getitem__(self, rows: Ints) -> "NodeRows":
        return NodeRows(self.power[rows], self.drift[rows], self.light[rows], self.step[rows])

    def __setitem__(self, rows: Ints, others: "NodeRows") -> None:
        self.power[rows] = others.power
        self.drift[rows] = others.drift
        self.light[rows] = others.light
        self.step[rows] = others.step

    @property
    def last_drift(self) -> Floats:
        """The state of the bench at the row that was measured last."""
        return np.asarray(self.drift[self.step.argmax()])


@dataclass(frozen=True, eq=False)
class NodeReader:
    """An encoder on a bench, with the notches that read its nodes."""

    station: Station
    encoder: Encoder
    notches: Notches

    @classmethod
    def of_the_design(cls, station: Station, encoder: Encoder) -> "NodeReader":
        """Returns the reader of the nodes that the session's design names."""
        design = station.get(layout.DESIGN)
        return cls(station, encoder, Notches(design.nodes_on_the_bench, station.ports).keeping(design.nodes))

    @property
    def columns(self) -> int:
        """The width of the hidden layer."""
        return self.encoder.mask_count * len(self.notches.nodes)

    def input_filters(self, inputs: Inputs) -> list[list[Filter]]:
        """Returns, for each row, an input filter for each mask."""
        filters = Filter.writing(self.encoder.fields(inputs))
        masks = self.encoder.mask_count
        return [filters[first : first + masks] for first in range(0, len(filters), masks)]

    def measure(
        self,
        name: str,
        inputs: Inputs,
        numbers: Ints,
        *,
        is_kept: bool = False,
        partial: bool = True,
        may_wait: bool = False,
    ) -> NodeRows:
        """Returns the nodes of these inputs, which the log knows by `name` and their `numbers`.

        With `is_kept`, they are also written to those rows of the session's hidden layer.
        With `partial`, a replay gives NaN for the rows that were never read, and goes on.
        With `may_wait`, a few rows may be returned before the next reference is due.
        """
        filters = self.input_filters(inputs)
        power, readings = self.station.spectra(
            name, filters, self.notches, numbers, partial=partial, is_kept=is_kept, may_wait=may_wait
        )
        return NodeRows(power, readings.drift, readings.light, readings.steps.max(axis=1))

    def modelled(self, model: Model, inputs: Inputs) -> Floats:
        """Returns what the notches would read of these inputs, if the bench were this model."""
        return self.encoder.hidden_layer(inputs, lambda fields: model.nodes(fields, self.notches))

    def carried(self, rows: NodeRows, inputs: Inputs, drift: Floats) -> Floats:
        """Returns training rows as the bench would give them at this drift, in a steady light.

        Only the change comes from the model, so that its own errors mostly cancel.
        """
        power = rows.power / rows.light[:, None]
        if not (rows.drift - drift).any() or not self.station.corrects:
            return power
        model = self.station.model
        there = self.modelled(model.moved(drift), inputs)
        here = modelled_at(model, rows.drift, lambda moved, some: self.modelled(moved, inputs[some]))
        return power + there - here

    def spells(self, read: NodeRows) -> list[list[int]]:
        """Returns the rows that were read, cut into spells within which the bench did not move."""
        spells: list[list[int]] = []
        for row in np.argsort(read.step)[np.sort(read.step) >= 0].tolist():
            if not spells or self.station.has_moved(read.drift[spells[-1][0]], read.drift[row]):
                spells.append([])
            spells[-1].append(row)
        return spells


def modelled_at(model: Model, drifts: Floats, of: Callable[[Model, Ints], Floats]) -> Floats:
    """Returns `of(model, rows)` with each row at a drift of its own.

    A model for each row would be slow. So rows of nearly the same drift form a group, which takes the model
    at its mean drift, and that model's slopes for the rest.
    """
    _, group_of_row = np.unique(np.rint(drifts / _NEARLY_LINEAR), axis=0, return_inverse=True)
    group_of_row = group_of_row.ravel()
    rows_by_group = [np.flatnonzero(group_of_row == group) for group in range(group_of_row.max() + 1)]
    values_by_group = []
    for rows in rows_by_group:
        centre = drifts[rows].mean(axis=0)
        from_centre = drifts[rows] - centre
        at_centre = model.moved(centre)
        values = of(at_centre, rows)
        if np.abs(from_centre).max() > 1e-9:
            slopes = at_centre.slopes(lambda moved, rows=rows: of(moved, rows))
            values = values + np.einsum("rc,cr...->r...", from_centre, slopes)  # r: row, c: cause
        values_by_group.append(values)
    back_in_order = np.argsort(np.concatenate(rows_by_group))
    return np.concatenate(values_by_group)[back_in_order]
