"""What to measure, and what it means. A procedure is a function of a `Bench` that returns facts."""

from collections.abc import Callable
from typing import Any

from labelm.acquisition import Bench
from labelm.procedures import calibration, experiment

Procedure = Callable[[Bench], dict[str, Any]]

BUILT_IN: dict[str, Procedure] = {
    "experiment": experiment.experiment,
    "prediction": experiment.prediction,
    "calibration": calibration.calibration,
}
"""By the kind of their sessions."""
