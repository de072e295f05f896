"""Studies on the model alone: scans, the paper's simulation study, tuning, and a scikit-learn transformer.

Import each from its own module, so that reading a scan does not load joblib or scikit-learn.
"""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Told how many points or candidates are done, and of how many."""
