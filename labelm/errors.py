"""Failures that are the user's to act on. Each ends a command with one message and an exit status."""

import re

INTERRUPTED = 130
"""The exit status after Ctrl-C."""

UNSAFE = "THE BENCH MAY NOT BE SAFE"
"""How every message begins that says that the safe state was not confirmed."""


class LabelmError(Exception):
    """An instrument, disk or replay failure."""

    exit_status = 1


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
