"""Tables in, arrays out: the built-in data sets, users' own files, and new rows for a trained task.

A file becomes a `Table` as text (`delimited`, `workbook`, then `layout`) or as arrays (`array_files`,
then `named_arrays`).
Arrays from Python become one in `given_arrays`, which is imported apart since it needs pandas.
`features`, `target`, `groups` and `clock` choose its columns, and `rows` reads them into a `Task`,
for `load` or for `new_rows`.
"""

from labelm.tables.load import load_task
from labelm.tables.new_rows import HINT_KEYS, read_rows
from labelm.tables.spectrum import read_spectrum

__all__ = ["HINT_KEYS", "load_task", "read_rows", "read_spectrum"]
