"""Probes: each node is a quadratic form in the features' amplitudes, so a few rows give all the others."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from labelm.arrays import Floats, Ints
from labelm.learning.selection import quadratic_terms
from labelm.optics import FeatureLines, Fields, Model
from labelm.optics.noise import SIGMAS

# The attenuation's error and the saturation. The fit must start inside its bounds, from none of either.
_LOWEST_FLAWS = (-0.3, -0.5)
_HIGHEST_FLAWS = (0.3, 1.0)
PROBE_CHECKS = 10
"""How many of the probes are drawn at random. The others are extreme rows, and these show ordinary ones."""


@dataclass(frozen=True, eq=False)
class Form:
    """The terms that the nodes are linear in, on a bench with two common flaws."""

    transmission: Floats
    """Rows × features, as the input filter is told."""
    feature_power: Floats
    """The share of the comb that each feature acts on."""

    @classmethod
    def of(cls, lines: FeatureLines, inputs: Fields, model: Model) -> "Form":
        """Returns the form of these scaled rows, on the model's comb."""
        return cls(lines.transmission(inputs.real), lines.feature_power(model))

    def terms(self, attenuation_error: float, saturation: float) -> Floats:
        """Returns rows × terms. An amplifier that saturates gives a row more gain, the less light it has."""
        passed = self.transmission ** (1 + attenuation_error)
        lost = (1 - passed) @ self.feature_power
        gain = 1 / np.maximum(1 - saturation * lost, passed.min())
        return np.asarray(quadratic_terms(np.sqrt(passed)) * gain[:, None])


@dataclass(frozen=True, eq=False)
class ProbeFit:
    """The quadratic form, as fitted to some measured rows."""

    hidden: Floats
    """What it gives for every row."""
    variance: Floats
    """For each node: that of a measured row about the form. It holds the noise, and the form's faults."""
    leverage: Floats
    """For every row: the variance of its computed nodes, over `variance`. It falls as rows are added."""
    error: float
    """The root of `variance`, over the nodes' size."""

    def variance_about(self, rows: Ints) -> Floats:
        """Returns, for each node, the variance of a reading about what the form gives for these rows."""
        return self.variance * (1 + float(self.leverage[rows].mean()))


def fit_probes(form: Form, probes: Ints, measured: Floats, *, with_flaws: bool = True) -> ProbeFit:
    """Returns the fit to these rows' nodes. The two flaws are fitted too, and a spoilt row is left out."""
    flaws = _fitted_flaws(form, probes, measured) if with_flaws else np.zeros(2)
    terms = form.terms(*flaws)
    inverse = np.linalg.pinv(terms[probes])
    on_probes = terms @ inverse
    hidden = on_probes @ measured
    squares = (hidden[probes] - measured) ** 2
    freedom = 1 - np.diagonal(on_probes[probes])
    row_misses = np.sqrt(squares.sum(axis=1) / np.maximum(freedom, 1 / len(probes)))
    if row_misses.max() > SIGMAS * np.median(row_misses) and freedom.sum() > PROBE_CHECKS:
        is_kept = row_misses < row_misses.max()
        return fit_probes(form, probes[is_kept], measured[is_kept], with_flaws=with_flaws)
    variance = squares.sum(axis=0) / freedom.sum()
    error = float(np.sqrt(variance.sum() * len(probes)) / np.linalg.norm(measured))
    return ProbeFit(hidden, variance, (on_probes**2).sum(axis=1), error)


def _fitted_flaws(form: Form, probes: Ints, measured: Floats) -> Floats:
    measured_form = Form(form.transmission[probes], form.feature_power)
    size = np.linalg.norm(measured)

    def misses(flaws: Floats) -> Floats:
        terms = measured_form.terms(*flaws)
        return np.ravel(terms @ np.linalg.lstsq(terms, measured)[0] - measured) / size

    # A solver stops on a small gradient, and these misses are small to begin with.
    return least_squares(misses, np.zeros(2), bounds=(_LOWEST_FLAWS, _HIGHEST_FLAWS), gtol=None).x
