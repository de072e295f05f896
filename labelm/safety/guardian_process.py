"""The guardian itself, which makes the bench safe if the run dies. It never switches anything on.

It opens no link while the run lives, since many links take one client. It waits on a pipe, which the system
closes however the run ends. It holds a lock on the bench until it is done, and the next run's guardian waits
for that lock, so that a run which starts at once is not switched off.
"""

import io
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import IO, NamedTuple

from labelm.safety import safe_state
from labelm.safety.locks import instrument_lock
from labelm.safety.units import Units
from labelm.safety.worker import Worker, finish_within
from labelm_drivers import Identity, Instrument
from labelm_drivers.adapter import Adapter

READY = "labelm guardian on watch:"
FAILED = "labelm guardian failed:"
DISMISSED = "dismissed"
LEFT = "left"

_TRIES = 1000  # so that only the time limit ends them
_LOOK_EVERY_S = 0.2
_LAST_WORDS_S = 1.0
_REPORT_WITHIN_S = 45.0  # a busy PC is slow to import, and the session's share or the network may hang

AT_WORK_S = safe_state.WITHIN_S + 2 * _REPORT_WITHIN_S + 10
"""The longest that a guardian holds the bench after its run has died, with a margin."""


class Charge(NamedTuple):
    """What the run has entrusted to the guardian."""

    identities: dict[str, Identity]
    record: bytes | None
    """A pickled function. It is loaded only once the bench is seen to, since its imports take time."""
    notify: bytes | None = None
    """Another, which tells the user wherever they are. It gets the news, and whether all is safe."""


def _orders(pipe: IO[bytes], run: int) -> list[Charge | str]:
    """Returns all that the run has said, once that process has said its last word or has died."""
    said: list[Charge | str] = []

    def read() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while DISMISSED not in said and LEFT not in said:
                said.append(pickle.load(pipe))

    reading = Worker().submit(read)
    while not finish_within([reading], _LOOK_EVERY_S):
        if _is_gone(run):
            finish_within([reading], _LOOK_EVERY_S)
            break
    return said


def _is_gone(run: int) -> bool:
    """A process that a C library has forked keeps the pipe open after the run is gone."""
    if sys.platform != "win32":
        try:
            os.kill(run, 0)
        except OSError:
            return True
    return False


def _guard(pipe: IO[bytes], answers: io.RawIOBase, say: Callable[[str], None]) -> None:
    with ExitStack() as stack:
        try:
            drivers, addresses, run = pickle.load(pipe)
            instruments = {role: make() for role, make in drivers.items()}
            for instrument in instruments.values():
                if isinstance(instrument, Adapter):  # after a crash, the RF must not wait for an import
                    instrument.load_class()
            for address in addresses:
                stack.enter_context(instrument_lock(f"guardian of {address}", AT_WORK_S))
            if sys.platform == "win32":
                from labelm.safety.windows import outlasting_logoff  # noqa: PLC0415 (only on Windows)

                stack.enter_context(outlasting_logoff(run))
        except (Exception, SystemExit) as error:
            answers.write(f"{FAILED} {error!r}\n".encode())
            return
        with suppress(OSError):  # the run may have died already
            answers.write(f"{READY} {os.getpid()}\n".encode())
        said = _orders(pipe, run)
        charges = [each for each in said if isinstance(each, Charge)]
        # Until it knows the units, the run has switched nothing on.
        if charges and charges[-1].identities and DISMISSED not in said:
            _take_charge(instruments, charges[-1], say)


def _take_charge(instruments: dict[str, Instrument], charge: Charge, say: Callable[[str], None]) -> None:
    units = Units(instruments)
    for role in instruments:
        units.expect(role, charge.identities[role])
    workers = {role: Worker() for role in instruments}
    danger = safe_state.make_safe(workers, units, _TRIES, say)
    by_hand = any(each.settings().get("set_by_hand") for each in instruments.values())
    rf = "THE RF IS YOURS TO SWITCH OFF" if by_hand else "the RF is off"
    news = danger or f"labelm has died. The filters are blocked, and {rf}. `labelm resume` carries on."
    if not danger:
        say(news)
    _report(charge.record, danger)
    _report(charge.notify, news, not (danger or by_hand))


def _report(pickled: bytes | None, *arguments: object) -> None:
    if pickled:
        finish_within([Worker().submit(lambda: pickle.loads(pickled)(*arguments))], _REPORT_WITHIN_S)


def main() -> None:
    """Guard the run whose orders come on standard input, and end the process."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"):  # `pkill` and a shutdown reach both
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    answers = io.FileIO(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # so that no program which a driver starts holds the pipe
    sys.stdout = sys.stderr  # a lab's own driver may print
    teller = Worker()  # the terminal may be stalled

    def say(text: str) -> None:
        teller.submit(lambda: print(text, flush=True))

    try:
        _guard(sys.stdin.buffer, answers, say)
        finish_within([teller.submit(sys.stdout.flush)], _LAST_WORDS_S)
    finally:
        os._exit(0)
