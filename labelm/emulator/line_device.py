"""An instrument that takes commands line by line, and what a fault does to its replies."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence

from labelm.emulator.faults import Fault
from labelm.emulator.servers import Wire
from labelm.emulator.stage import Stage

_LONGEST_COMMAND = 4096


class LineDevice(ABC):
    """An instrument that is served over a wire, one command after the other."""

    role = "photodiodes"
    command_end = b"\n"
    reply_end = "\n"
    loses_commands_ahead_of_its_reply = False
    poll_s = 0.02
    input_buffer: int | None = None
    """Without flow control, it loses what comes beyond this many characters with no pause and no reply."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.fault: Fault | None = None
        """What strikes the command that is being carried out."""
        self._busy = threading.Lock()

    @abstractmethod
    def possible_faults(self, command: str) -> Sequence[Fault]:
        """Returns the faults that can strike this command. One that has no reply has none."""

    @abstractmethod
    def answer(self, command: str) -> str | None:
        """Carries out a command, and returns its reply if it has one."""

    def unprompted(self) -> str:
        """Returns what the instrument has to send of its own accord."""
        return ""

    def overflow(self) -> None:  # noqa: B027 (only some instruments report it)
        """Is called when characters were lost."""

    def serve(self, wire: Wire) -> None:
        """Answers the commands on this wire until the emulator stops."""
        pending = b""
        burst = 0
        while not self.stage.stopping.is_set():
            data = wire.receive(self.poll_s)
            burst = burst + len(data) if data else 0
            if self.input_buffer and burst > self.input_buffer and not wire.has_flow_control():
                data = data[: self.input_buffer - burst]
                self.overflow()
            *commands, pending = (pending[-_LONGEST_COMMAND:] + data).split(self.command_end)
            for line in commands:
                command = line.decode("ascii", "replace").strip()
                if command and self._carry_out(command, wire):
                    burst = 0
                    if self.loses_commands_ahead_of_its_reply:
                        break
            stream = self.unprompted()
            if stream:
                wire.send(stream.encode("latin-1"))

    def _carry_out(self, command: str, wire: Wire) -> bool:
        """Returns whether the command has a reply."""
        with self._busy:
            possible = self.possible_faults(command)
            fault = self.stage.begin_exchange(self.role, possible) if possible else None
            self.fault = fault
            reply = self.answer(command)
        if reply is None:
            return False
        if fault is Fault.LATE_REPLY:
            self.stage.wait(self.stage.late_s)
        if fault is Fault.DROPPED_LINK:
            wire.drop()
        elif fault is Fault.CUT_REPLY:  # a reading loses its exponent, and is still a number
            wire.send(reply[: max(1, len(reply) - len("E+00"))].encode("latin-1", "replace"))
        elif fault is not Fault.TIMEOUT:
            wire.send((reply + self.reply_end).encode("latin-1", "replace"))
        return True
