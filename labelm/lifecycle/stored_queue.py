"""A queue on the disk, beside its sessions, so that what waits outlives the process.

The file is JSON lines: the runs in brief, their recipes, and then a mark as each starts and ends. It only
grows, so a kill leaves it whole, and a reader that holds it open on Windows is in nobody's way.
While its folder cannot be written, the marks go into a copy in the rescue folder, which readers heed too.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from labelm import limits
from labelm.config import Config
from labelm.config.bench import Origin
from labelm.errors import InputError, LabelmError
from labelm.folders import disk_of, refuse_another_disk, replace_file, rescue_folder
from labelm.session import newest

SUFFIX = ".queue"


@dataclass(frozen=True)
class Run:
    """What a list shows of one run of the queue."""

    name: str
    settles: Annotated[int, Field(ge=0, lt=2**63)]
    bench_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    simulated: bool


class Heading(BaseModel):
    """The first line of a queue's file."""

    labelm_queue: Literal[1]
    dry_run: bool
    runs: list[Run]


@dataclass(frozen=True)
class Recipe:
    """What it takes to plan one run again."""

    config: Config
    """Whole, with its bench, so that later edits of the user's files change no point of a sweep."""
    rows: str | None
    """A fingerprint of the task."""
    bench_file: str | None = None
    """Where the bench was read. A lower RF limit there is the one edit that a waiting run follows."""

    @property
    def as_queued(self) -> Config:
        """The config, with a bench that knows where it was read."""
        bench = self.config.bench.with_origin(Origin.stored(self.bench_file))
        return self.config.model_copy(update={"bench": bench})


class Mark(BaseModel):
    """The line that says that a run has started, or is over."""

    run: int
    session: Annotated[str, Field(pattern=r"^[^/\\:\x00-\x1f]+\.h5$")]
    """A bare name, written before the file is made."""
    is_over: bool = False


class Stop(BaseModel):
    """The line that says why the queue stopped. An empty reason says that it goes on."""

    stop_reason: str


_RECIPES = TypeAdapter(list[Recipe])


