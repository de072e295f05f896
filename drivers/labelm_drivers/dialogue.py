"""Keeps questions and answers in step on a link where a late reply would answer the next question."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from labelm_drivers import options
from labelm_drivers.errors import InstrumentError, OtherUnitError
from labelm_drivers.interfaces import Identity
from labelm_drivers.links import Link
from labelm_drivers.turns import check_turn

_PADDING = " \t\r\n\x00\x11\x13"  # the last two are XON and XOFF


class Dialogue:
    """After an exchange that failed or was interrupted, the next one starts by opening the link anew.

    `greet` runs on each opening: it gets past any stale replies, sets the instrument up and identifies it.
    It calls `check_unit` before it changes anything, since the address may have passed to another unit.
    """

    def __init__(self, link: Link, terminator: str, timeout_s: float, greet: Callable[[], Identity]) -> None:
        self.link = link
        self.timeout_s = options.timeout(timeout_s)
        self._terminator = terminator
        self._greet = greet
        self.unit: Identity | None = None
        """The only unit that is talked to. Unless it is set beforehand, it is the first that answers."""
        self._is_displaced = False
        """Whether another unit was the last to answer."""
        self._is_silent = False
        """Whether the last opening failed."""
        self._wanted = False
        self.in_step = False
        """Whether the link is open, and the next reply answers the next question."""

    def open(self) -> Identity:
        """Opens the link anew, greets the instrument, and returns its identity."""
        check_turn()
        self.close()
        self._wanted = True
        try:
            self.link.open(self.timeout_s)
            self.in_step = True
            self.unit = self._greet()
        except BaseException:
            check_turn()  # if another thread has cut in, the link is now that one's
            self._is_silent = True
            self.in_step = False
            self.link.close()
            raise
        self._is_silent = False
        return self.unit

    def check_unit(self, identity: Identity) -> None:
        """Raises `OtherUnitError` if this is not the unit that is talked to."""
        self._is_displaced = self.unit not in (None, identity)
        if self._is_displaced:
            raise OtherUnitError(identity, self.unit)

    def close(self) -> None:
        """Releases the link. No exchange opens it again until `open` is called."""
        self._wanted = self.in_step = False
        self.link.close()

    @contextmanager
    def exchange(self) -> Iterator[None]:
        """Wraps a question, its answer, and the check that the answer makes sense."""
        check_turn()
        if not self._wanted:
            raise self.error("is not connected. Call connect() first.")
        if not self.in_step:
            self.open()
        try:
            yield
        except BaseException:
            self.in_step = False
            raise

    def send(self, command: str) -> None:
        """Sends one command, with its terminator."""
        check_turn()
        self.link.write((command + self._terminator).encode("ascii"))

    @contextmanager
    def unheard(self) -> Iterator[bool]:
        """Wraps a command that makes the unit safe. One that does not answer may still listen.

        It then gets a new link with no greeting, and this yields False. Another unit never gets the command.
        """
        if self._wanted and not (self.in_step or self._is_silent):
            with suppress(Exception):
                self.open()
        check_turn()
        if self.in_step or self._is_displaced or not self._wanted:
            with self.exchange():
                yield True
            return
        self.link.close()
        try:
            self.link.open(self.timeout_s)
            yield False
        finally:
            self.link.close()

    def lines(self, duration_s: float = 0.0) -> Iterator[str]:
        """Yields the lines that arrive within the expected duration plus the timeout, and then raises."""
        return self.lines_within(duration_s + self.timeout_s)

    def lines_within(self, allowed_s: float) -> Iterator[str]:
        """Yields the lines that arrive within this time, without their padding, and then raises."""
        deadline_s = time.monotonic() + allowed_s
        while True:
            check_turn()
            line = self.link.read_line(allowed_s).decode("ascii", "replace").strip(_PADDING)
            yield line
            if time.monotonic() > deadline_s:
                raise self.error(f"keeps sending lines such as {line[:60]!r}. Is it the right instrument?")

    def error(self, complaint: str) -> InstrumentError:
        """Returns an error that has the link's address before this complaint."""
        return InstrumentError(f"{self.link.name} {complaint}")
