"""What all SCPI instruments share: the identity, numbers in replies, and the error queue."""

import math
import re
from collections.abc import Callable, Iterator

from labelm_drivers.dialogue import Dialogue
from labelm_drivers.errors import InstrumentError
from labelm_drivers.interfaces import Identity, Instrument
from labelm_drivers.links import Link

NUMBER = r"[+-]?\d+\.?\d*(?:E[+-]?\d+)?"
_OUT_OF_RANGE = r"[+-]?(?:INF|INFINITY|NAN|9\.9\d*E\+?0?37)"
_IDENTITY = re.compile(r"([A-Za-z][^,]*),([^,]+),([^,]*)(?:,(.*))?")  # some leave the last field out
_SWITCH = {"OFF": "0", "ON": "1"}
_WAIT = "*OPC?"
_LONGEST_ERROR_QUEUE = 40
_OPTIONAL_REPLY_S = 1.0
_COMPLAINTS_OF_A_COMMAND = range(-299, -99)  # SCPI's command errors and execution errors


class Scpi(Dialogue):
    """`set_up` runs each time the link is opened, once the instrument has said what it is.

    `input_buffer` is how many characters the instrument can hold. No more are sent ahead of a reply.
    `identify` takes the place of `ask_identity`, for an instrument that needs a login or has its own way.
    """

    def __init__(
        self,
        link: Link,
        timeout_s: float,
        set_up: Callable[[Identity], None],
        input_buffer: float = math.inf,
        identify: Callable[[], Identity] | None = None,
    ) -> None:
        super().__init__(link, "\n", timeout_s, self._identify_and_set_up)
        self._set_up = set_up
        self._identify = identify or self.ask_identity
        self._marks_needed = 0
        self._input_buffer = input_buffer
        self._unanswered = 0
        self._unknown: set[str] = set()

    def send(self, command: str) -> None:
        # Room is left for the question that waits.
        if self._unanswered and self._unanswered + len(f"{command}\n{_WAIT}\n") > self._input_buffer:
            self._unanswered = 0
            self.number(_WAIT)
        super().send(command)
        self._unanswered = 0 if "?" in command else self._unanswered + len(command) + 1

    def write(self, *commands: str) -> None:
        """Sends commands that have no reply."""
        with self.exchange():
            for command in commands:
                self.send(command)

    def write_optional(self, *commands: str) -> None:
        """Send commands that some models lack, then empty the error queue."""
        if commands:
            self.write(*commands, "*CLS")

    def query(self, question: str, form: str = ".*", duration_s: float = 0.0) -> str:
        """Returns the reply, which must match the regular expression `form`."""
        with self.exchange():
            self.send(question)
            return self._checked(question, _reply(self.lines(duration_s), form), form)

    def number(self, question: str) -> float:
        """Returns the reply, which must be one number."""
        return float(self.query(question, NUMBER))

    def optional_number(self, question: str) -> float | None:
        """Returns the number, with ON as 1 and OFF as 0, or None if this model lacks the question."""
        reply = self.optional_query(question, f"{NUMBER}|ON|OFF")
        return None if reply is None else float(_SWITCH.get(reply.upper(), reply))

    def optional_query(self, question: str, form: str) -> str | None:
        """Returns the reply, or None if this model lacks the question: it then only queues an error."""
        with self.exchange():
            if question in self._unknown:
                return None
            self.send(question)
            try:
                reply = _reply(self.lines_within(min(self.timeout_s, _OPTIONAL_REPLY_S)), form)
            except InstrumentError:
                error = self.query("SYST:ERR?", r"[+-]?\d+ *,.*")  # which a late reply does not match
                if int(error.partition(",")[0]) not in _COMPLAINTS_OF_A_COMMAND:
                    raise  # it has no complaint about the question, so the reply was lost
                self.send("*CLS")
                self._unknown.add(question)
                return None
            return self._checked(question, reply, form)

    def readings(self, question: str, count: int, form: str, duration_s: float) -> list[float]:
        """Returns `count` values, each of this form or one of the ways to say overrange."""
        value = f"(?:{form}|{_OUT_OF_RANGE})"
        reply = self.query(question, ", ?".join([value] * count), duration_s)
        return [float(field) for field in reply.split(",")]

    def errors(self) -> str:
        """Empties the error queue, and returns what it held."""
        errors: list[str] = []
        while len(errors) < _LONGEST_ERROR_QUEUE:
            reply = self.query("SYST:ERR?", r"[+-]?\d+ *(?:, *[\"A-Z].*)?")
            if int(reply.partition(",")[0]) == 0:
                break
            errors.append(reply)
        return "; ".join(dict.fromkeys(errors))

    def check_errors(self) -> None:
        """Empties the error queue, and raises if it held anything."""
        errors = self.errors()
        if errors:
            raise self.error(f"reports {errors}. Check the settings asked of it.")

    def require_model(self, identity: Identity, pattern: str, wanted: str) -> None:
        """Refuses a model that does not match the pattern. `wanted` names the right ones in words."""
        if not re.search(pattern, identity.model):
            raise self.error(f"is {identity}, not {wanted}. Check the address and the driver's name.")

    def _checked(self, question: str, reply: str, form: str) -> str:
        if not re.fullmatch(form, reply, re.IGNORECASE):
            raise self.error(f"answered {question} with {reply[:80]!r}: a cut or stray reply.")
        return reply

    def _identify_and_set_up(self) -> Identity:
        self._unanswered = 0
        self._unknown.clear()
        identity = self._identify()
        self.check_unit(identity)
        self._set_up(identity)
        return identity

    def ask_identity(self) -> Identity:
        """Ask for the identity, and skip every stale line ahead of it.

        A serial line keeps late replies across close and open, the identity of a failed attempt among
        them. So each attempt marks its own: it asks `*OPC?` once more than any failed attempt did.
        """
        needed = self._marks_needed
        asked = 0
        seen = 0
        self._marks_needed = max(needed, 1)
        match = None
        self.send("*IDN?")
        lines = self.lines()
        line = ""
        while True:
            try:
                line = _reply(lines, _IDENTITY.pattern)
            except InstrumentError as error:
                if line[:1].isalpha() and not match:
                    raise self.error(
                        f"answered *IDN? with {line[:80]!r}, and not with a maker, a model and a serial "
                        "number between commas. If that is its identity, it needs another driver."
                    ) from error
                raise
            if match and re.fullmatch(r"\+?1(\.0*)?", line):
                seen += 1
            else:
                match = _IDENTITY.fullmatch(line)
                seen = 0
            if match and seen == needed:
                self._marks_needed = 0
                return Identity(*(field.strip() for field in match.groups("")))
            if match and seen == asked:
                asked += 1
                self._marks_needed = max(needed, asked + 1)
                self.send("*OPC?")


class ScpiInstrument(Instrument):
    """A driver that talks through one `Scpi`."""

    _scpi: Scpi

    def connect(self) -> Identity:
        """Opens the link, asks who it is, and sets it up."""
        return self._scpi.open()

    def close(self) -> None:
        """Releases the link."""
        self._scpi.close()

    def expect_unit(self, identity: Identity) -> None:
        """Refuses any other unit from now on, before it is set up."""
        super().expect_unit(identity)
        self._scpi.unit = identity


def _reply(lines: Iterator[str], form: str) -> str:
    """Some instruments follow each reply with an empty line."""
    return next(line for line in lines if line or re.fullmatch(form, line))
