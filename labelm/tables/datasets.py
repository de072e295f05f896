"""The built-in data sets as tables, so that columns are chosen in them as in any file."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.folders import cache_folder
from labelm.tables.files import read_tables
from labelm.tables.named_arrays import table_of
from labelm.tables.table import Table, columns_of
from labelm.tasks import channel_equalization, mackey_glass, narma10
from labelm.wording import counted

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
BANKNOTE_URL = f"{_UCI}/00267/data_banknote_authentication.txt"
BANKNOTE_SHA256 = "d0539aaed2139ba7a587b3e34fb345ce503ff7d5d33dbf9912d8e195ce425cb9"
TIMEOUT_S = 20.0  # an offline PC should not wait long for its message
DEFAULT_SYMBOLS = 5000
DEFAULT_WINDOWS = 2000
_BANKNOTE_COLUMNS = ("variance", "skewness", "curtosis", "entropy", "class")
_BANKNOTE_ROWS = 1372


class _Bundled(NamedTuple):
    """A file that comes with scikit-learn, and its names. Its last column numbers the classes."""

    file: str
    title_lines: int
    features: list[str]
    target: str
    classes: list[str] | list[int]


_IRIS_FEATURES = ["sepal length (cm)", "sepal width (cm)", "petal length (cm)", "petal width (cm)"]
_WINE_FEATURES = [
    *("alcohol", "malic_acid", "ash", "alcalinity_of_ash", "magnesium", "total_phenols", "flavanoids"),
    *("nonflavanoid_phenols", "proanthocyanins", "color_intensity", "hue", "od280/od315_of_diluted_wines"),
    "proline",
]
_PIXELS = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]
_BUNDLED = {
    "iris": _Bundled("iris.csv", 1, _IRIS_FEATURES, "species", ["setosa", "versicolor", "virginica"]),
    "wine": _Bundled("wine_data.csv", 1, _WINE_FEATURES, "class", ["class_0", "class_1", "class_2"]),
    "digits": _Bundled("digits.csv.gz", 0, _PIXELS, "digit", list(range(10))),
}


def built_in(config: TaskConfig, rng: np.random.Generator) -> Table:
    """Returns the table of the data set that `task.dataset` names. A series is generated with `rng`."""
    if config.dataset == "nlc":
        task = channel_equalization(config.rows or DEFAULT_SYMBOLS, config.snr_db, rng)
        columns = dict(zip(task.feature_names, task.features.T, strict=True))
        return table_of(task.source, columns | {task.target_name: task.target})
    length = (config.rows or DEFAULT_WINDOWS) + config.overlap
    if config.dataset == "narma10":
        return table_of("NARMA10, generated", dict(zip("uy", narma10(length, rng), strict=True)))
    if config.dataset == "mackey-glass":
        return table_of("Mackey-Glass, generated", {"x": mackey_glass(length, rng)})
    return _banknote(config) if config.dataset == "banknote" else _bundled(str(config.dataset))


def _bundled(name: str) -> Table:
    """Reads scikit-learn's file. Importing scikit-learn for that would double the time of a plan."""
    bundled = _BUNDLED[name]
    package = find_spec("sklearn")
    assert package and package.origin
    path = Path(package.origin).parent / "datasets" / "data" / bundled.file
    *features, codes = np.loadtxt(path, delimiter=",", skiprows=bundled.title_lines, unpack=True)
    arrays = dict(zip(bundled.features, features, strict=True))
    arrays[bundled.target] = np.array(bundled.classes)[codes.astype(int)]
    table = table_of(f"{name.title()}, scikit-learn's copy", arrays)
    return replace(table, pixels=len(features) if name == "digits" else 0)


def _banknote(config: TaskConfig) -> Table:
    table = read_tables(config.file or download_banknote(), config)[0]
    width = len(_BANKNOTE_COLUMNS)
    if len(table.columns) != width:
        mend = "Correct task.file, or remove task.dataset to read it as a table of your own."
        raise table.refusal(
            f"{counted(len(table.columns), 'column')}, where the banknote file has {width}.", mend
        )
    if len(table) != _BANKNOTE_ROWS:
        note = f"This copy has {len(table)} rows, where the banknote data set has {_BANKNOTE_ROWS}."
        table = replace(table, notes=(*table.notes, note))
    if not table.has_header:
        contents = [column.content for column in table.columns]
        table = replace(table, columns=columns_of(_BANKNOTE_COLUMNS, contents, table.columns[0].decimal))
    return table if config.file else replace(table, source="Banknote, UCI's copy")


def download_banknote() -> Path:
    """Returns the banknote file in labelm's cache, to which it is downloaded the first time."""
    from pooch import HTTPDownloader, retrieve  # noqa: PLC0415 (too slow for `plan`)

    name = BANKNOTE_URL.rpartition("/")[2]
    downloader = HTTPDownloader(timeout=TIMEOUT_S)
    try:
        return Path(retrieve(BANKNOTE_URL, BANKNOTE_SHA256, name, cache_folder(), downloader=downloader))
    except (OSError, ValueError) as error:
        mend = f"Fetch it from {BANKNOTE_URL} on any computer, and name your copy in task.file."
        raise InputError(f"{name} could not be downloaded ({error}). {mend}") from None
