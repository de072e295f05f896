"""A hidden layer: the nodes of some rows as they were read, with what it takes to train on them."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from labelm.acquisition import Station
from labelm.arrays import Bools, Floats, Ints, read_only
from labelm.errors import InputError
from labelm.experiment.hidden_layer.nodes import NodeReader, NodeRows
from labelm.learning import Scaling
from labelm.machine import GivenFields
from labelm.machine.encoding import Inputs
from labelm.machine.machine import order_stream
from labelm.machine.own_encoding import checked_fields
from labelm.optics import NODES, Notches


class HiddenLayer:
    """The nodes of each row. `power` is what a procedure reads; the rest is for labelm's other parts."""

    def __init__(self, reader: NodeReader, inputs: Inputs, claims: dict[bytes, int] | None = None) -> None:
        """Give `claims` if the inputs may hold what was learnt from some repartition's targets."""
        self.reader = reader
        """It measures more rows with the same encoder and notches."""
        self.inputs = inputs
        """Every row as the encoder takes it."""
        self.rows = NodeRows.unmeasured(np.full((len(inputs), reader.columns), np.nan))
        """Every row's nodes, with the state of the bench in which they were read."""
        self.computed: Ints = np.empty(0, np.int64)
        """The training rows that came from the probes' fit or from the model."""
        self.variance: Floats | None = None
        """For each node, the variance of a reading about such a computed row."""
        self.notes: list[str] = []
        """What the user should know of how the rows were got."""
        self._claims = claims

    def claim_for(self, repartition: int) -> None:
        """Refuses a repartition whose test rows may have trained this layer's encoder.

        labelm cannot see which encoder went into a user's fields. They serve the first repartition to ask.
        """
        served = self.reader.encoder.learnt_from
        if self._claims is not None:
            served = self._claims.setdefault(hashlib.sha256(self.inputs.tobytes()).digest(), repartition)
        if served not in (None, repartition):
            raise InputError(
                f"This layer serves repartition {served} alone, and not {repartition}: an encoder has learnt "
                "from that one's training rows, which are the others' test rows. Make each repartition's "
                "layers from its own entry of `measure_task`. Measure a layer that owes nothing to the "
                "config's encoders before `fit_encoders`."
            )

    @property
    def power(self) -> Floats:
        """Rows × (masks · nodes), as shares of the open reading. NaN for a row that was not asked for."""
        return read_only(self.rows.power)

    @property
    def is_known(self) -> Bools:
        """For each row, whether it was measured or computed."""
        return np.asarray(np.isfinite(self.rows.power[:, 0]))

    def known(self, rows: Ints) -> Ints:
        """Returns those of these rows that were measured or computed."""
        return rows[self.is_known[rows]]

    def fill_in(self, rows: Ints, power: Floats, variance: Floats, drift: Floats | None = None) -> None:
        """Takes these training rows as computed, for one state of the bench."""
        self.rows[rows] = NodeRows.unmeasured(power, drift)
        self.computed = rows
        self.variance = variance

    def at(self, drift: Floats, rows: Ints) -> Floats:
        """Returns the nodes that these training rows would have at this drift."""
        return self.reader.carried(self.rows[rows], self.inputs[rows], drift)


def measure_fields(
    station: Station,
    fields: ArrayLike,
    rows: Iterable[int] | None,
    name: str,
    claims: dict[bytes, int] | None,
) -> HiddenLayer:
    """Measures the 31 nodes of any fields, given as rows × lines or rows × masks × lines.

    With `rows`, only those are measured. They are read in a shuffled order, so that drift tells no class.
    """
    table = checked_fields(f"{name}: `fields`", fields)
    wanted = np.arange(len(table)) if rows is None else _row_numbers(name, rows, len(table))
    no_scaling = Scaling(np.empty(0), np.empty(0))
    reader = NodeReader(station, GivenFields(no_scaling, table), Notches(NODES, station.ports))
    layer = HiddenLayer(reader, table, claims)
    if len(wanted):
        numbers = station.next_rows(name, len(wanted))
        shuffled = order_stream(station.config.seed).permutation(len(wanted))
        in_order = wanted[shuffled]
        layer.rows[in_order] = reader.measure(
            name, table[in_order], numbers[shuffled], partial=False, may_wait=True
        )
    return layer


def _row_numbers(name: str, rows: Iterable[int], count: int) -> Ints:
    numbers = np.array(list(rows))
    if len(numbers) and (numbers.dtype.kind not in "iu" or numbers.min() < 0 or numbers.max() >= count):
        raise InputError(f"{name}: `rows` must be row numbers of `fields`, from 0 to {count - 1}.")
    return np.unique(numbers).astype(np.int64)
