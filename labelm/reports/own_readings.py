"""What a notebook or a user's own procedure has read, from the log alone: its code is never run for this."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from labelm.acquisition import Bench, Recording
from labelm.arrays import Floats, Ints
from labelm.optics import NODES, Notches
from labelm.session import Session, Status, layout
from labelm.wording import OWN_PHASES


@dataclass(frozen=True, eq=False)
class Measured:
    name: str
    row: int
    steps: Ints
    shares: Floats
    """Steps × photodiodes."""
    spectrum: Floats | None
    """The nodes, if these steps were their notches."""


def own_measurements(session: Session) -> Iterator[Measured]:
    if layout.DESIGN in session or layout.SENTINEL not in session:
        return
    log, bench = session.log, Bench(Recording(session))
    notches, good = Notches(NODES, bench.ports), log.steps[log.steps["status"] == Status.GOOD]
    parts: dict[str, dict[int, int]] = {}
    for phase, row, part in good[["phase", "row", "part"]].tolist():
        rows = parts.setdefault(phase.decode(), {})
        rows[row] = max(rows.get(row, 0), part + 1)
    for name in (name for name in parts if name not in OWN_PHASES):
        found = {row: steps for row, count in parts[name].items() if (steps := log.find(name, row, count))}
        settings = [list(map(log.setting, steps)) for steps in found.values()]
        readings = bench.recorded(name, settings, found)
        for (row, steps), its, shares in zip(found.items(), settings, readings.shares, strict=True):
            is_spectrum = [setting.readout_filter for setting in its] == notches.filters
            if np.isfinite(shares[0]).all():
                spectrum = shares[notches.step, notches.photodiode] if is_spectrum else None
                yield Measured(name, row, np.array(steps), shares[: len(steps)], spectrum)
