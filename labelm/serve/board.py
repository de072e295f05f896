"""The folder as it is now. However many browsers ask, it is read no more often than for one."""

import os
import threading
import time
from pathlib import Path
from typing import NamedTuple

from labelm.catalog import Entry, Index
from labelm.errors import InputError
from labelm.safety.interrupts import shielded

_FRESH_S = 0.4  # the page asks twice a second
_INDEXING_S = 0.3  # the longest that one look spends on files that are not yet indexed


class Look(NamedTuple):
    """The folder at one moment: its entries and how many files are yet unread, or what hides them."""

    entries: list[Entry]
    unread: int = 0
    problem: str | None = None


class Board:
    """The latest look at the folder, which all requests share."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._index = Index(self.folder, confined=True)
        self._lock = threading.Lock()
        self._look = Look([])
        self._fresh_until_s = 0.0

    def look(self, *, is_urgent: bool = False) -> Look:
        """Returns the folder as it is. The last look serves while it is fresh, unless `is_urgent`."""
        with self._lock:
            if is_urgent or time.monotonic() > self._fresh_until_s:
                start_s = time.thread_time()
                try:
                    self._look = Look(self._index.entries(_INDEXING_S), self._index.unread)
                except (InputError, OSError) as error:
                    missing = f"There is no folder {self.folder} yet. A run that starts there appears here."
                    exists = os.path.exists(self.folder)  # noqa: PTH110 (unlike Path.exists, it never raises)
                    self._look = Look([], problem=str(error) if exists else missing)
                work_s = time.thread_time() - start_s  # even the longest run takes half a core at most
                self._fresh_until_s = time.monotonic() + max(work_s, _FRESH_S)
            return self._look

    def close(self) -> None:
        """Wait for the file that is being read, and let no thread read another.

        Python hangs or crashes if it ends while one of its threads is inside HDF5.
        """
        with shielded():
            self._lock.acquire()
