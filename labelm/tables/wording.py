"""Pieces of messages. Text from a file is always quoted, so that it cannot steer the terminal."""

from collections.abc import Sequence


def quoted(text: str, most: int = 60) -> str:
    return repr(text if len(text) <= most else text[: most - 1] + "…")


def listed(items: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(quoted(item) if isinstance(item, str) else str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def numbered(noun: str, numbers: Sequence[int]) -> str:
    return f"{noun}{'' if len(numbers) == 1 else 's'} {listed(numbers)}"
