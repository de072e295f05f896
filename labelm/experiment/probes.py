"""Probe training: fit each node's quadratic form on a few measured rows, and compute the others."""

from dataclasses import dataclass

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.config import Config
from labelm.experiment.design import PROBE_CHECKS
from labelm.learning.selection import quadratic_terms
from labelm.optics import Encoding

TOLERANCE = 0.01
"""Training on computed rows allows for errors of 0.3 %. Scores begin to fall at about this much."""


@dataclass(frozen=True)
class ProbeVerdict:
    error: float
    """On the check rows, as a relative norm."""
    accepted: bool


def probe_terms(config: Config, encoding: Encoding, scaled: Floats) -> Floats:
    model = config.bench.model
    slope = 1 + (model.input_filter.attenuation_error if model.calibrated else 0.0)
    return quadratic_terms(encoding.transmission(scaled) ** (slope / 2))


def judge_probes(terms: Floats, hidden: Floats, probes: Ints) -> ProbeVerdict:
    fitted, checks = probes[:-PROBE_CHECKS], probes[-PROBE_CHECKS:]
    miss = terms[checks] @ np.linalg.lstsq(terms[fitted], hidden[fitted])[0] - hidden[checks]
    error = float(np.linalg.norm(miss) / np.linalg.norm(hidden[checks]))
    return ProbeVerdict(error, error <= TOLERANCE)


def with_computed_rows(terms: Floats, hidden: Floats, probes: Ints, rows: Ints) -> Floats:
    """A copy of `hidden` for training on, in which `rows` are computed."""
    filled = hidden.copy()
    filled[rows] = terms[rows] @ np.linalg.lstsq(terms[probes], hidden[probes])[0]
    return filled
