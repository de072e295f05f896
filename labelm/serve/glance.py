"""What the live view shows of a session beyond its entry. The workers make these, over and over."""

from datetime import datetime
from pathlib import Path

import numpy as np

from labelm.acquisition import Recording
from labelm.arrays import Floats
from labelm.optics import NODES, Notches, Settings
from labelm.reports.opening import summarise
from labelm.reports.readings import read_drift
from labelm.reports.style import evenly
from labelm.results import Summary
from labelm.serve.workers import View
from labelm.session import Session, Status, layout
from labelm.session.headway import headway
from labelm.wording import OWN_PHASES, counted, headlines, phase_name, returned_text, signed_text

_EVENTS_SHOWN = 20
_LOOK_BACK = 20  # measurements, among which a whole hidden layer is looked for
_MOST_POINTS = 1000  # of a curve, about one for each pixel
_LATEST_UNIX_S = 2**34  # the year 2514; a later time is a damaged one


def glance(path: Path) -> View:
    """Returns the session's stored results, its drift, and its latest events and hidden layer."""
    session = Session.read(path)
    with session.suspected():
        events = reversed(session.log.events[-_EVENTS_SHOWN:])
        summary = summarise(session, analyse=False)
        return {
            "scores": _scores(summary),
            "findings": summary.findings,
            "remarks": [note for note in summary.notes if note != summary.refusal],
            "returned": None if summary.returned is None else returned_text(summary.returned),
            "events": [{"when": _clock(event.unix_time_s), "text": event.text} for event in events],
            "hidden": _latest_hidden_layer(session),
            "drift": _drift(session),
        }


def score_so_far(path: Path) -> View:
    """Returns the scores of the rows so far, and how many settles they rest on."""
    session = Session.read(path)
    with session.suspected():
        scores = _scores(summarise(session))
    rests_on = f"PARTIAL: from the first {counted(headway(session).done, 'settle')}."
    return {"scores": scores, "rests_on": rests_on} if scores else {}


def _scores(summary: Summary) -> list[View]:
    return [each._asdict() | {"details": each.lines} for each in headlines(summary)]


def _drift(session: Session) -> View | None:
    """Returns the curves of the drift and the trim, with a text on them, if any drift was measured."""
    found = read_drift(session)
    if found is None or not np.isfinite(found.comb_db).any():
        return None
    measured = np.flatnonzero(np.isfinite(found.comb_db))
    shown = measured[evenly(len(measured), _MOST_POINTS)]
    return {
        "minutes": _numbers(found.time_s[shown] / 60),
        "drift_db": _numbers(found.comb_db[shown]),
        "trim_db": _numbers(found.trim_db[shown]),
        "text": f"The last corrections were {signed_text(found.trim_db[-1], 2)} dB of RF, "
        f"{signed_text(found.turn_rad[-1], 2)} rad of θ and "
        f"{signed_text(found.follow_ghz[-1], 0)} GHz on both filters.",
    }


def _latest_hidden_layer(session: Session) -> View | None:
    """Returns the last measurement that read every node, and what the model gives for the same settings."""
    if layout.SENTINEL not in session:
        return None
    log = session.log
    recording = Recording(session)
    design = session.find(layout.DESIGN)
    notches = Notches(design.nodes if design else NODES, recording.ports)
    masks = int(session.get(layout.HIDDEN_MASKS).max()) + 1 if design else 1
    readouts = notches.filters * masks
    steps = log.steps

    def by_node(shares: Floats) -> Floats:
        by_mask = shares.reshape(masks, len(notches.filters), -1)
        return by_mask[:, notches.step, notches.photodiode].ravel()

    # A whole measurement ends with a good step through the last notch.
    is_last = (steps["part"] == len(readouts) - 1) & (steps["status"] == Status.GOOD)
    used_filters = np.unique(steps["readout_filter"][is_last])
    last_notch = [number for number in used_filters if log.filter(number) == readouts[-1]]
    ends = steps[is_last & np.isin(steps["readout_filter"], last_notch)]
    for end in ends[::-1][:_LOOK_BACK]:
        name = end["phase"].decode()
        row = int(end["row"])
        found = log.find(name, row, len(readouts))
        reference = recording.history.states.get(end["reference"])
        if name in OWN_PHASES or not found or not reference:
            continue
        settings = list(map(log.setting, found))
        if [setting.readout_filter for setting in settings] != readouts:
            continue
        measured = by_node(reference.shares(steps["reading"][found]))
        modelled = by_node(recording.history.model.read(Settings.of(settings)))
        miss = np.linalg.norm(measured - modelled) / max(float(np.linalg.norm(modelled)), 1e-12)
        return {
            "lines": notches.nodes.tolist(),
            "masks": masks,
            "measured": _numbers(measured),
            "model": _numbers(modelled),
            "text": f"Row number {row} of the data, read in the phase “{phase_name(name)}” "
            f"at {_clock(end['unix_time_s'])}. "
            f"It is {100 * miss:.1f} % from the model of the bench as it was at the start.",
        }
    return None


def _numbers(values: Floats) -> list[float | None]:
    """Returns the values for JSON, with None in place of NaN."""
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values]


def _clock(unix_time_s: float) -> str:
    return f"{datetime.fromtimestamp(unix_time_s):%a %H:%M:%S}" if 0 < unix_time_s < _LATEST_UNIX_S else ""
