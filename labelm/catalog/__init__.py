"""What a folder holds, for `labelm list`, `export` and `serve`.

Once a folder is indexed, none of this imports NumPy or HDF5, which take longer to load than the list does.
"""

from labelm.catalog.entry import (
    QUEUE_STOPPED,
    STOPPED,
    USUAL_SCORES,
    Entry,
    cell_text,
    cells,
    detail_text,
    is_a_session,
    last_active_s,
    open_dangers,
    progress_text,
)
from labelm.catalog.index import Index, entries_of
from labelm.catalog.query import is_condition, keys_of, select, sorted_by

__all__ = [
    "QUEUE_STOPPED",
    "STOPPED",
    "USUAL_SCORES",
    "Entry",
    "Index",
    "cell_text",
    "cells",
    "detail_text",
    "entries_of",
    "is_a_session",
    "is_condition",
    "keys_of",
    "last_active_s",
    "open_dangers",
    "progress_text",
    "select",
    "sorted_by",
]
