"""What to measure, and what it means. A procedure is a function of a `Bench`."""

from collections.abc import Callable
from typing import Any

from labelm.acquisition import Bench
from labelm.procedures import calibration, experiment, prediction

Procedure = Callable[[Bench], dict[str, Any] | None]
"""It may return facts for the summary."""

BUILT_IN: dict[str, Procedure] = {
    "experiment": experiment.experiment,
    "prediction": prediction.prediction,
    "calibration": calibration.calibration,
}
"""By the kind of their sessions."""
