"""Session files: one HDF5 file that holds everything, and is whole whenever the process dies."""

from labelm.session.data import read_task, task_contents
from labelm.session.file import SessionFile, free_path, newest, take_over_spare
from labelm.session.hdf5 import FORMAT_VERSION, Contents, header, read_contents, refusing_damage
from labelm.session.log import Event, Log, Status, Step, empty_log
from labelm.session.records import flatten
from labelm.session.session import Session

__all__ = [
    "FORMAT_VERSION",
    "Contents",
    "Event",
    "Log",
    "Session",
    "SessionFile",
    "Status",
    "Step",
    "empty_log",
    "flatten",
    "free_path",
    "header",
    "newest",
    "read_contents",
    "read_task",
    "refusing_damage",
    "take_over_spare",
    "task_contents",
]
