"""Probes: each node is a quadratic form in the features' amplitudes, so a few rows give all the others."""

from collections.abc import Callable
from functools import partial

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.selection import quadratic_terms
from labelm.machine.paper_encoding import PROBE_CHECKS
from labelm.parts.layer import HiddenLayer
from labelm.session import layout

TOLERANCE = 0.01
"""Training on computed rows allows for errors of 0.3 %. Scores begin to fall at about this much."""
_EXTRA_ROUNDS = 2
_WORTH_MORE_ROWS = 0.1
_OUTLIER = 5


def fill_in_from_probes(
    layer: HiddenLayer, probes: Ints, training: Ints, measure: Callable[[Ints], None]
) -> None:
    """Measures the probes, and computes the other training rows if the fit is good. If not, it takes more."""
    bench = layer.reader.bench
    lines = layer.reader.encoder.feature_lines
    assert lines is not None
    error = bench.model.parameters.input_filter.attenuation_error
    terms = quadratic_terms(lines.transmission(layer.inputs.real) ** ((1 + error) / 2))
    fresh = probes
    for extra_rounds in range(_EXTRA_ROUNDS + 1):
        measure(fresh)
        if not layer.is_known[probes].all():
            return
        drift = layer.rows[probes].last_drift
        hidden = layer.at(drift, probes)
        others = training[~np.isin(training, probes)]
        fresh = others[: len(probes) // 4 + PROBE_CHECKS]
        may_take_more = extra_rounds < _EXTRA_ROUNDS and len(fresh) < len(others)
        verdict = bench.decide(
            layout.PROBES.of(f"_{extra_rounds}" if extra_rounds else ""),
            partial(_judge, terms[probes], hidden, may_take_more, extra_rounds > 0),
        )
        if verdict.is_final:
            break
        probes = np.concatenate([probes, fresh])

    if not verdict.accepted:
        text = (
            f"The probes' fit missed the check rows by {verdict.error:.2%}, more than {TOLERANCE:.0%}, "
            "so every training row was measured."
        )
        bench.note(text)
        bench.warn(text, "probes")
        return
    others = np.sort(others)
    layer.fill_in(others, terms[others] @ _fitted(terms[probes], hidden, extra_rounds > 0), drift)
    if not bench.planning:
        bench.note(
            f"{len(others)} training rows were computed, not measured, from {len(probes)} probe "
            f"rows (error {verdict.error:.2%} on the check rows). Every test row was measured."
        )


def _judge(terms: Floats, hidden: Floats, may_take_more: bool, without_outliers: bool) -> layout.ProbeVerdict:
    """The last rows test the fit of those before them."""
    coefficients = _fitted(terms[:-PROBE_CHECKS], hidden[:-PROBE_CHECKS], without_outliers)
    checks = hidden[-PROBE_CHECKS:]
    error = float(np.linalg.norm(terms[-PROBE_CHECKS:] @ coefficients - checks) / np.linalg.norm(checks))
    takes_more = may_take_more and TOLERANCE < error < _WORTH_MORE_ROWS
    return layout.ProbeVerdict(error, error <= TOLERANCE, is_final=not takes_more)


def _fitted(terms: Floats, hidden: Floats, without_outliers: bool) -> Floats:
    coefficients = np.linalg.lstsq(terms, hidden)[0]
    for _ in range(len(terms) // 10 if without_outliers else 0):
        miss = np.linalg.norm(terms @ coefficients - hidden, axis=1)
        if miss.max() < _OUTLIER * np.median(miss):
            break
        terms = np.delete(terms, miss.argmax(), axis=0)
        hidden = np.delete(hidden, miss.argmax(), axis=0)
        coefficients = np.linalg.lstsq(terms, hidden)[0]
    return np.asarray(coefficients)
