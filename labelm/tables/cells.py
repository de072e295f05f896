"""What the text of one cell means: a number, a gap or a name."""

import re
import unicodedata
from typing import Literal

Mark = Literal[".", ","]

# Narrower than the gaps among numbers, since "none", "-" and "Na" are fair names for a class.
LABEL_GAPS = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
_GAPS = {gap.lower() for gap in LABEL_GAPS} | {"none", "missing", "n.a.", "#nv", ".", "-", "--", "–", "—"}
TRUTHS = {"true": 1.0, "false": 0.0, "wahr": 1.0, "falsch": 0.0, "vrai": 1.0, "faux": 0.0}
_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u200b\u200e\u200f\ufeff"))
_SIGNS = str.maketrans("−–－＋．，’", "---+.,'")


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+(?:[{mark}]\d+)?"
    plain = rf"(?:\d+(?:[{mark}]\d+|\.)?|[{mark}]\d+)(?:e[-+]?\d+)?"
    return re.compile(rf"[-+]?(?:{plain}|{grouped}|(?a:inf|infinity)|∞)", re.IGNORECASE)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans({",": "", " ": "", "'": "", "∞": "inf"}),
    ",": str.maketrans({".": "", " ": "", "'": "", "∞": "inf", ",": "."}),
}
_PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_TWO_FACED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def clean(text: str) -> str:
    """Returns the text without stray spaces and invisible characters, and with accents stored one way."""
    if text.isascii() and text.isprintable() and " " not in text:
        return text
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def fold(name: str) -> str:
    """Returns the form in which column names are compared."""
    return re.sub(r"[ _]", "", unicodedata.normalize("NFKC", clean(name)).casefold())


def to_number(cell: str, mark: Mark) -> float | None:
    """Returns the value of a cell whose decimal mark is `mark`, or None if it is no such number."""
    if mark == "." and _PLAIN.fullmatch(cell):  # the usual case, and much faster
        return float(cell)
    cell = cell if cell.isascii() else cell.translate(_SIGNS)
    return float(cell.translate(_TO_PYTHON[mark])) if _NUMBER[mark].fullmatch(cell) else None


def from_number(value: float) -> str:
    """Returns text that reads back as `value`, and whose point cannot pass for a thousands separator."""
    text = repr(float(value)).removesuffix(".0")
    return text + "0" if is_two_faced(text) else text


def any_number(cell: str) -> float | None:
    """Returns the cell's value under either mark, for use before the file's own is known."""
    value = to_number(cell, ".")
    return to_number(cell, ",") if value is None else value


def is_number(cell: str) -> bool:
    """Returns whether the cell is a number under either decimal mark."""
    return any_number(cell) is not None


def is_two_faced(cell: str) -> bool:
    """Returns whether the cell, like 1,234, is a different number under each decimal mark."""
    return bool(_TWO_FACED.fullmatch(cell if cell.isascii() else cell.translate(_SIGNS)))


def is_gap(cell: str) -> bool:
    """Returns whether the cell, in a column of numbers, stands for a missing value."""
    return cell.lower() in _GAPS


def is_word(cell: str) -> bool:
    """Returns whether the cell is neither a number nor a gap."""
    return not is_gap(cell) and not is_number(cell)