@dataclass
class StoredQueue:
    """A queue's file, with how far each of its runs has come."""

    path: Path
    heading: Heading
    recipes_json: bytes
    marks: dict[int, Mark] = field(default_factory=dict)
    """The latest of each run."""
    stop_reason: str = ""
    _is_in_step: bool = True

    def __post_init__(self) -> None:
        self.disk = disk_of(self.path.parent)
        self._rescued = rescue_folder().absolute() / self.path.name

    @classmethod
    def new(cls, path: Path, runs: list[Run], recipes: list[Recipe], *, dry_run: bool) -> "StoredQueue":
        """Returns a queue in which no run has started. It is not on the disk yet."""
        return cls(path, Heading(labelm_queue=1, dry_run=dry_run, runs=runs), _RECIPES.dump_json(recipes))

    @classmethod
    def read(cls, path: Path) -> "StoredQueue":
        """Returns the queue in this file. Nothing that the file names is imported, opened or contacted."""
        if not os.path.isfile(path):  # noqa: PTH113 (never raises)
            raise InputError(f"{path}: no such file. A queue's file is removed when all its runs are done.")
        try:
            if path.stat().st_size > limits.QUEUE_BYTES:
                raise InputError(f"{path}: is over the limit of {limits.QUEUE_BYTES:,} bytes for a queue.")
            heading, recipes, *marks = path.read_bytes().splitlines()
            queue = cls(path, Heading.model_validate_json(heading), recipes)
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
        except ValueError as error:
            raise _damaged(path) from error
        for line in marks:
            with suppress(ValidationError):
                queue.stop_reason = Stop.model_validate_json(line).stop_reason
            with suppress(ValidationError):  # cut short by a power cut
                mark = Mark.model_validate_json(line)
                if 0 <= mark.run < len(queue.heading.runs):
                    queue.marks[mark.run] = mark
        if not queue._is_rescued:
            queue._add_rescued_marks()
        return queue

    @property
    def recipes(self) -> list[Recipe]:
        """Each run's recipe. They are parsed only when asked for, since a list needs none."""
        with suppress(ValueError, RecursionError):
            recipes = _RECIPES.validate_python(json.loads(self.recipes_json))
            if len(recipes) == len(self.heading.runs):
                return recipes
        raise _damaged(self.path)

    @property
    def waiting(self) -> list[int]:
        """The numbers of the runs that have not started. One whose unfinished session is gone waits again."""
        started = {run for run, mark in self.marks.items() if mark.is_over or self.is_there(mark)}
        return [run for run in range(len(self.heading.runs)) if run not in started]

    @property
    def latest(self) -> Mark | None:
        """The mark of the last run whose session is still in the folder."""
        for run in sorted(self.marks, reverse=True):
            if self.is_there(self.marks[run]):
                return self.marks[run]
        return None

    def session_of(self, mark: Mark) -> Path:
        """Returns the path of a mark's session: beside the queue, unless it is only in the rescue folder."""
        beside = self.path.with_name(mark.session)
        rescued = self._rescued.with_name(mark.session)
        return rescued if os.path.exists(rescued) and not os.path.exists(beside) else beside  # noqa: PTH110

    def write(self, path: Path | None = None) -> None:
        """Writes the whole file in one step, so that a kill leaves the old one or the new one."""
        heading = self.heading.model_dump_json().encode()
        marks = (mark.model_dump_json().encode() for mark in self.marks.values())
        replace_file(path or self.path, b"\n".join([heading, self.recipes_json, *marks]))

    def mark(self, run: int, session: Path, warn: Callable[[str], None], *, is_over: bool = False) -> None:
        """Records that a run has started, or is over. A failure to write that stops no run."""
        mark = self.marks[run] = Mark.model_construct(run=run, session=session.name, is_over=is_over)
        try:
            refuse_another_disk(self.path.parent, self.disk)
            if not self._added(mark):
                self.write()
        except OSError as error:
            if self._is_in_step:
                warn(
                    f"{self.path} cannot be written ({error.strerror}). The queue goes on in {self._rescued}."
                )
            self._is_in_step = False
            with suppress(OSError):
                self._rescued.parent.mkdir(parents=True, exist_ok=True)
                self.write(self._rescued)
            return
        if not self._is_in_step and not self._is_rescued:
            with suppress(OSError):
                self._rescued.unlink()
        self._is_in_step = True
        self.remove_if_over()

    @contextmanager
    def keeping_why_it_stops(self) -> Iterator[None]:
        """Records the error that ends the block. An instrument that does not connect leaves no session."""
        if self.stop_reason:
            with suppress(OSError):
                self._added(Stop(stop_reason=""))
        try:
            yield
        except (LabelmError, OSError) as error:
            with suppress(OSError):
                self._added(Stop(stop_reason=str(error).encode(errors="backslashreplace").decode()))
            raise

    def remove_if_over(self) -> None:
        """Removes the file once every run is over.

        A rescued copy stays until then, since it tells the queue's own file what has been measured.
        """
        over = [mark for mark in self.marks.values() if mark.is_over]
        if len(over) == len(self.heading.runs) and not self._is_rescued:
            with suppress(OSError):
                self.path.unlink()
                if not self._is_in_step:
                    self._rescued.unlink()

    def is_there(self, mark: Mark) -> bool:
        """Returns whether this mark's session is on the disk."""
        with suppress(OSError):
            return newest(self.session_of(mark)).exists()
        return False

    @property
    def _is_rescued(self) -> bool:
        return self.path.resolve() == self._rescued.resolve()

    def _added(self, line: Mark | Stop) -> bool:
        """Adds a line to the queue's own file. Returns False if that is gone, or lacks earlier lines."""
        is_whole = self._is_in_step and self.path.is_file() and not self.path.is_symlink()
        if is_whole:
            with self.path.open("ab") as file:
                file.write(b"\n" + line.model_dump_json().encode())
                file.flush()
                os.fsync(file.fileno())
        return is_whole

    def _add_rescued_marks(self) -> None:
        with suppress(InputError):
            copy = StoredQueue.read(self._rescued)
            if (copy.heading, copy.recipes_json) == (self.heading, self.recipes_json):
                over = {run: mark for run, mark in self.marks.items() if mark.is_over}
                self.marks = self.marks | copy.marks | over
                self._is_in_step = False


def queue_of(path: Path) -> StoredQueue | None:
    """Returns the queue that a session belongs to, or the one that is in this file."""
    if path.suffix == SUFFIX:
        return StoredQueue.read(path)
    for queue in queues_in(path.parent):
        if any(mark.session == path.name for mark in queue.marks.values()):
            return queue
    return None


def queues_in(folder: Path) -> Iterator[StoredQueue]:
    """Yields the readable queues in this folder. It only reads, and opens no session."""
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        with suppress(InputError):
            yield StoredQueue.read(path)


def _damaged(path: Path) -> InputError:
    return InputError(f"{path}: damaged, or no queue of this labelm's. Start its runs with `labelm run`.")
