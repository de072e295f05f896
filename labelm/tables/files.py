"""From a path to its table, through the reader that suits the file's content."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables import array_files
from labelm.tables.delimited import decode, read_text
from labelm.tables.grid import check_size, read_bytes, refusing_damage, unpacked_names
from labelm.tables.layout import lay_out
from labelm.tables.table import Column, Table
from labelm.tables.workbook import read_workbook

_OTHER_FORMATS = {
    (b"\xd0\xcf\x11\xe0",): "an old or password-protected Excel file",
    (b"\x1f\x8b", b"BZh9"): "a compressed archive",
    (b"\x89HDF", b"MATLAB 7.3"): "an HDF5 file, as MATLAB's are with -v7.3 but not with -v7",
    (b"%PDF", b"PAR1", b"\x80\x04", b"\x80\x05"): "a PDF, a Parquet file or a pickle",
    (b"{", b"[{", b"<!", b"<html", b"<?xml"): "JSON, RTF, XML or a web page",
}
_TAR_SIGNATURE_AT = 257  # bytes from the start


def read_tables(path: Path, config: TaskConfig, names: Sequence[str] = ()) -> list[Table]:
    """Returns one table, or the two sides of a fixed split. `names` are those that its header should hold."""
    return [as_configured(table, config) for table in parse(path, read_bytes(path), config, names)]


def as_configured(table: Table, config: TaskConfig) -> Table:
    """Returns the table with the gaps that `task.missing` marks, and the nodes that `task.hidden` lists."""
    columns = tuple(_with_gaps(column, config.missing) for column in table.columns)
    nodes = tuple(_with_gaps(column, config.missing) for column in table.nodes)
    table = replace(table, columns=columns, nodes=nodes)
    if nodes or not config.hidden:
        return table
    numbers: list[int] = []
    for item in config.node_columns:
        ends = [table.find(end, "task.hidden").number for end in range_ends(item)]
        numbers += range(min(ends), max(ends) + 1)
    nodes = tuple(table.find_all(numbers, "task.hidden"))
    columns = tuple(column for column in columns if column not in nodes)
    if not columns:
        raise table.refusal("task.hidden takes every column, so none is left as the target.")
    return replace(table, columns=columns, nodes=nodes, inputs=table.inputs and table.inputs - len(nodes))


def range_ends(item: str | int) -> list[str | int]:
    """Returns the first and the last column of a range such as 2..99 or pd1..pd8, or else the one column."""
    ends = [end.strip() for end in str(item).split("..", 1)]
    return [int(end) if end.isdecimal() else end for end in ends] if len(ends) > 1 else [item]


def parse(path: Path, data: bytes, config: TaskConfig, names: Sequence[str]) -> list[Table]:
    """Returns the tables in `data`, which is this file's content."""
    source = str(path)
    if data.startswith(b"ustar", _TAR_SIGNATURE_AT):
        raise InputError(f"{source}: this is a tar archive. Unpack it, and name the table.")
    for signatures, description in _OTHER_FORMATS.items():
        if data.startswith(signatures):
            raise InputError(f"{source}: this is {description}. Save the table as CSV or xlsx.")
    if data.startswith((array_files.IDX_IMAGES, array_files.IDX_LABELS)):
        return [array_files.read_idx(path, data)]
    if data.startswith((b"\x93NUMPY", b"MATLAB 5")):
        return array_files.read_arrays(source, data, config, names)
    if data.startswith(b"PK\x03\x04"):
        with refusing_damage(source, "xlsx workbook or npz file"):
            if all(name.endswith(".npy") for name in unpacked_names(source, data)):
                return array_files.read_arrays(source, data, config, names)
            grid = read_workbook(source, data, config.sheet)
        return [lay_out(grid, config, names)]
    text, notes = decode(source, data, config.text_encoding)
    arff_data = array_files.ARFF_DATA.search(text)
    if arff_data:
        check_size(source, text.rstrip("%\n").count("\n", arff_data.end()), 1)
        table = array_files.read_arff(source, text)
    elif array_files.LIBSVM.match(text):
        check_size(source, text.rstrip().count("\n") + 1, 1)
        table = array_files.read_libsvm(source, text, names)
    else:
        table = read_text(source, text, config, names)
    return [replace(table, notes=notes + table.notes)]


def _with_gaps(column: Column, missing: Sequence[float] | None) -> Column:
    """Returns the column with a gap wherever it holds one of the codes in `missing`."""
    if not missing:
        return column
    is_gap = np.isin(column.values, missing)
    if not is_gap.any():
        return column
    if not isinstance(column.content, list):
        return replace(column, content=np.where(is_gap, np.nan, column.values))
    return replace(column, content=np.where(is_gap, "", np.array(column.cells, object)).tolist())
