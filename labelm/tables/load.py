"""From the config's `task` block to a `Task`."""

from dataclasses import replace

import numpy as np

from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tasks import Task, channel_equalization


def load_task(config: TaskConfig, seed: int) -> Task:
    if config.dataset == "nlc":
        return channel_equalization(config.rows or 5000, config.snr_db, np.random.default_rng([seed, 1]))
    task = _bundled(config.dataset) if config.dataset in ("iris", "wine") else _clean_csv(config)
    if config.rows is None:
        return task
    if config.rows > len(task.target):
        raise InputError(f"{task.source}: task.rows is {config.rows}, but there are {len(task.target)} rows.")
    kept = np.sort(np.random.default_rng([seed, 2]).choice(len(task.target), config.rows, replace=False))
    return replace(task, features=task.features[kept], target=task.target[kept])


def _bundled(name: str) -> Task:
    from sklearn.datasets import load_iris, load_wine

    data = load_iris() if name == "iris" else load_wine()
    names, classes = tuple(data.feature_names), tuple(map(str, data.target_names))
    return Task(name, "classification", data.data, names, data.target.astype(float), "class", classes)


def _clean_csv(config: TaskConfig) -> Task:
    import pandas as pd

    if config.file is None:
        raise InputError("Name the table in task.file.")
    frame = pd.read_csv(config.file, header=None if config.dataset else 0)
    names = tuple(map(str, frame.columns))
    classes, target = np.unique(frame.iloc[:, -1].astype(str), return_inverse=True)
    features = frame.iloc[:, :-1].to_numpy(float)
    return Task(
        config.file.name, "classification", features, names[:-1], target * 1.0, names[-1], tuple(classes)
    )
