"""Reading the hidden layer through notches, one line to each photodiode at a time."""

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.measuring import Measurement, Recording
from labelm.optics import Encoding, Filter
from labelm.session import Step


class Notches:
    """Each photodiode reads its own band of nodes, so that lines read together lie far apart."""

    def __init__(self, nodes: Ints, ports: tuple[int, ...]) -> None:
        self.nodes = nodes
        self.ports = ports
        bands = np.array_split(nodes, len(ports))
        self.step = np.concatenate([np.arange(len(band)) for band in bands])
        """For each node, the step that reads it."""
        self.photodiode = np.repeat(np.arange(len(ports)), [len(band) for band in bands])
        self.filters = [self.filter(step) for step in range(len(bands[0]))]

    def filter(self, step: int, turn: int = 0) -> Filter:
        """With `turn`, each line goes that many photodiodes further on than usual."""
        now = self.step == step
        ports = np.take(self.ports, self.photodiode[now] + turn, mode="wrap")
        return Filter.notches(dict(zip(self.nodes[now].tolist(), ports.tolist(), strict=True)))


def input_filter(encoding: Encoding, scaled_row: Floats) -> Filter:
    return Filter.passing(1, encoding.line_transmission(scaled_row))


def hidden_steps(encoding: Encoding, notches: Notches, scaled: Floats, rows: Ints) -> list[Measurement]:
    inputs = ((row, input_filter(encoding, scaled[row])) for row in rows.tolist())
    return [
        [Step("hidden", row, part, encoded, notch) for part, notch in enumerate(notches.filters)]
        for row, encoded in inputs
    ]


def measure_hidden(
    meter: Recording, encoding: Encoding, notches: Notches, scaled: Floats, rows: Ints
) -> None:
    """Fill in these rows of the session's `hidden/power`, each as soon as it is read."""
    session = meter.session
    stored = session["hidden/power"]

    def store(row: int, reading: Floats | None) -> None:
        power = (
            np.full(len(notches.nodes), np.nan)
            if reading is None
            else reading[notches.step, notches.photodiode]
        )
        if power.tobytes() != stored[row].tobytes():
            session.set_hidden(row, power)
            if reading is not None:
                meter.progress.hidden = notches.nodes, power

    meter.measure(hidden_steps(encoding, notches, scaled, rows), store)
