"""How far a run has come, and how long it has left, for the terminal, the list and the page alike."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from labelm.session import layout
from labelm.session.entries import Detector, Doing, Status
from labelm.session.session import Session
from labelm.wording import phase_name

_LATELY = 300  # settles of a detector that give its pace: the longest stretch between two references


class Headway(NamedTuple):
    """Settles that failed, were doubted or were spent waiting count in neither `done` nor `needed`."""

    done: int
    needed: int
    is_waiting_for_light: bool

    @property
    def share(self) -> float:
        """The part that is done, from 0 to 1."""
        return self.done / max(self.needed, 1)


def headway(session: Session) -> Headway:
    """Returns the headway of a session."""
    steps = session.log.steps
    is_good = steps["status"] == Status.GOOD
    needed = session.expected_steps - int(steps["settles"][~is_good].sum())
    activity = session.log.activity
    is_waiting = activity.doing is Doing.WAITING and not session.stopped_by
    if is_waiting:  # each look for the light is logged as good, until it is found to be dark
        is_good[activity.step :] = False
    return Headway(int(steps["settles"][is_good].sum()), needed, is_waiting)


def activity_text(session: Session) -> str:
    """Returns in a few words what a running session is doing."""
    doing, text, _ = session.log.activity
    if doing is Doing.MEASURING:
        return phase_name(text)
    return text if doing is Doing.ANNOUNCED else doing.value


def planned_settles(session: Session) -> Counter[str]:
    """Returns the plan's settles by phase. The opening's checks are not among them."""
    plan = session.find(layout.PLANNED_STEPS)
    return Counter(dict(zip(plan.names, plan.counts.tolist(), strict=True)) if plan else {})


def settle_prices_s(session: Session) -> dict[str, float]:
    """Returns the seconds that a settle of each phase takes. "reference" stands for any that was not planned.

    That is the plan's price, plus what each detector has lately taken beyond its price. It goes by the
    median, so that no pause counts as pace.
    """
    plan = session.find(layout.PLANNED_STEPS)
    steps = session.log.steps
    taken_s = np.diff(steps["time_s"], prepend=np.nan) / np.maximum(steps["settles"], 1)
    is_timed = (steps["status"] == Status.GOOD) & (steps["settles"] > 0) & np.isfinite(taken_s)
    if plan is None or plan.settle_s is None or plan.swept is None:
        return {"reference": float(np.median(taken_s[is_timed])) if is_timed.any() else 0.0}
    prices_s = plan.settle_s.copy()
    for detector, shares in ((Detector.PHOTODIODES, 1 - plan.swept), (Detector.ANALYSER, plan.swept)):
        planned_s = {
            name.encode(): settle_s
            for name, settle_s, share in zip(plan.names, plan.settle_s, shares, strict=True)
            if share == 1 and name != "reference"
        }
        lately = np.flatnonzero(is_timed & (steps["detector"] == detector))[-_LATELY:]
        timed = zip(steps["phase"][lately], taken_s[lately], strict=True)
        excess_s = [each_s - planned_s[phase] for phase, each_s in timed if phase in planned_s]
        prices_s += shares * np.median(excess_s or 0.0)
    return {"reference": 0.0} | dict(zip(plan.names, prices_s.clip(min=0).tolist(), strict=True))


def seconds_left(session: Session) -> float:
    """Returns the bench time that the settles yet to come will take."""
    prices_s = settle_prices_s(session)
    left = session.expected_steps - session.log.settles
    seconds = 0.0
    for name, count in (planned_settles(session) - session.log.done).items():
        if name != "reference" and name in prices_s:
            seconds += min(count, left) * prices_s[name]
            left -= min(count, left)
    return seconds + left * prices_s["reference"]
