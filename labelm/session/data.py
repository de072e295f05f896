"""A task's rows, and the room for their hidden layer, as a session keeps them."""

from contextlib import suppress

import numpy as np

from labelm.arrays import Ints
from labelm.session.hdf5 import Contents, refusing_damage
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
    with refusing_damage(session.path):
        if not all(isinstance(name, str) for name in (*task.feature_names, *task.classes, task.target_name)):
            raise TypeError("names that are not text")
        if task.features.shape != (len(task.target), len(task.feature_names)):
            raise ValueError("features, names and targets that differ in number")
    return Task(**vars(task) | {"target": session["data/class_index"]}) if task.classes else task
