"""Measuring a few training rows again: to test whether the machine has changed, and to correct the others."""

from dataclasses import replace

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.experiment.design import last_check
from labelm.experiment.hidden_layer.nodes import NodeReader
from labelm.experiment.hidden_layer.training import moved
from labelm.learning import fit_ridge, robustness_penalty
from labelm.learning.selection import quadratic_terms, spanning_rows, spread_rows
from labelm.machine.paper_encoding import PROBE_CHECKS
from labelm.optics.noise import SIGMAS
from labelm.session.layout import TrainingRows

_SPOT_CHECK_ROWS = 3  # a dim, a middling and a bright one
_ROWS_TO_CORRECT = 40  # one for each of the 31 nodes, and some over for the choice of λ


def spot_check_rows(rows: TrainingRows) -> Ints:
    """Returns a dim, a middling and a bright training row."""
    return spread_rows(rows.hidden.sum(axis=1), _SPOT_CHECK_ROWS)


def spot_check(reader: NodeReader, rows: TrainingRows, name: str, which: Ints) -> float:
    """Returns how far these training rows now read from what they did, beyond what drift explains."""
    inputs = rows.inputs[which]
    now = reader.carried(reader.measure(name, inputs, which), inputs, rows.drift)
    return float(np.linalg.norm(now - rows.hidden[which]) / np.linalg.norm(rows.hidden[which]))


def spot_check_tolerance(reader: NodeReader, rows: TrainingRows, which: Ints) -> float:
    """Returns the largest `spot_check` that is no sign of a change.

    It allows for the noise of then and of now, and for the errors that all weights are trained to bear.
    """
    hidden = rows.hidden[which]
    now = reader.station.latest_noise().sigma(hidden) ** 2
    then = now if rows.variance is None else rows.variance
    variance = (now + then).sum() + np.trace(robustness_penalty(hidden))
    tolerance = float(SIGMAS * np.sqrt(variance) / np.linalg.norm(hidden))
    # Rows that the model gave were never more exact than its check asked.
    check = last_check(reader.station.session)
    return max(tolerance, check.tolerance) if check and check.accepted else tolerance


def rows_to_measure_again(reader: NodeReader, rows: TrainingRows) -> Ints:
    """Returns the training rows that tell the most about a change of all."""
    return spanning_rows(_terms(reader, rows), min(_ROWS_TO_CORRECT, len(rows.inputs)))


def measured_again(reader: NodeReader, rows: TrainingRows, name: str, which: Ints) -> TrainingRows | None:
    """Returns all the training rows, corrected by what some now read. None if a replay lacks those."""
    inputs = rows.inputs[which]
    read = reader.measure(name, inputs, which)
    if not np.isfinite(read.power).all():
        return None
    terms = _terms(reader, rows)
    rows = moved(reader, rows, read.last_drift)
    change = reader.carried(read, inputs, rows.drift) - rows.hidden[which]
    return replace(rows, hidden=rows.hidden + fit_ridge(terms[which], change, None).outputs(terms))


def _terms(reader: NodeReader, rows: TrainingRows) -> Floats:
    """Returns what a change of the nodes is linear in: exactly if there are few features, or else roughly."""
    lines = reader.encoder.feature_lines
    features = rows.inputs.shape[1]
    if lines is None or (features + 1) * (features + 2) // 2 > _ROWS_TO_CORRECT - PROBE_CHECKS:
        return rows.hidden
    return quadratic_terms(np.sqrt(lines.transmission(rows.inputs.real)))
