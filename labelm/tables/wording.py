"""Pieces of messages. Text from a file is always quoted, so that it cannot steer the terminal."""

import re
from collections.abc import Sequence

_YAML_WORDS = ("true", "false", "yes", "no", "on", "off", "null")


def can_be_pasted(name: str) -> bool:
    """Returns whether YAML and a shell both read the name as the text that it is."""
    return bool(re.fullmatch(r"[A-Za-z]\w*([ -]\w+)*", name)) and name.lower() not in _YAML_WORDS


def quoted(text: str, most: int = 60) -> str:
    """Returns the text in quotes, cut to `most` letters."""
    return repr(text if len(text) <= most else text[: most - 1] + "…")


def listed(items: Sequence[object], most: int = 8) -> str:
    """Returns the first `most` items with commas between them, and how many more there are."""
    shown = ", ".join(quoted(item) if isinstance(item, str) else str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def numbered(noun: str, numbers: Sequence[int]) -> str:
    """Returns a noun with its numbers, such as line 3 or lines 3, 7."""
    return f"{noun}{'' if len(numbers) == 1 else 's'} {listed(numbers)}"
