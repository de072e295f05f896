"""The run's end of the guardian: a second process that makes the bench safe if the first one dies.

An editor that restarts a notebook kills all of its descendants. So a go-between starts the guardian and ends
at once, and only two pipes join the guardian to the run. `guardian_process` is the other end.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from typing import IO, cast

from labelm.errors import LabelmError
from labelm.safety.guardian_process import AT_WORK_S, DISMISSED, FAILED, LEFT, READY, Charge
from labelm.safety.worker import Worker, finish_within
from labelm_drivers import Identity, Instrument
from labelm_drivers.forks import kept_from_forks

_PATIENCE_S = AT_WORK_S + 20  # an earlier run's guardian may still be at work
_LOOK_EVERY_S = 0.2
_RETRY_AFTER_S = 10.0
_IN_A_JOB = (
    "Windows keeps the bench's guardian in the job object of the program that started labelm. If that "
    "program is closed or ends the job, the RF may stay on. Start a long run from a plain terminal."
)
_notify: ContextVar[bytes | None] = ContextVar("notify", default=None)

_GO_BETWEEN = """
import os, subprocess, sys
subprocess.Popen(sys.argv[2:], stdin=0, stdout=1, creationflags=int(sys.argv[1]))
os._exit(0)
"""
# The run may have found labelm only through a change to its own sys.path.
_GUARDIAN = f"""
import pickle, sys
try:
    sys.path[:] = pickle.load(sys.stdin.buffer)
    from labelm.safety.guardian_process import main
except Exception as error:
    print({FAILED!r}, ascii(error))
else:
    main()
