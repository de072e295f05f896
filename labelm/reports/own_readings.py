"""What a notebook or a user's own procedure has read, from the log alone: its code is never run for this."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from labelm.acquisition import Recording, Station
from labelm.arrays import Floats, Ints
from labelm.optics import NODES, Notches
from labelm.session import Session, Status, layout
from labelm.wording import OWN_PHASES, phase_name


@dataclass(frozen=True, eq=False)
class Measured:
    """One row of a measurement, as the log has it."""

    name: str
    row: int
    steps: Ints
    shares: Floats
    """Steps × photodiodes."""
    spectrum: Floats | None
    """The nodes, if these steps were their notches."""


def own_measurements(session: Session) -> Iterator[Measured]:
    """Yields every finished measurement. One that read the nodes under several masks comes once a mask."""
    for name, parts in _parts_by_row(session).items():
        yield from _measured(session, name, parts)


def _parts_by_row(session: Session) -> dict[str, dict[int, int]]:
    """Returns, for each name and row of the user's own, how many steps its measurement has."""
    has_design = layout.DESIGN in session
    is_labelms_own = has_design and layout.PROCEDURE_SOURCE not in session
    if is_labelms_own or layout.SENTINEL not in session:
        return {}
    steps = session.log.steps
    good = steps[steps["status"] == Status.GOOD]
    parts: dict[str, dict[int, int]] = {}
    for phase, row, part in good[["phase", "row", "part"]].tolist():
        rows = parts.setdefault(phase.decode(), {})
        rows[row] = max(rows.get(row, 0), part + 1)
    for name in list(parts):
        is_shown_as_the_layer = has_design and phase_name(name) == "hidden"
        if name in OWN_PHASES or is_shown_as_the_layer:
            del parts[name]
    return parts


def _measured(session: Session, name: str, parts: dict[int, int]) -> Iterator[Measured]:
    log = session.log
    found = {}
    for row, count in parts.items():
        steps = log.find(name, row, count)
        if steps:
            found[row] = steps
    if not found:
        return
    station = Station(Recording(session))
    notches = Notches(NODES, station.ports)
    steps_a_mask = len(notches.filters)
    settings = [list(map(log.setting, steps)) for steps in found.values()]
    readings = station.recorded(name, settings, found)
    for (row, steps), its_settings, shares in zip(found.items(), settings, readings.shares, strict=True):
        if not np.isfinite(shares[0]).all():
            continue
        masks = len(steps) // steps_a_mask
        if [setting.readout_filter for setting in its_settings] != notches.filters * masks:
            yield Measured(name, row, np.array(steps), shares[: len(steps)], None)
            continue
        for mask in range(masks):
            span = slice(mask * steps_a_mask, (mask + 1) * steps_a_mask)
            spectrum = shares[span][notches.step, notches.photodiode]
            yield Measured(name, row, np.array(steps[span]), shares[span], spectrum)
