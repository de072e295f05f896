"""An RF generator that the user sets by hand."""

import sys
from collections.abc import Callable
from contextlib import suppress

from labelm_drivers.interfaces import Identity, RFGenerator


class ManualGenerator(RFGenerator):
    """Tells the user what to set. `ask` shows an instruction and returns when it has been followed."""

    adjustable = False

    def __init__(self, *, max_power_dbm: float, ask: Callable[[str], object] | None = None) -> None:
        super().__init__(max_power_dbm=max_power_dbm)
        self._ask = ask or _wait_for_enter
        self._stated: dict[str, float] = {}

    def connect(self) -> Identity:
        return Identity("", "RF generator set by hand", serial="")

    def close(self) -> None:
        pass

    def settings(self) -> dict[str, object]:
        return {"set_by_hand": True, "max_power_dbm": self.max_power_dbm, **self._stated}

    def is_on(self) -> None:
        return None

    def switch_off(self) -> None:
        self._ensure_off()
        _tell("RF generator: switch the output OFF now.")

    def hold_off(self) -> None:
        self._ensure_off()
        self._ask("RF generator: switch the output OFF and press Enter.")

    def _change_level(self, frequency_ghz: float, power_dbm: float) -> None:
        self._ask(f"RF generator: set the level to {power_dbm:g} dBm, change nothing else, and press Enter.")
        self._configure(frequency_ghz, power_dbm)

    def _configure(self, frequency_ghz: float, power_dbm: float) -> None:
        self._stated = {"frequency_ghz": frequency_ghz, "power_dbm": power_dbm}

    def _set_output(self, on: bool) -> None:
        if on:
            self._ask(
                f"RF generator: with the output off, set {self._stated['frequency_ghz']:.12g} GHz and "
                f"{self._stated['power_dbm']:g} dBm. Then switch the output ON and press Enter."
            )


def _tell(instruction: str) -> None:
    with suppress(OSError, ValueError):  # the terminal may be gone
        print(instruction, file=sys.stderr, flush=True)


def _wait_for_enter(instruction: str) -> None:
    _tell(instruction)
    with suppress(EOFError, OSError, RuntimeError, ValueError):  # nobody is there to press it
        input()  # not sys.stdin, which a notebook leaves empty
