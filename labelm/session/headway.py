"""How far a run has come, for the terminal, the list and the page alike."""

from typing import NamedTuple

import numpy as np

from labelm.session.log import RESUME, Status, Table
from labelm.session.session import Session


class Headway(NamedTuple):
    """Settles that failed, were doubted or were spent waiting count in neither `done` nor `needed`."""

    done: int
    needed: int
    is_waiting_for_light: bool

    @property
    def share(self) -> float:
        """The part that is done, from 0 to 1."""
        return self.done / max(self.needed, 1)


def headway(session: Session, first_step: int) -> Headway:
    """Returns the headway of a session whose latest sitting began at this step."""
    steps = session.log.steps
    is_good = steps["status"] == Status.GOOD
    needed = session.expected_steps - int(steps["settles"][~is_good].sum())
    turns = [event for event in session.log.events if event.kind in ("waiting", "recovered", "stop", RESUME)]
    is_waiting = bool(turns) and turns[-1].kind == "waiting" and turns[-1].step > first_step
    if is_waiting:  # each look for the light is logged as good, until it is found to be dark
        is_good[turns[-1].step :] = False
    return Headway(int(steps["settles"][is_good].sum()), needed, is_waiting)


def seconds_a_settle(steps: Table, clock: str) -> float | None:
    """Returns the pace of these steps, by `time_s` or `unix_time_s`, without any wait for the light."""
    is_good = steps["status"] == Status.GOOD
    counts = is_good[1:] & is_good[:-1]
    settles = int(steps["settles"][1:][counts].sum())
    return float(np.diff(steps[clock])[counts].sum()) / settles if settles else None
