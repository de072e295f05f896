"""Progress for Python's users: warnings go to the log, and a notebook gets a line that updates itself."""

import logging
import sys
from typing import Any

from labelm.acquisition import Observer, Progress

logger = logging.getLogger("labelm")


class NotebookView(Observer):
    """An observer that logs a run's warnings, and shows its progress if it runs in a notebook."""

    def __init__(self, *, shows_progress: bool = True) -> None:
        """Made in the caller's thread, so that the line appears under the cell that asked."""
        self._progress: Progress | None = None
        self._line: Any = None
        ipython = sys.modules.get("IPython")
        if shows_progress and ipython and hasattr(ipython.get_ipython(), "kernel"):
            self._line = ipython.display.display({"text/plain": ""}, raw=True, display_id=True)

    def begin(self, progress: Progress) -> None:
        self._progress = progress

    def tick(self) -> None:
        if self._line and self._progress:
            self._line.update({"text/plain": self._progress.text}, raw=True)

    def warn(self, text: str) -> None:
        logger.warning(text)

    def end(self) -> None:
        self.tick()
        self._progress = None
