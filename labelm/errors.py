"""Failures that are the user's to act on. Each ends a command with one message and an exit status."""

import re
from enum import StrEnum

INTERRUPTED = 130
"""The exit status after Ctrl-C."""

UNSAFE = "THE BENCH MAY NOT BE SAFE"
"""How every message begins that says that the safe state was not confirmed."""


class Stop(StrEnum):
    """Why a sitting ended early. Unlike an error's text, which may hold an address, it can leave the lab."""

    INTERRUPTED = "interrupted"
    LIGHT_LOST = "light_lost"
    RF_LOST = "rf_lost"
    UNSTEADY = "unsteady"
    """The light kept changing, so that no reading could be trusted."""
    INSTRUMENT = "instrument"
    CHECK = "check"
    DISK = "disk"
    OWN_CODE = "own_code"
    OTHER = "other"


class LabelmError(Exception):
    """An instrument, disk or replay failure. `stop` is what the session records if this ends a sitting."""

    exit_status = 1

    def __init__(self, message: str, stop: Stop = Stop.OTHER) -> None:
        super().__init__(message)
        self.stop = stop


class InputError(LabelmError):
    """A bad config, table or session file. The message names the place, the cause and the mend."""

    exit_status = 2


def question(doubt: str, answers: dict[str, str]) -> InputError:
    """Returns a refusal that asks. `answers` has each `key=value` that settles the doubt, and its meaning."""
    options = [f"--set {each}" if re.fullmatch(r"[\w.=]+", each) else f'--set "{each}"' for each in answers]
    width = max(map(len, options))
    pairs = zip(options, answers.values(), strict=True)
    lines = [f"  {option:<{width}}  # {meaning}" for option, meaning in pairs]
    return InputError("\n".join([f"{doubt} Add one of these, or put its key in the config:", *lines]))
