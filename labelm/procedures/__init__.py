"""What to measure, and what it means. Each kind of session has a `Procedure`, which knows all about it."""

from labelm.procedures.base import Procedure, Start
from labelm.procedures.built_in import ByHand, Calibration, Experiment, Prediction
from labelm.procedures.capacity import Capacity
from labelm.procedures.own import OwnProcedure
from labelm.procedures.recorded import RecordedLayer

_BY_KIND: dict[str | None, type[Procedure]] = {
    each.kind: each
    for each in (Experiment, Capacity, Prediction, Calibration, OwnProcedure, ByHand, RecordedLayer)
}


def procedure_class(kind: str | None) -> type[Procedure]:
    """Returns the class behind a file of this kind. For an unknown kind, there is nothing to run."""
    return _BY_KIND.get(kind, ByHand)


__all__ = [
    "ByHand",
    "Calibration",
    "Capacity",
    "Experiment",
    "OwnProcedure",
    "Prediction",
    "Procedure",
    "RecordedLayer",
    "Start",
    "procedure_class",
]
