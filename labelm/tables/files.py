"""From a path to a table, through the reader that suits the file's content."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from labelm import limits
from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables.cells import Mark
from labelm.tables.delimited import read_text
from labelm.tables.grid import too_large
from labelm.tables.layout import lay_out
from labelm.tables.table import Table
from labelm.tables.workbook import read_workbook

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"\x1f\x8b": "a gzip archive",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy file",
    b"%PDF": "a PDF",
    b"PAR1": "a Parquet file",
    b"MATLAB 5": "a MATLAB file",
    b"{": "JSON or RTF",
    b"[{": "JSON",
    b"<!": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
}
HINT_KEYS = ("header", "decimal", "text_encoding", "sheet")


@dataclass(frozen=True)
class Hints:
    """The user's answers about an ambiguous file, and the `names` that its header should hold."""

    header: bool | None = None
    decimal: Mark | None = None
    text_encoding: str | None = None
    sheet: str | int | None = None
    names: Sequence[str] = ()

    @classmethod
    def of(cls, config: TaskConfig, names: Sequence[str] = ()) -> "Hints":
        return cls(config.header, config.decimal, config.text_encoding, config.sheet, names)


def read_table(path: Path, hints: Hints) -> Table:
    try:
        if not path.is_file():
            problem = "not a file" if path.exists() else "no such file"
            raise InputError(f"{path}: {problem}. Give the path of a CSV, text or xlsx table.")
        if path.stat().st_size > limits.TABLE_BYTES:
            raise too_large(str(path), limits.TABLE_BYTES, "bytes")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}). Check its permissions, or close it elsewhere."
        ) from None
    return parse_table(str(path), data, hints)


def parse_table(source: str, data: bytes, hints: Hints) -> Table:
    if not data:
        raise InputError(f"{source}: the file is empty. Save the table again.")
    for signature, description in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise InputError(f"{source}: this is {description}. Save the table as CSV or xlsx.")
    if data.startswith(b"PK\x03\x04"):
        grid = read_workbook(source, data, hints.sheet)
    else:
        grid = read_text(source, data, hints.text_encoding)
    return lay_out(grid, hints.header, hints.decimal, hints.names)
