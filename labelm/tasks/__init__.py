"""Tasks as arrays. Reading them from files is `labelm.tables`' job."""

from labelm.tasks.generated import SYMBOLS, channel_equalization, mackey_glass, narma10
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
