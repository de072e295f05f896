"""The paper's data sets as tables, so that columns are chosen in them as in any file."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from labelm.errors import InputError
from labelm.tables.cells import from_number
from labelm.tables.download import Download
from labelm.tables.files import Hints, parse_table, read_table
from labelm.tables.table import Column, Table
from labelm.tasks import Task

BANKNOTE = Download(
    url="https://archive.ics.uci.edu/ml/machine-learning-databases/00267/data_banknote_authentication.txt",
    sha256="d0539aaed2139ba7a587b3e34fb345ce503ff7d5d33dbf9912d8e195ce425cb9",
)
_BANKNOTE_NAMES = ("variance", "skewness", "curtosis", "entropy", "class")
_BANKNOTE_ROWS = 1372


def bundled(name: Literal["iris", "wine"]) -> Table:
    from sklearn.datasets import load_iris, load_wine

    data = load_iris() if name == "iris" else load_wine()
    return as_table(
        Task(
            source=f"{name.title()}, scikit-learn's copy",
            kind="classification",
            features=data.data,
            feature_names=tuple(data.feature_names),
            target=data.target,
            target_name="species" if name == "iris" else "class",
            classes=tuple(map(str, data.target_names)),
        )
    )


def banknote(file: Path | None, hints: Hints) -> Table:
    table = (
        read_table(file, hints) if file else parse_table("Banknote, UCI's copy", BANKNOTE.fetch(), Hints())
    )
    if len(table.columns) != len(_BANKNOTE_NAMES):
        raise InputError(
            f"{table.source}: {len(table.columns)} columns, where the banknote file has 5. "
            "Correct task.file, or remove task.dataset to read it as a table of your own."
        )
    if len(table.lines) != _BANKNOTE_ROWS:
        note = f"This copy has {len(table.lines)} rows, where the banknote data set has {_BANKNOTE_ROWS}."
        table = replace(table, notes=(*table.notes, note))
    if table.has_header:
        return table
    named = (Column(c.number, _BANKNOTE_NAMES[c.number - 1], False, c.cells) for c in table.columns)
    return replace(table, columns=tuple(named), has_header=True)


def as_table(task: Task) -> Table:
    cells = [[from_number(value) for value in column] for column in task.features.T]
    cells.append([task.classes[int(value)] if task.classes else from_number(value) for value in task.target])
    names = (*task.feature_names, task.target_name)
    columns = tuple(Column(i + 1, name, False, cells[i]) for i, name in enumerate(names))
    return Table(task.source, columns, range(1, len(task.target) + 1))
