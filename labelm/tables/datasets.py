"""The built-in data sets as tables, so that columns are chosen in them as in any file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.folders import cache_folder
from labelm.tables.array_files import table_of
from labelm.tables.files import read_tables
from labelm.tables.table import Table, columns_of
from labelm.tasks import mackey_glass, narma10

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
BANKNOTE_URL = f"{_UCI}/00267/data_banknote_authentication.txt"
BANKNOTE_SHA256 = "d0539aaed2139ba7a587b3e34fb345ce503ff7d5d33dbf9912d8e195ce425cb9"
TIMEOUT_S = 20.0
DEFAULT_WINDOWS = 2000


def built_in(config: TaskConfig, rng: np.random.Generator) -> Table:
    length = (config.rows or DEFAULT_WINDOWS) + config.overlap
    if config.dataset == "narma10":
        return table_of("NARMA10, generated", dict(zip("uy", narma10(length, rng), strict=True)))
    if config.dataset == "mackey-glass":
        return table_of("Mackey-Glass, generated", {"x": mackey_glass(length, rng)})
    return _banknote(config) if config.dataset == "banknote" else _bundled(str(config.dataset))


def _bundled(name: str) -> Table:
    from sklearn.datasets import load_digits, load_iris, load_wine

    data = {"iris": load_iris, "wine": load_wine, "digits": load_digits}[name]()
    arrays = dict(zip(data.feature_names, data.data.T, strict=True))
    arrays[{"iris": "species", "wine": "class", "digits": "digit"}[name]] = data.target_names[data.target]
    table = table_of(f"{name.title()}, scikit-learn's copy", arrays)
    return replace(table, pixels=len(data.feature_names) if name == "digits" else 0)


def _banknote(config: TaskConfig) -> Table:
    table = read_tables(config.file or download_banknote(), config)[0]
    if len(table.columns) != 5:
        mend = "Correct task.file, or remove task.dataset to read it as a table of your own."
        raise table.refusal(f"{len(table.columns)} columns, where the banknote file has 5.", mend)
    if len(table) != 1372:
        note = f"This copy has {len(table)} rows, where the banknote data set has 1372."
        table = replace(table, notes=(*table.notes, note))
    if not table.has_header:
        names, mark = ("variance", "skewness", "curtosis", "entropy", "class"), table.columns[0].decimal
        table = replace(table, columns=columns_of(names, [c.content for c in table.columns], mark))
    return table if config.file else replace(table, source="Banknote, UCI's copy")


def download_banknote() -> Path:
    from pooch import HTTPDownloader, retrieve

    name, get = BANKNOTE_URL.rpartition("/")[2], HTTPDownloader(timeout=TIMEOUT_S)
    try:
        return Path(retrieve(BANKNOTE_URL, BANKNOTE_SHA256, name, cache_folder(), downloader=get))
    except (OSError, ValueError) as error:
        mend = f"Fetch it from {BANKNOTE_URL} on any computer, and name your copy in task.file."
        raise InputError(f"{name} could not be downloaded ({error}). {mend}") from None
