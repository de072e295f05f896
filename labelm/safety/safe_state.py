"""The safe state: RF off, filters blocked, and every other instrument's `make_safe` done, all at once."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from labelm.errors import UNSAFE, LabelmError
from labelm.safety.units import Units
from labelm.safety.worker import Worker, finish_within, retry_pause_s
from labelm_drivers import Instrument, RFGenerator, WaveShaper
from labelm_drivers.errors import failure_text

AT_ONCE_S = 3.0
"""After this long, the user is told what is not yet safe."""
WITHIN_S = 30.0
"""After this long, labelm stops trying."""
_RF_PATIENCE_S = 6.0  # just over a driver's usual timeout; each further try gets this much more
_TRIES_AT_ANOTHER_UNIT = 5  # enough to rule out a garbled reply; more would only disturb whoever uses it


class Duty(NamedTuple):
    """What makes an instrument safe, and what is to be feared until then."""

    act: Callable[[], Any]
    fear: str
    patience_s: float
    """How long a first call may hang before the next cuts in. Others may have to ramp down undisturbed."""


def duties(instruments: Mapping[str, Instrument]) -> dict[str, Duty]:
    """Returns the duty for each role that has a safe state."""
    found = {}
    for role, instrument in instruments.items():
        name = role.rpartition(".")[2].replace("_", " ")
        if isinstance(instrument, RFGenerator):
            found[role] = Duty(instrument.switch_off, "the RF may still be ON", _RF_PATIENCE_S)
        elif isinstance(instrument, WaveShaper):
            found[role] = Duty(instrument.block, f"the {name} may still pass light", WITHIN_S)
        elif hasattr(instrument, "make_safe"):
            found[role] = Duty(instrument.make_safe, f"the {name} may still be on", WITHIN_S)
    return found


def make_safe(
    workers: Mapping[str, Worker], units: Units, tries: int, warn: Callable[[str], None]
) -> str | None:
    """Returns the danger, in words, unless the safe state was confirmed. Each instrument is then closed.

    An instrument that has never said who it is gets nothing, and counts as unsafe.
    """
    give_up_s = time.monotonic() + WITHIN_S
    due = duties(units.instruments)
    doubts = dict.fromkeys(due, "it does not answer")

    def attempt(role: str) -> None:
        for failures in range(tries):
            if role in units.displaced and failures >= _TRIES_AT_ANOTHER_UNIT:
                return
            time.sleep(retry_pause_s(failures))
            if time.monotonic() > give_up_s:
                return
            patience_s = due[role].patience_s * (failures + 1)
            try:
                if failures or role not in units.verified:
                    _reconnect(units, role, due[role], patience_s)
                _within(patience_s, due[role].act)
                del doubts[role]
                return
            except Exception as error:  # a lab's own driver may raise anything
                doubts[role] = str(error) if isinstance(error, LabelmError) else failure_text(error)

    reached = list(units.identities)
    calls = [workers[role].submit(partial(attempt, role)) for role in due if role in reached]
    calls += [workers[role].submit(units.instruments[role].close) for role in reached]
    if not finish_within(calls, AT_ONCE_S):
        if doubts:
            warn(f"Not yet confirmed safe: {', '.join(list(doubts))}. Trying for up to {WITHIN_S:g} s.")
        finish_within(calls, give_up_s - time.monotonic())
    unconfirmed = [f"  {due[role].fear}: {doubt}" for role, doubt in doubts.copy().items()]
    if not unconfirmed:
        return None
    danger = "\n".join([f"{UNSAFE}. See to it by hand:", *unconfirmed])
    warn(danger)
    return danger


def danger_noted_on(error: BaseException | None) -> str | None:
    """Returns the danger that was found while this error, or one that led to it, ended a connection."""
    while error is not None:
        for note in getattr(error, "__notes__", ()):
            if note.startswith(UNSAFE):
                return str(note)
        error = error.__context__
    return None


def _reconnect(units: Units, role: str, duty: Duty, patience_s: float) -> None:
    """A unit that does not answer may still listen, so it is told, unless another was last seen there."""
    try:
        _within(patience_s, partial(units.reconnect, role, to_make_safe=True))
    except Exception:  # a lab's own driver may raise anything
        if role not in units.displaced:
            with suppress(Exception):
                _within(patience_s, duty.act)
        raise


def _within(seconds: float, call: Callable[[], object]) -> None:
    """Makes the call, and leaves it behind in its thread if it hangs."""
    worker = Worker()
    result = worker.submit(call)
    worker.stop()
    if not finish_within([result], seconds):
        raise LabelmError("it does not answer")
    result.result()
