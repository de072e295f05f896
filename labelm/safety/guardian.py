"""A second process that makes the bench safe if the first one dies. It never switches anything on.

It opens no link while the run lives, since many links take one client. It waits on a pipe, which the system
closes however the run ends. It holds a lock on the bench until it is done, and the next run's guardian waits
for that lock, so that a run which starts at once is not switched off.
"""

import io
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO, Any, cast

from labelm.errors import LabelmError
from labelm.safety import safe_state
from labelm.safety.locks import instrument_lock
from labelm.safety.worker import Worker, finish_within
from labelm_drivers import Instrument

_READY, _DISMISSED, _LEFT = b"ready\n", b".", b"!"
_START_WITHIN_S = safe_state.WITHIN_S + 30
_TRIES = 1000


class Guardian:
    """The run's end of it. `drivers` make the instruments anew, not yet connected."""

    def __init__(self, drivers: Mapping[str, Callable[[], Instrument]], addresses: Sequence[str]) -> None:
        needed = {role: drivers[role] for role in safe_state.DANGERS}
        self._orders = pickle.dumps(sys.path) + pickle.dumps((needed, addresses, os.getpid()))
        self._process: subprocess.Popen[bytes] | None = None

    def keep(self) -> None:
        """Start it, unless it is there. Returns once it is on watch."""
        if self._process and self._process.poll() is None:
            return
        self.leave()
        self._process = process = _detached([sys.executable, "-P", "-m", __name__])
        listener = Worker()
        answer = listener.submit(cast(IO[bytes], process.stdout).readline)
        listener.stop()
        self._send(self._orders)
        if not finish_within([answer], _START_WITHIN_S) or answer.result() != _READY:
            reason = answer.result().decode(errors="replace").strip() if answer.done() else "it hangs"
            process.kill()
            raise LabelmError(f"The bench's guardian against a crash did not start: {reason}")

    def dismiss(self) -> None:
        """The run has seen to the safe state itself."""
        self._send(_DISMISSED)

    def leave(self) -> None:
        """Unless it was dismissed, it now acts as if this process had died."""
        self._send(_LEFT)
        if self._process:
            with suppress(OSError), self._process:
                self._process = None

    def _send(self, message: bytes) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError):
                self._process.stdin.write(message)
                self._process.stdin.flush()


def _detached(command: list[str]) -> "subprocess.Popen[bytes]":
    """Out of reach of Ctrl-C, a closing terminal, and a kill of the process group."""
    start: Callable[..., subprocess.Popen[Any]] = partial(
        subprocess.Popen, command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    if sys.platform != "win32":
        return start(start_new_session=True)
    flags = subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP
    with suppress(PermissionError):  # an ssh login ends with all processes of its job; some jobs let none go
        return start(creationflags=flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
    return start(creationflags=flags)


def _guard(orders: IO[bytes], answers: io.RawIOBase, said: list[str]) -> None:
    with ExitStack() as stack:
        try:
            sys.path[:] = pickle.load(orders)
            drivers, addresses, run = pickle.load(orders)
            instruments = {role: make() for role, make in drivers.items()}
            for address in addresses:
                stack.enter_context(instrument_lock(f"guardian of {address}", safe_state.WITHIN_S + 10))
            if sys.platform == "win32":
                from labelm.safety.windows import outlasting_logoff

                stack.enter_context(outlasting_logoff(run))
        except Exception as error:
            answers.write(f"{error!r}\n".encode())
            return
        answers.write(_READY)
        if _is_dismissed(orders, run):
            return

        def connect(role: str) -> None:
            instruments[role].close()
            instruments[role].connect()

        workers = {role: Worker() for role in instruments}
        for role, worker in workers.items():
            worker.submit(partial(connect, role))
        if safe_state.make_safe(workers, instruments, connect, _TRIES, said.append):
            by_hand = instruments["rf"].settings().get("set_by_hand")
            rf = "THE RF IS YOURS TO SWITCH OFF" if by_hand else "the RF is off"
            said.append(f"labelm has died. The filters are blocked, and {rf}. `labelm resume` carries on.")


def _is_dismissed(orders: IO[bytes], run: int) -> bool:
    word = Worker().submit(partial(orders.read, 1))
    while not finish_within([word], 0.2):
        # A forked child of the run keeps the pipe open after the run is gone.
        if sys.platform != "win32" and os.getppid() != run:
            return finish_within([word], 0) and word.result() == _DISMISSED
    return word.result() == _DISMISSED


def _main() -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"):  # `pkill` and a shutdown reach both
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    answers, said = io.FileIO(os.dup(1), "w"), list[str]()
    sys.stdout = sys.stderr  # a lab's own driver may print
    try:
        _guard(sys.stdin.buffer, answers, said)
        if said:  # last, and not for ever: the terminal may be stalled
            teller = threading.Thread(target=lambda: print(*said, sep="\n", flush=True), daemon=True)
            teller.start()
            teller.join(1)
    finally:
        os._exit(0)


if __name__ == "__main__":
    _main()
