"""The safe state: RF off and both filters blocked, all at once."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from labelm.safety.worker import Worker, finish_within, retry_pause_s
from labelm_drivers import Instrument, InstrumentError

DANGERS = {
    "rf": "the RF may still be ON",
    "input_filter": "the input filter may still pass light",
    "readout_filter": "the readout filter may still pass light",
}
AT_ONCE_S, WITHIN_S = 3.0, 30.0


def make_safe(
    workers: Mapping[str, Worker],
    instruments: Mapping[str, Instrument],
    reconnect: Callable[[str], object],
    tries: int,
    warn: Callable[[str], None],
) -> bool:
    """Whether it was confirmed. Each instrument is then closed. One that is not given counts as unsafe."""
    give_up_s = time.monotonic() + WITHIN_S
    doubts = dict.fromkeys(DANGERS, "it does not answer")

    def attempt(role: str) -> None:
        for failures in range(tries):
            time.sleep(retry_pause_s(failures))
            if time.monotonic() > give_up_s:
                return
            try:
                if failures:
                    with suppress(InstrumentError, OSError):  # one that does not answer may still listen
                        reconnect(role)
                getattr(instruments[role], "switch_off" if role == "rf" else "block")()
                del doubts[role]
                return
            except Exception as error:  # a lab's own driver may raise anything
                doubts[role] = str(error)

    calls = [workers[role].submit(partial(attempt, role)) for role in DANGERS if role in instruments]
    calls += [workers[role].submit(each.close) for role, each in instruments.items()]
    if not finish_within(calls, AT_ONCE_S):
        if waiting := ", ".join(list(doubts)):
            warn(f"Not yet confirmed safe: {waiting}. Trying for up to {WITHIN_S:g} s.")
        finish_within(calls, give_up_s - time.monotonic())
    if unconfirmed := [f"  {DANGERS[role]}: {doubt}" for role, doubt in doubts.copy().items()]:
        warn("\n".join(["THE BENCH MAY NOT BE SAFE. See to it by hand:", *unconfirmed]))
    return not unconfirmed
