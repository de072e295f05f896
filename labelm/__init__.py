"""Run a photonic extreme learning machine on an optics bench. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from labelm.errors import InputError, LabelmError

__all__ = [
    "Bench",
    "CombTransformer",
    "InputError",
    "LabelmError",
    "Results",
    "analyse",
    "bench",
    "load",
    "parts",
    "plan",
    "replay",
    "resume",
    "run",
]

if TYPE_CHECKING:
    from labelm import parts
    from labelm.acquisition import Bench
    from labelm.api import Results, analyse, bench, load, plan, replay, resume, run
    from labelm.studies.estimator import CombTransformer
else:
    # Imported on first use, since `labelm --help` comes through here too.
    _HOMES = dict.fromkeys(__all__, "api") | {"Bench": "acquisition", "CombTransformer": "studies.estimator"}

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'labelm' has no attribute {name!r}")
        if name == "parts":
            return import_module("labelm.parts")
        return getattr(import_module(f"labelm.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
