"""What the end of a session's log shows. It is quick enough to be asked twice a second."""

from datetime import datetime
from typing import Any

import numpy as np

from labelm.acquisition import Recording
from labelm.arrays import Floats
from labelm.optics import NODES, Notches, Settings
from labelm.procedures import procedure_class
from labelm.results import Findings
from labelm.serve.jobs import numbers
from labelm.session import Event, Session, Status, layout
from labelm.wording import OWN_PHASES, counted, phase_name, returned_text

_EVENTS_SHOWN = 20
_LOOK_BACK = 20  # measurements, among which a whole hidden layer is looked for
_LATEST_UNIX_S = 2**34  # the year 2514; a later time is a damaged one


def glance(session: Session) -> dict[str, Any]:
    """Returns the session's phase, latest events and latest hidden layer, as the page shows them."""
    events = session.log.events
    summary = session.summary or Findings()
    returned = summary.returned
    return {
        "findings": summary.findings,
        "remarks": [note for note in summary.notes if note != summary.refusal],
        "returned": None if returned is None else returned_text(returned),
        "light": _light_text(events),
        "phase": _phase(session),
        "hidden": _latest_hidden_layer(session),
        "event_counts": counted(len(events), "logged event") if events else "",
        "events": [
            {"when": _clock(event.unix_time_s), "kind": event.kind, "text": event.text}
            for event in reversed(events[-_EVENTS_SHOWN:])
        ],
    }


def _phase(session: Session) -> str:
    """A reference comes every few rows, and is no phase of its own."""
    if session.log.settles >= session.expected_steps and procedure_class(session.kind).has_plan:
        return "analysis"
    phases = session.log.steps["phase"]
    phases = phases[phases != b"reference"]
    return phase_name(phases[-1].decode(errors="replace")) if len(phases) else "starting"


def _light_text(events: list[Event]) -> str:
    """Returns the latest word on lost light: why it is waited for, or that it is back."""
    for index in reversed(range(len(events))):
        event = events[index]
        if event.kind == "stop":
            break
        if event.kind in ("waiting", "recovered"):
            causes = [each.text for each in events[:index][-1:] if each.kind == "light"]
            return " ".join([f"{_clock(event.unix_time_s)}:", *causes, event.text])
    return ""


def _latest_hidden_layer(session: Session) -> dict[str, Any] | None:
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
            "measured": numbers(measured),
            "model": numbers(modelled),
            "text": f"Row number {row} of the data, read in the phase “{phase_name(name)}” "
            f"at {_clock(end['unix_time_s'])}. "
            f"It is {100 * miss:.1f} % from the model of the bench as it was at the start.",
        }
    return None


def _clock(unix_time_s: float) -> str:
    return f"{datetime.fromtimestamp(unix_time_s):%a %H:%M:%S}" if 0 < unix_time_s < _LATEST_UNIX_S else ""
