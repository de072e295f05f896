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
_FULL_SCALE_COUNTS = 32768  # a signed 16-bit converter
_VOLTS_PER_COUNT = 10 / _FULL_SCALE_COUNTS
_CLOCK_HZ = 60e6  # which srate, dec and deca divide


def _count(volts: float) -> int:
    return min(max(round(volts / _VOLTS_PER_COUNT), -_FULL_SCALE_COUNTS), _FULL_SCALE_COUNTS - 1)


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
        else:
            self._set(command)
        return command

    def unprompted(self) -> str:
        if not self._row:
            return ""
        row_s = self._settings["srate"] * self._settings["dec"] * self._settings["deca"] / _CLOCK_HZ
        rows = int((time.perf_counter() - self._sent_until_s) / row_s)
        self._sent_until_s += rows * row_s
        if rows * len(self._scan) > _BUFFER_SAMPLES:
            self._stop()
            return "stop 01"
        return self._row * rows

    def _set(self, command: str) -> None:
        """A number out of range is clipped, and an unknown command is ignored."""
        entry = re.fullmatch(r"slist (\d) ([0-7])", command)
        setting = re.fullmatch(r"(\w+) (\d+)", command)
        if entry:
            place, channel = map(int, entry.groups())
            self._scan[place:] = [channel]
        elif setting and setting[1] in _SETTING_RANGES:
            name, value = setting.groups()
            low, high = _SETTING_RANGES[name]
            self._settings[name] = min(max(int(value), low), high)

    def _start(self) -> str | None:
        volts = dict(enumerate(self.stage.measure()))
        if self.fault is Fault.OVERRANGE:
            volts[self._scan[0]] = 10.0
        counts = [_count(volts.get(channel, 0)) for channel in self._scan]
        row = ",".join(f"{count * _VOLTS_PER_COUNT:+.5e}" for count in counts)
        if self.fault in (Fault.TIMEOUT, Fault.DROPPED_LINK):
            return row  # which is lost, and no stream follows
        self._sent_until_s = time.perf_counter()
        self.poll_s = 0.001
        if not self._settings["encode"]:
            self._row = struct.pack(f"<{len(counts)}h", *counts).decode("latin-1")
            return None
        self._row = row + self.reply_end
        return row

    def _stop(self) -> None:
        self._row = None
        self.poll_s = LineDevice.poll_s
