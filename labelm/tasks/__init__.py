"""Tasks as arrays. Reading them from files is `labelm.tables`' job."""

from labelm.tasks.nlc import SYMBOLS, channel_equalization
from labelm.tasks.task import METRICS, Kind, Task

__all__ = ["METRICS", "SYMBOLS", "Kind", "Task", "channel_equalization"]
