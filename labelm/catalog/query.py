"""Filtering and sorting entries, alike for the terminal and the page."""

import difflib
import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from labelm.catalog.entry import FACTS, SCORES, Entry, cell_text, cells, is_a_score, shown_text
from labelm.errors import InputError

Cells = dict[str, Any]
Comparison = Callable[[Any, Any], Any]
_CONDITION = re.compile(r"\s*([^\W\d][\w.]*)\s*(!=|<=|>=|==?|<|>|~)\s*(.*?)\s*", re.DOTALL)
_ORDERS: dict[str, Comparison] = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SEARCHED = ("file", "name", "notes", "tags", "kind", "state", "stop_reason", "task.dataset", "task.file")
_OTHER_NAMES = {"tag": "tags", "d": "encoding.repeat", "λ": "training.ridge", "lambda": "training.ridge"}
_MOMENTS = ("%Y", "%Y-%m", "%Y-%m-%d", "%Y-%m-%d %H", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S")


def select(
    entries: Sequence[Entry], where: Iterable[str] = (), words: Iterable[str] = (), sort: str | None = None
) -> list[Entry]:
    """Returns the entries that meet every condition and hold every word. A `sort` key after - descends."""
    rows = [(cells(entry), entry) for entry in entries]
    table = [row for row, _ in rows]
    tests = [_condition(text, table) for text in where]
    tests += [_search(word) for word in words]
    for test in tests:
        rows = [(row, entry) for row, entry in rows if test(row)]
    if sort:
        key = full_key(sort.removeprefix("-"), table)
        rows.sort(key=lambda pair: _rank(pair[0].get(key)), reverse=sort.startswith("-"))
        rows.sort(key=lambda pair: pair[0].get(key) is None)
    return [entry for _, entry in rows]


def is_condition(text: str) -> bool:
    """Returns whether the text is a condition, such as snr_db=24, and no word to search for."""
    return bool(_CONDITION.fullmatch(text))


def full_key(typed: str, table: Iterable[Cells]) -> str:
    """Returns the key that was meant. It may be typed as its last parts, such as snr_db for task.snr_db."""
    keys = set(FACTS).union(SCORES, *table)
    if f"parameters.{typed.removeprefix('parameters.')}" not in keys:  # only those may have capitals
        typed = _OTHER_NAMES.get(typed.lower(), typed.lower())
    if typed in keys:
        return typed
    found = sorted(key for key in keys if key.endswith(f".{typed}"))
    if not found:
        from labelm.config import Config  # noqa: PLC0415 (too slow for `list`)
        from labelm.config.complaints import dotted_keys  # noqa: PLC0415 (too slow for `list`)

        keys = keys | set(dotted_keys(Config))  # also those that no session here has set
        found = sorted(key for key in keys if f".{key}".endswith(f".{typed}"))
    if len(found) > 1:
        raise InputError(f"{typed} may be {' or '.join(found)}. Say which.")
    if not found:
        near = difflib.get_close_matches(typed, keys | {key.rpartition(".")[2] for key in keys}, 1)
        hint = f"Did you mean {near[0]}?" if near else "Try digital, optical, state, or a key of the config."
        raise InputError(f"{typed} is no setting, score or fact. {hint}")
    return found[0]


def _parts(text: str) -> tuple[str, str, str]:
    """Returns a condition's key, sign and value. A shell may have left the value's quotes on."""
    match = _CONDITION.fullmatch(text)
    if not match or (match[2] in _ORDERS and not match[3]):
        raise InputError(f"{text}: write a condition as KEY=VALUE, or with !=, <, <=, >, >= or ~.")
    return match[1], match[2], re.sub(r"""^(["'])(.*)\1$""", r"\2", match[3])


def _condition(text: str, table: list[Cells]) -> Callable[[Cells], bool]:
    """Returns the test of a row for this condition. Of a list, such as the tags, any item may meet it."""
    typed_key, sign, typed = _parts(text)
    key = full_key(typed_key, table)
    wanted = "" if typed.casefold() in ("null", "none") else typed.casefold()
    is_moment = key == "created" and bool(wanted)
    if is_moment and sign != "~":
        wanted = _moment(text, typed)
    number = None if is_moment else _number(wanted)
    if number is not None and not wanted.endswith("%") and _looks_like_percent(number, key, table):
        raise InputError(f"{text}: an accuracy is at most 1. Did you mean {typed_key}{sign}{typed}%?")

    def holds(value: Any) -> bool:
        shown = _text(value).replace("t", " ") if is_moment else _text(value)
        if sign == "~":
            return wanted in shown
        compare: Comparison = _ORDERS.get(sign, operator.eq)
        if _is_number(value):
            if number is None and sign in _ORDERS:
                raise InputError(f"{text}: {key} is a number, and {typed} is not.")
            return bool(compare(value, number))
        if sign in _ORDERS and (value is None or number is not None):
            return False  # as for ridge: auto
        if is_moment:
            shown = shown[: len(wanted)]  # a day is compared with days, and a year with years
        return bool(compare(shown, wanted))

    def meets(row: Cells) -> bool:
        value = row.get(key)
        if number is not None and _is_number(value) and _number(shown_text(row, key)) == number:
            value = number  # what is shown as 95.6 % is neither more nor less than that
        any_holds = any(map(holds, (value or [None]) if isinstance(value, list) else [value]))
        return not any_holds if sign == "!=" else any_holds

    return meets


def _moment(text: str, typed: str) -> str:
    """Returns a date, or a date and a time, as far as it was given. Such texts sort as the moments do."""
    typed = typed.upper().replace("T", " ")
    for form in _MOMENTS:
        with suppress(ValueError):
            return datetime.strptime(typed, form).strftime(form)
    with suppress(ValueError, OverflowError, OSError):  # with a time zone, as --json gives it
        return datetime.fromisoformat(typed).astimezone().strftime(_MOMENTS[-1])
    raise InputError(f'{text}: write the date as 2026-03-01, or with a time as "2026-03-01 08:20".')


def _looks_like_percent(number: float, key: str, table: list[Cells]) -> bool:
    """Returns whether a score is held against a number that no accuracy reaches, nor any other score here."""
    if not is_a_score(key):
        return False
    scored = [row for row in table if _is_number(row.get(key))]
    metrics = {row["metric"] for row in scored}
    is_out_of_reach = number > max([1, *(row[key] for row in scored)])
    return is_out_of_reach and "accuracy" in metrics and "capacity" not in metrics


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
