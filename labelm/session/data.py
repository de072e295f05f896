"""A task's rows, and the room for their hidden layer, as a session keeps them."""

from contextlib import suppress

import numpy as np

from labelm.arrays import Ints
from labelm.session.hdf5 import Contents
from labelm.session.records import flatten
from labelm.session.session import Session
from labelm.tasks import Task


def task_contents(task: Task, nodes: Ints) -> Contents:
    contents = flatten("data", task) | {
        "data/features@unit": "as in the table",
        "hidden/line": nodes,
        "hidden/power": np.full((len(task.features), len(nodes)), np.nan),
        "hidden/power@unit": "fraction of the open-filter reading",
    }
    if task.classes:
        contents["data/class_index"] = task.target
        with suppress(ValueError, IndexError):  # labels that are numbers are stored as the table has them
            if np.isfinite(task.target).all():
                contents["data/target"] = np.array(task.classes, dtype=float)[task.target.astype(np.int64)]
    return contents


def read_task(session: Session) -> Task:
    task = session.get("data", Task)
    return Task(**vars(task) | {"target": session["data/class_index"]}) if task.classes else task
