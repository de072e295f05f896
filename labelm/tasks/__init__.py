"""Tasks as arrays. Reading them from files is `labelm.tables`' job."""

from labelm.tasks.nlc import SYMBOLS, channel_equalization
from labelm.tasks.samples import Feature, Samples, categories_by_column
from labelm.tasks.series import mackey_glass, narma10
from labelm.tasks.task import METRICS, SMALLEST_SPREAD, Kind, Task, is_known
from labelm.tasks.windows import Windows

__all__ = [
    "METRICS",
    "SMALLEST_SPREAD",
    "SYMBOLS",
    "Feature",
    "Kind",
    "Samples",
    "Task",
    "Windows",
    "categories_by_column",
    "channel_equalization",
    "is_known",
    "mackey_glass",
    "narma10",
]
