"""DATAQ DI-2108 and DI-1100, as a USB serial port."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from labelm_drivers import options
from labelm_drivers.dialogue import Dialogue
from labelm_drivers.interfaces import Identity, Photodiodes
from labelm_drivers.links import Link, SerialLink

_ROWS_PER_S = 1000
_VOLTS = r"[+-]?\d+\.\d+(?:[eE][+-]\d{2,3})?"
_INPUTS = {"2108": 8, "1100": 4}


class Dataq(Photodiodes):
    """`channels` are the inputs as the case labels them, from 1.

    The unit streams only during a read, as samples that waited in a buffer would show earlier light.
    It streams text: in binary, one lost byte would garble every later sample unseen.
    """

    full_scale = 9.99  # the highest code is a little under 10 V

    def __init__(
        self,
        *,
        port: str,
        channels: Sequence[int],
        integration_s: float = 0.02,
        timeout_s: float = 2.0,
        link: Link | None = None,
    ) -> None:
        if not port.strip() or not port.isprintable():
            raise ValueError(f"port is {port!r}. Give the serial port, such as COM3 or /dev/ttyACM0.")
        self._channels = options.channel_numbers(channels, range(1, 9), "the inputs' labels, 1 to 8")
        self.channel_count = len(self._channels)
        self._rows = round(options.within("integration_s", integration_s, 0.001, 10) * _ROWS_PER_S)
        self.integration_s = self._rows / _ROWS_PER_S
        self._row = re.compile(", *".join([_VOLTS] * len(self._channels)))
        link = link or SerialLink(port, "The unit must be in its USB CDC mode.")
        self._dialogue = Dialogue(link, "\r", timeout_s, self._greet)

    def connect(self) -> Identity:
        return self._dialogue.open()

    def close(self) -> None:
        self._dialogue.close()

    def settings(self) -> dict[str, object]:
        return {
            "port": self._dialogue.link.name,
            "channels": list(self._channels),
            "sample_rate_hz": _ROWS_PER_S,
            "samples": self._rows,
        }

    def _greet(self) -> Identity:
        # The unit may still be streaming, and the first echo of `stop` may be an old one.
        self._send_and_skip_to("stop", "stop")
        self._send_and_skip_to("info 0", "info 0 DATAQ")
        model = self._command("info 1")
        serial = self._command("info 6")
        identity = Identity("DATAQ", f"DI-{model}", serial)
        self._dialogue.check_unit(identity)
        if max(self._channels) > _INPUTS.get(model, 0):
            raise self._dialogue.error(
                f"is a DI-{model}. Input {max(self._channels)} needs a DI-2108, or up to 4 a DI-1100."
            )
        inputs = [channel - 1 for channel in self._channels]
        commands = ["encode 1", "ps 0", *(f"slist {place} {number}" for place, number in enumerate(inputs))]
        # The rate is 60 MHz / (srate × dec × deca). Only the DI-2108 can average while it decimates.
        if model == "2108":
            commands += [*(f"filter {number} 1" for number in inputs), "srate 6000", "dec 10", "deca 1"]
        else:
            commands += ["srate 60000"]
        for command in commands:
            self._command(command)
        return identity

    def _acquire(self) -> NDArray[np.float64]:
        with self._dialogue.exchange():
            self._send_and_skip_to("info 0", "info 0 DATAQ")  # past any rows that trailed the last `stop`
            self._dialogue.send("start 0")
            lines = self._dialogue.lines(self.integration_s)
            rows = [self._volts(next(lines)) for _ in range(self._rows)]
            self._send_and_skip_to("stop", "stop")
        return self._average(np.array(rows).T)

    def _volts(self, line: str) -> list[float]:
        if line.endswith("stop 01"):
            raise self._dialogue.error("overflowed its buffer: this PC did not read it in time.")
        if not self._row.fullmatch(line):
            raise self._dialogue.error(f"sent {line[:60]!r}, not a whole row of {self.channel_count} volts.")
        return [float(field) for field in line.split(",")]

    def _command(self, command: str) -> str:
        """Returns what follows the echo, which the unit must have sent before it takes the next command."""
        self._dialogue.send(command)
        reply = next(self._dialogue.lines())
        if not f"{reply} ".startswith(f"{command} "):
            raise self._dialogue.error(f"answered `{command}` with {reply[:60]!r}: a cut or stray reply.")
        return reply.removeprefix(command).strip()

    def _send_and_skip_to(self, command: str, ending: str) -> None:
        self._dialogue.send(command)
        next(line for line in self._dialogue.lines() if line.endswith(ending))
