"""The folder as it is now. However many browsers ask, it is read no more often than for one."""

import logging
import os
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from labelm.catalog import Entry, Index
from labelm.errors import InputError
from labelm.procedures import procedure_class
from labelm.results import Findings
from labelm.safety.interrupts import shielded
from labelm.serve import jobs
from labelm.serve.glance import glance
from labelm.serve.workers import Workers
from labelm.session import Session

_FRESH_S = 0.4  # the page asks twice a second
_INDEXING_S = 0.3  # the longest that one look spends on files that are not yet indexed
_GLANCES_KEPT = 16


@dataclass(frozen=True)
class Look:
    """The folder at one moment: its entries and running sessions, or the problem that hides them."""

    entries: list[Entry] = field(default_factory=list)
    running: dict[str, Session] = field(default_factory=dict)
    unread: int = 0
    problem: str | None = None


class Board:
    """The latest look at the folder, which all requests share."""

    def __init__(self, folder: Path, workers: Workers) -> None:
        self.folder = folder.absolute()
        self._workers = workers
        self._index = Index(self.folder, confined=True)
        self._lock = threading.Lock()
        self._look = Look()
        self._fresh_until_s = 0.0
        self._glances: dict[str, tuple[object, dict[str, Any]]] = {}

    def look(self, *, is_urgent: bool = False) -> Look:
        """Returns the folder as it is. The last look serves while it is fresh, unless `is_urgent`."""
        with self._lock:
            if is_urgent or time.monotonic() > self._fresh_until_s:
                start_s = time.thread_time()
                try:
                    entries = self._index.entries(_INDEXING_S)
                    self._look = Look(entries, self._index.running, self._index.unread)
                except (InputError, OSError) as error:
                    missing = f"There is no folder {self.folder} yet. A run that starts there appears here."
                    exists = os.path.exists(self.folder)  # noqa: PTH110 (unlike Path.exists, it never raises)
                    self._look = Look(problem=str(error) if exists else missing)
                self._fresh_until_s = time.monotonic() + _rest_s(time.thread_time() - start_s)
            return self._look

    def close(self) -> None:
        """Wait for the file that is being read, and let no thread read another.

        Python hangs or crashes if it ends while one of its threads is inside HDF5.
        """
        with shielded():
            self._lock.acquire()

    def close_up(self, look: Look, entry: Entry) -> dict[str, Any]:
        """Returns what one session shows. The drift and the score so far are None until a worker has them."""
        path = Path(entry["session"])
        version = tuple(entry[key] for key in ("created", "settles", "state", "waiting_for_light"))
        with self._lock:
            seen_version, seen = self._glances.pop(entry["file"], (None, {}))
            if seen_version != version or "problem" in seen:
                seen = _guarded_glance(path, look.running.get(entry["file"]))
            self._glances = dict(list(self._glances.items())[-_GLANCES_KEPT:])
            self._glances[entry["file"]] = (version, seen)
        found = Findings(results=entry["results"], capacity=entry["capacity"])
        score: dict[str, Any] | None = {"found": found}
        has_its_score = entry["complete"] or entry["results"]
        if not has_its_score and procedure_class(entry["kind"]).scores_while_unfinished:
            score = self._workers.latest(jobs.score, path, version)
        return seen | {"drift": self._workers.latest(jobs.drift, path, version), "score": score}


def _rest_s(work_s: float) -> float:
    """So that even the longest run takes no more than half a core to follow."""
    return max(work_s, _FRESH_S)


def _guarded_glance(path: Path, session: Session | None) -> dict[str, Any]:
    """That a run has stopped must show, whatever else in its file cannot."""
    try:
        session = session or Session.read(path)
        with session.suspected():
            return glance(session)
    except Exception as error:
        logging.getLogger("labelm").debug("No glance at %s.", path, exc_info=True)
        return {"problem": f"Its readings cannot be shown: {error}"}
