"""Pieces of messages. Text from a file is always quoted, so that it cannot steer the terminal."""

from collections.abc import Sequence


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:59] + "…")


def listed(items: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(quoted(item) if isinstance(item, str) else str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def on_lines(lines: Sequence[int]) -> str:
    return f"line{'' if len(lines) == 1 else 's'} {listed(lines)}"