"""


@contextmanager
def guardians_notifying(notify: Callable[[str, bool], None]) -> Iterator[None]:
    """If a run dies inside, its guardian calls this with the news, and with whether the bench is safe."""
    token = _notify.set(pickle.dumps(notify))
    try:
        yield
    finally:
        _notify.reset(token)


class Guardian:
    """Keeps a guardian on watch, until `leave`. `drivers` make the instruments anew, not yet connected."""

    def __init__(
        self,
        drivers: Mapping[str, Callable[[], Instrument]],
        addresses: Sequence[str],
        warn: Callable[[str], None],
    ) -> None:
        self._orders = pickle.dumps(sys.path) + pickle.dumps((dict(drivers), addresses, os.getpid()))
        self._warn = warn
        self._charge = Charge({}, None)
        self._process: _Process | None = None
        self._lock = threading.Lock()
        self._is_over = threading.Event()

    @property
    def pid(self) -> int | None:
        """The number of the process that is on watch."""
        return self._process.pid if self._process else None

    def start(self) -> None:
        """Returns once it is on watch. One that dies is replaced, also while the bench lies idle."""
        self.keep()
        if self._process and self._process.is_in_a_job:
            self._warn(_IN_A_JOB)
        threading.Thread(target=self._keep_while_idle, daemon=True).start()

    def keep(self) -> None:
        """Start it, unless it is there. Returns once it is on watch."""
        with self._lock:
            if self._is_over.is_set() or (self._process and not self._process.ended.done()):
                return
            if self._process:
                self._process.close()
            self._process = None
            self._process = _Process(self._orders + pickle.dumps(self._charge))

    def entrust(
        self, identities: Mapping[str, Identity], record: Callable[[str | None], None] | None
    ) -> None:
        """Name the units to make safe, and the function that is then told the danger, or None."""
        with self._lock:
            self._charge = Charge(dict(identities), pickle.dumps(record) if record else None, _notify.get())
            if self._process:
                self._process.send(pickle.dumps(self._charge))

    def dismiss(self) -> None:
        """The run has seen to the safe state itself."""
        self._end(DISMISSED)

    def leave(self) -> None:
        """Unless it was dismissed, it now acts as if this process had died."""
        self._end(LEFT)

    def _end(self, last_word: str) -> None:
        self._is_over.set()
        with self._lock:
            process = self._process
            self._process = None
        if process:
            process.send(pickle.dumps(last_word))
            finish_within([process.ended], _PATIENCE_S)
            process.close()

    def _keep_while_idle(self) -> None:
        while not self._is_over.wait(_LOOK_EVERY_S):
            try:
                self.keep()
            except LabelmError as error:
                self._warn(str(error))
                self._is_over.wait(_RETRY_AFTER_S)


class _Process:
    """One guardian, on watch. Its answers end when it does."""

    def __init__(self, orders: bytes) -> None:
        try:
            go_between = _start_go_between()
        except OSError as error:
            raise _refusal(f"{sys.executable!r} cannot be run ({error.strerror})") from error
        self.is_in_a_job = False
        if sys.platform == "win32":
            from labelm.safety.windows import is_in_a_job  # noqa: PLC0415 (only on Windows)

            self.is_in_a_job = is_in_a_job(go_between.pid)
        self._orders = cast(IO[bytes], go_between.stdin)
        self._answers = cast(IO[bytes], go_between.stdout)
        self._pipes = ExitStack()
        for pipe in (self._orders, self._answers):
            self._pipes.enter_context(kept_from_forks(pipe.fileno()))
        listener = Worker()
        answer = listener.submit(partial(self._first_answer, go_between))
        self.ended = listener.submit(self._listen_to_the_end)
        listener.stop()
        try:
            self.send(orders)
            if not finish_within([answer], _PATIENCE_S):
                raise _refusal("it hangs")
            self.pid = answer.result()
        except BaseException:
            self.send(pickle.dumps(DISMISSED))  # in case it wakes up later
            go_between.kill()
            self.close()
            raise

    def send(self, message: bytes) -> None:
        """Writes the whole message to the guardian, unless that has died."""
        with suppress(OSError):  # it has died, which `ended` shows
            while message:
                message = message[self._orders.write(message) :]

    def close(self) -> None:
        """Closes the pipe of orders, which the guardian takes as the end of the run."""
        self._pipes.close()
        self._orders.close()

    def _first_answer(self, go_between: "subprocess.Popen[bytes]") -> int:
        """Returns the guardian's process number. Whatever else Python prints as it starts is passed over."""
        status = go_between.wait()
        for line in self._answers:
            text = line.decode(errors="replace")
            if READY in text:
                return int(text.partition(READY)[2])
            if FAILED in text:
                raise _refusal(text.partition(FAILED)[2].strip())
        if status == 0:
            raise _refusal(f"{sys.executable} ended without a word. Check that it is a working Python")
        raise _refusal(
            f"{sys.executable} ended with status {status}. "
            "In a program that embeds Python, set sys.executable to a Python of the same version"
        )

    def _listen_to_the_end(self) -> None:
        with self._answers:
            self._answers.read()


def _refusal(reason: str) -> LabelmError:
    return LabelmError(f"The bench's guardian against a crash did not start: {reason}.")


def _start_go_between() -> "subprocess.Popen[bytes]":
    """Both it and the guardian are out of reach of Ctrl-C, a closing terminal, and a kill of the group."""
    flags = 0
    if sys.platform == "win32":
        # With DETACHED_PROCESS, a virtual environment's launcher would open a console for its Python.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    guardian = [sys.executable, "-P", "-c", _GUARDIAN]
    command = [sys.executable, "-P", "-S", "-c", _GO_BETWEEN, str(flags), *guardian]

    def start(flags: int) -> "subprocess.Popen[bytes]":
        pipe = subprocess.PIPE
        # The debugger of VS Code and PyCharm attaches to each new Python, and ends them all on Stop.
        unseen_by_debugger = getattr(sys.modules.get("pydevd"), "skip_subprocess_arg_patch", nullcontext)
        with unseen_by_debugger():
            return subprocess.Popen(
                command, bufsize=0, stdin=pipe, stdout=pipe, start_new_session=True, creationflags=flags
            )

    if sys.platform == "win32":
        with suppress(PermissionError):  # an ssh login ends all processes of its job; some jobs let none go
            return start(flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
    return start(flags)
