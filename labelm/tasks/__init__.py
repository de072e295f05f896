"""Tasks as arrays. Reading them from files is `labelm.tables`' job."""

from labelm.tasks.nlc import SYMBOLS, channel_equalization
from labelm.tasks.series import mackey_glass, narma10
from labelm.tasks.task import METRICS, SMALLEST_SPREAD, Kind, Task, is_known

__all__ = [
    "METRICS",
    "SMALLEST_SPREAD",
    "SYMBOLS",
    "Kind",
    "Task",
    "channel_equalization",
    "is_known",
    "mackey_glass",
    "narma10",
]
