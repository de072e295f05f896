"""A DATAQ DI-2108: it echoes commands while idle, and streams samples between `start` and `stop`."""

import re
import struct
import time
from collections.abc import Sequence

from labelm.emulator.faults import LINK_FAULTS, Fault
from labelm.emulator.line_device import LineDevice
from labelm.emulator.stage import Stage

_INFO = {"info 0": "DATAQ", "info 1": "2108", "info 6": "EMULATED"}
_SETTING_RANGES = {"encode": (0, 1), "srate": (375, 65535), "dec": (1, 512), "deca": (1, 40000)}
_BUFFER_SAMPLES = 1024
_VOLTS_PER_COUNT = 10 / 32768


class DataqDevice(LineDevice):
    """The photodiodes are on its first inputs. A stream repeats the light that it began with."""

    command_end = b"\r"
    reply_end = "\r"
    loses_commands_ahead_of_its_reply = True

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._settings = {"encode": 0, "srate": 60000, "dec": 1, "deca": 1}
        self._scan = [0]
        self._row: str | None = None
        self._sent_until_s = 0.0

    def possible_faults(self, command: str) -> Sequence[Fault]:
        if self._row and command != "stop":
            return ()
        return (*LINK_FAULTS, Fault.OVERRANGE) if command.startswith("start") else LINK_FAULTS

    def answer(self, command: str) -> str | None:
        if command == "stop":
            self._stop()
        elif self._row:
            return None
        elif command in ("start", "start 0"):
            return self._start()
        elif command in _INFO:
            return f"{command} {_INFO[command]}"
        elif match := re.fullmatch(r"slist (\d) ([0-7])", command):
            self._scan[int(match[1]) :] = [int(match[2])]
        elif (match := re.fullmatch(r"(\w+) (\d+)", command)) and match[1] in _SETTING_RANGES:
            low, high = _SETTING_RANGES[match[1]]
            self._settings[match[1]] = min(max(int(match[2]), low), high)
        return command

    def unprompted(self) -> str:
        if not self._row:
            return ""
        row_s = self._settings["srate"] * self._settings["dec"] * self._settings["deca"] / 60e6
        rows = int((time.perf_counter() - self._sent_until_s) / row_s)
        self._sent_until_s += rows * row_s
        if rows * len(self._scan) > _BUFFER_SAMPLES:
            self._stop()
            return "stop 01"
        return self._row * rows

    def _start(self) -> str | None:
        volts = dict(enumerate(self.stage.measure()))
        if self.fault is Fault.OVERRANGE:
            volts[self._scan[0]] = 10.0
        counts = [min(max(round(volts.get(i, 0) / _VOLTS_PER_COUNT), -32768), 32767) for i in self._scan]
        row = ",".join(f"{count * _VOLTS_PER_COUNT:+.5e}" for count in counts)
        if self.fault in (Fault.TIMEOUT, Fault.DROPPED_LINK):
            return row  # which is lost, and no stream follows
        self._sent_until_s, self.poll_s = time.perf_counter(), 0.001
        if not self._settings["encode"]:
            self._row = struct.pack(f"<{len(counts)}h", *counts).decode("latin-1")
            return None
        self._row = row + self.reply_end
        return row

    def _stop(self) -> None:
        self._row, self.poll_s = None, LineDevice.poll_s
