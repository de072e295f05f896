"""What to measure, and what it means. A procedure is a function of a `Bench` that returns facts."""

from collections.abc import Callable
from typing import Any

from labelm.acquisition import Bench
from labelm.procedures.calibration import calibration
from labelm.procedures.experiment import experiment, prediction

Procedure = Callable[[Bench], dict[str, Any]]

BUILT_IN: dict[str, Procedure] = {each.__name__: each for each in (experiment, prediction, calibration)}
"""By the kind of their sessions."""
