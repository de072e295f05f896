"""What figures and tables both take from a session, as plain arrays. No code of the user's is run for it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from labelm.acquisition import History, Recording, Station
from labelm.arrays import Bools, Floats, Ints
from labelm.experiment.design import last_check
from labelm.experiment.hidden_layer import final_verdict
from labelm.learning import Goal
from labelm.optics import CAUSES, NODES, Held, Notches
from labelm.optics.noise import SIGMAS
from labelm.results import Findings
from labelm.session import Session, Status, layout
from labelm.tasks import Task
from labelm.wording import OWN_PHASES, phase_name


@dataclass(frozen=True, eq=False)
class Drift:
    """How the bench moved during a session. Each array has one entry for each good reference."""

    time_s: Floats
    open: Floats
    """× photodiodes: the open-filter reading less the dark level."""
    causes: Floats
    """× `CAUSES`: from the baseline, after any trim. NaN where only the light was read."""
    comb_db: Floats
    """All that as the change of RF level that would move the nodes as far."""
    trim_db: Floats
    follow_ghz: Floats
    turn_rad: Floats
    comb_is_steady: bool
    """Whether nothing was corrected, and no cause changed by more than its noise."""


def read_drift(session: Session) -> Drift | None:
    """Returns the session's drift, or None if it has no good reference to tell it by."""
    history = History(session)
    detector = history.drift_detector
    states = [each for each in history.states.values() if each.reference.detector is detector]
    if layout.BASELINE not in session or not states:
        return None
    unknown = np.full(len(CAUSES), np.nan)
    causes = np.array([each.drift_reading.drift if each.drift_reading else unknown for each in states])
    steps = session.log.steps[[each.reference.step for each in states]]
    time_s = np.array([each.reference.time_s for each in states])
    opened = np.array([each.reference.open for each in states])
    held = [steps[name] for name in Held._fields]
    most = SIGMAS * np.sqrt(2)  # a change has the noise of two references: the first, and its own
    is_steady = not np.any(held) and all(
        (np.abs(reading.drift) <= most * np.sqrt(np.diag(reading.covariance))).all()
        for reading in filter(None, (each.drift_reading for each in states))
    )
    trim_db, follow_ghz, turn_rad = held
    comb_db = history.meter.size_db(causes)
    return Drift(time_s, opened, causes, comb_db, trim_db, follow_ghz, turn_rad, is_steady)


def modes_with_results(session: Session) -> list[str]:
    """Returns the names under which the session holds predictions, in the order of its summary."""
    scored = (session.summary or Findings()).results
    return [
        name
        for name in dict.fromkeys([*scored, "digital", "optical"])  # new rows may have no score
        if layout.TESTED.of(name) in session
        and np.isfinite(session.get(layout.TESTED.of(name)).predicted).any()
    ]


def predictions(session: Session, mode: str) -> Floats:
    """Returns repartitions × rows (× targets, if there are several), NaN where a row was not tested."""
    return session.get(layout.TESTED.of(mode)).predicted.reshape(-1, *session.task.target.shape)


def output_names(task: Task) -> tuple[str, ...]:
    """Returns the outputs' names. With two classes there is one output, which is positive for the second."""
    if len(task.classes) > 2:
        return task.classes
    return task.classes[1:] or task.target_names


def output_sizes(session: Session) -> float | Floats:
    """Returns what to divide several targets by, so that one axis can show them all: each one's spread."""
    if session.task.output_names is None:
        return 1.0
    return (session.find(layout.GOAL) or Goal.of(session.task)).spread


def measured_rows(session: Session) -> Bools:
    """Returns which rows have all their nodes read."""
    return np.asarray(np.isfinite(session.get(layout.HIDDEN)).all(axis=1))


def computed_rows(session: Session) -> Bools:
    """Returns which training rows had their nodes computed, by the probes' fit or the model."""
    verdicts = [final_verdict(session), last_check(session)]
    accepted = any(verdict and verdict.accepted for verdict in verdicts)
    return np.asarray(session.get(layout.REPARTITIONS).is_training[0] & ~measured_rows(session) & accepted)


def readout_weights(session: Session) -> dict[str, tuple[Floats, Floats]]:
    """Returns, by mode, the weights (repartitions × nodes × outputs) and their intercepts."""
    found = {
        "digital": session.find(layout.READOUT) or session.find(layout.TRAINED),
        "optical": session.find(layout.OPTICAL_WEIGHTS),
    }
    weights = {}
    for mode, readout in found.items():
        is_wanted = mode in session.config.readout.modes or layout.DESIGN not in session
        if readout and is_wanted:
            weights[mode] = (np.array(readout.weights, ndmin=3), np.atleast_2d(readout.intercept))
    return weights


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
