"""What a folder holds, for `labelm list`, `export` and `serve`.

Once a folder is indexed, none of this imports NumPy or HDF5, which take longer to load than the list does.
"""

from labelm.catalog.entry import Entry
from labelm.catalog.index import Index, entries_of
from labelm.catalog.query import select

__all__ = ["Entry", "Index", "entries_of", "select"]
