"""Tables in, arrays out: the built-in data sets, users' own files, and new rows for a trained task.

A file goes from bytes to rows of text (`grid`, `delimited`, `workbook`), then to named columns
(`layout`, `table`), then to a `Task` (`load`, `features`, `target`) or to `NewRows` (`new_rows`).
"""

from labelm.tables.files import HINT_KEYS
from labelm.tables.load import load_task
from labelm.tables.new_rows import NewRows, read_rows

__all__ = ["HINT_KEYS", "NewRows", "load_task", "read_rows"]
