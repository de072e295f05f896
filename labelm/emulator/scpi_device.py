"""The SCPI that all emulated instruments share: long and short forms, numbers, and the error queue."""

import re
from collections.abc import Callable, Mapping, Sequence

from labelm.emulator.faults import LINK_FAULTS, Fault
from labelm.emulator.line_device import LineDevice
from labelm.emulator.stage import Stage

Commands = dict[str, Callable[..., str | None]]
"""From a regular expression for a command in its short form to what it does with the groups."""

_QUEUE_LENGTH = 20


class ScpiError(Exception):
    """An entry of the error queue. A command raises it in order to be refused."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(f'{code:+d},"{text}"')


class ScpiDevice(LineDevice):
    """An instrument that knows these `commands`, besides those that all SCPI instruments have."""

    def __init__(self, stage: Stage, identity: str, commands: Commands) -> None:
        super().__init__(stage)
        self._errors: list[str] = []
        common: Commands = {
            r"\*IDN\?": lambda: identity,
            r"\*OPC\?": lambda: "1",
            r"\*CLS": self._errors.clear,
            r"SYST:ERR(?::NEXT)?\?": lambda: self._errors.pop(0) if self._errors else '+0,"No error"',
        }
        self._commands = [(re.compile(form), action) for form, action in (common | commands).items()]

    def possible_faults(self, command: str) -> Sequence[Fault]:
        if "?" not in command:
            return ()
        is_reading = re.match(r":?(READ|MEAS|FETC)", command, re.IGNORECASE)
        return (*LINK_FAULTS, Fault.OVERRANGE, Fault.NON_FINITE) if is_reading else LINK_FAULTS

    def answer(self, command: str) -> str | None:
        answers = [self._execute(part) for part in command.split(";") if part.strip()]
        replies = [reply for reply in answers if reply is not None]
        return ";".join(replies) if replies else None

    def queue(self, error: ScpiError) -> None:
        """Adds an error to the queue. A full queue says so in its last entry."""
        if len(self._errors) < _QUEUE_LENGTH:
            self._errors.append(str(error))
        else:
            self._errors[-1] = str(ScpiError(-350, "Queue overflow"))

    def reading(self, value: float, full_scale: float) -> str:
        """Returns the value as SCPI writes it. Neither an overload nor a not-a-number queues an error."""
        if self.fault is Fault.NON_FINITE:
            return "+9.91000000E+37"
        if self.fault is Fault.OVERRANGE or abs(value) > full_scale:
            return "-9.90000000E+37" if value < 0 else "+9.90000000E+37"
        return f"{value if abs(value) > 1e-99 else 0:+.8E}"

    def _execute(self, command: str) -> str | None:
        header, _, arguments = command.strip().lstrip(":").upper().partition(" ")
        short = f"{re.sub('[A-Z]{5,}', _short_form, header)} {arguments.strip()}".strip()
        try:
            for form, action in self._commands:
                match = form.fullmatch(short)
                if match:
                    return action(*match.groups())
            raise ScpiError(-113, "Undefined header")
        except ScpiError as error:
            self.queue(error)
            return None


def number(text: str, units: Mapping[str, float] | None = None) -> float:
    """Returns a command's number, times the factor of its unit, which must be one of `units`."""
    match = re.fullmatch(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:E[+-]?\d{1,2})?) ?([A-Z]*)", text)
    if not match:
        raise ScpiError(-104, "Data type error")
    digits, unit = match.groups()
    if not unit:
        return float(digits)
    if not units or unit not in units:
        raise ScpiError(-131, "Invalid suffix")
    return float(digits) * units[unit]


def in_range(value: float, low: float, high: float) -> float:
    """Returns the value, or refuses it if it is out of range."""
    if not low <= value <= high:
        raise ScpiError(-222, "Data out of range")
    return value


def switch(text: str) -> bool:
    """Returns whether a command's argument means on."""
    if text not in ("0", "1", "OFF", "ON"):
        raise ScpiError(-224, "Illegal parameter value")
    return text in ("1", "ON")


def _short_form(word: re.Match[str]) -> str:
    """SCPI's rule: four letters, or three where the fourth is a vowel."""
    return word[0][: 3 if word[0][3] in "AEIOU" else 4]
