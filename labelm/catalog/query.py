"""Filtering and sorting entries, alike for the terminal and the page."""

import difflib
import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from labelm.catalog.entry import FACTS, SCORES, Entry, cell_text, cells
from labelm.errors import InputError

Cells = dict[str, Any]
_CONDITION = re.compile(r"\s*([A-Za-z_][\w.]*)\s*(!=|<=|>=|==?|<|>|~)\s*(.*?)\s*", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SHOWN = ("file", "name", "kind", "state", "simulated", "created", "tags", "digital", "optical", "best")
_SEARCHED = ("file", "name", "notes", "tags", "kind", "state", "stop_reason", "task.dataset", "task.file")


def select(
    entries: Sequence[Entry], where: Iterable[str] = (), words: Iterable[str] = (), sort: str | None = None
) -> list[Entry]:
    """Those that meet every condition and hold every word. A `sort` key that begins with - descends."""
    rows = [(cells(entry), entry) for entry in entries]
    keys = keys_of(row for row, _ in rows)
    for test in [*(_condition(text, keys) for text in where), *map(_search, words)]:
        rows = [pair for pair in rows if test(pair[0])]
    if sort:
        key = full_key(sort.removeprefix("-"), keys)
        rows.sort(key=lambda pair: _rank(pair[0].get(key)), reverse=sort.startswith("-"))
        rows.sort(key=lambda pair: pair[0].get(key) is None)
    return [entry for _, entry in rows]


def sorted_by(entries: Sequence[Entry], sort: str | None) -> str | None:
    """The whole key, unless a line of the list shows its value anyway."""
    key = sort and full_key(sort.removeprefix("-"), keys_of(map(cells, entries)))
    return None if key in _SHOWN else key


def is_condition(text: str) -> bool:
    return bool(_CONDITION.fullmatch(text))


def keys_of(rows: Iterable[Cells]) -> set[str]:
    return set(FACTS).union(SCORES, *rows)


def full_key(typed: str, keys: set[str]) -> str:
    """A key may be shortened to its last parts, such as snr_db for task.snr_db."""
    typed = "tags" if typed.lower() == "tag" else typed.lower()
    if typed in keys:
        return typed
    if not (found := sorted(key for key in keys if key.endswith(f".{typed}"))):
        from labelm.config import Config
        from labelm.config.complaints import dotted_keys

        keys = keys | set(dotted_keys(Config))  # also those that no session here has set
        found = sorted(key for key in keys if f".{key}".endswith(f".{typed}"))
    if len(found) > 1:
        raise InputError(f"{typed} may be {' or '.join(found)}. Say which.")
    if not found:
        near = difflib.get_close_matches(typed, keys | {key.rpartition(".")[2] for key in keys}, 1)
        raise InputError(
            f"{typed} is no setting, score or fact." + "".join(f" Did you mean {n}?" for n in near)
        )
    return found[0]


def _condition(text: str, keys: set[str]) -> Callable[[Cells], bool]:
    if not (match := _CONDITION.fullmatch(text)) or (match[2] in _ORDERS and not match[3]):
        raise InputError(f"{text}: write a condition as KEY=VALUE, or with !=, <, <=, >, >= or ~.")
    key, sign, wanted = full_key(match[1], keys), match[2], match[3].casefold()
    number = _number(wanted)

    def holds(value: object) -> bool:
        shown = _text(value)
        if sign == "~":
            return wanted in shown
        pair: tuple[Any, Any] = shown[: len(wanted)] if key == "created" else shown, wanted
        if _is_number(value):
            if number is None and sign in _ORDERS:
                raise InputError(f"{text}: {key} is a number, and {match[3]} is not.")
            pair = value, number
        elif sign in _ORDERS and (value is None or (number is not None and key != "created")):
            return False  # as for ridge: auto
        return bool(_ORDERS.get(sign, operator.eq)(*pair))

    def test(row: Cells) -> bool:
        value = row.get(key)
        values = (value or [None]) if isinstance(value, list) else [value]
        return any(map(holds, values)) != (sign == "!=")

    if wanted in ("null", "none"):
        wanted = ""
    return test


def _search(word: str) -> Callable[[Cells], bool]:
    return lambda row: any(word.casefold() in _text(row.get(key)) for key in _SEARCHED)


def _number(text: str) -> float | None:
    try:
        number = round(float(text[:-1]) / 100, 12) if text.endswith("%") else float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _text(value: object) -> str:
    return cell_text(value).casefold()


def _rank(value: Any) -> tuple[float, str]:
    """Numbers come before text, since a setting may be either."""
    return (value, "") if _is_number(value) else (math.inf, _text(value))
