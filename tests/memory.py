"""Slow pure functions that many tests call with equal arguments. Each worker makes such a result once."""

import copy
import pickle
from contextlib import ExitStack, contextmanager
from dataclasses import fields, is_dataclass
from functools import cache
from pkgutil import resolve_name
from unittest import mock

import numpy as np
import threadpoolctl
from benches import remembered_baseline
from pydantic import BaseModel

from labelm.session import read_contents

_FITS = (
    "labelm.acquisition.drift.fit_drift",
    "labelm.acquisition.guide.fit_drift",
    "labelm.acquisition.guide.fit_model",
    "labelm.experiment.design.model_check.fit_model",
    "labelm.procedures.calibration.procedure.fit_model",
    "labelm.procedures.calibration.edges._fit",
)
_TEXTS = ("yaml.dump", "yaml.load")


def _key(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if is_dataclass(value):
        return type(value), *(_key(getattr(value, each.name)) for each in fields(value))
    if isinstance(value, BaseModel | dict):
        return type(value), *map(_key, dict(value).items())
    if isinstance(value, list | tuple):
        return type(value), *map(_key, value)
    return type(value), value


def _remembering(function, handed_out=lambda result: result):
    results = {}

    def remembered(*arguments, **options):
        key = _key((arguments, options))
        if key not in results:
            results[key] = function(*arguments, **options)
        return handed_out(results[key])

    return remembered


def _remembering_files():
    """A resume or a report reads one state of a session several times."""
    latest = {}

    def read(path):
        image = path.read_bytes() if path.is_file() else None
        if image is None or image not in latest:
            latest.clear()
            contents = read_contents(path)
            if image is None or image != path.read_bytes():  # a run is writing it
                return contents
            latest[image] = pickle.dumps(contents)
        return pickle.loads(latest[image])

    return read


_first_controller = cache(threadpoolctl.ThreadpoolController)


class _RememberingController(threadpoolctl.ThreadpoolController):
    """Searches the process for its libraries only once."""

    def __init__(self):
        self.lib_controllers = _first_controller().lib_controllers


@contextmanager
def remembering():
    replacements = {name: _remembering(resolve_name(name)) for name in _FITS}
    replacements |= {name: _remembering(resolve_name(name), copy.deepcopy) for name in _TEXTS}
    replacements["labelm.machine.scoring.baseline"] = remembered_baseline
    replacements["labelm.session.session.read_contents"] = _remembering_files()
    replacements["threadpoolctl.ThreadpoolController"] = _RememberingController
    with ExitStack() as patches:
        for name, replacement in replacements.items():
            patches.enter_context(mock.patch(name, replacement))
        yield
