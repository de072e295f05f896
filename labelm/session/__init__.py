"""What is stored: one HDF5 file that holds everything, and is whole whenever the process dies."""

from labelm.session import layout
from labelm.session.copies import newest, restore_newest
from labelm.session.entries import Detector, Reading, Status, Step, Taken
from labelm.session.file import SessionFile, free_path
from labelm.session.hdf5 import altered_keys, header, read_contents
from labelm.session.layout import Slot
from labelm.session.log import Log
from labelm.session.log_tables import empty_log
from labelm.session.records import Contents
from labelm.session.session import Session, Values, hidden_layer_room, task_values

__all__ = [
    "Contents",
    "Detector",
    "Log",
    "Reading",
    "Session",
    "SessionFile",
    "Slot",
    "Status",
    "Step",
    "Taken",
    "Values",
    "altered_keys",
    "empty_log",
    "free_path",
    "header",
    "hidden_layer_room",
    "layout",
    "newest",
    "read_contents",
    "restore_newest",
    "task_values",
]
