"""Probes: each node is a quadratic form in the features' amplitudes, so a few rows give all the others.

The fit is never exact. It is judged by what its errors cost the outputs, and the weights are trained to bear
them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np
from scipy.optimize import least_squares

from labelm.arrays import Floats, Ints
from labelm.experiment.hidden_layer.layer import HiddenLayer
from labelm.learning import fit_ridge, robustness_penalty
from labelm.learning.selection import quadratic_terms
from labelm.machine import Problem
from labelm.machine.paper_encoding import PROBE_CHECKS
from labelm.optics.noise import SIGMAS
from labelm.session import Session, layout

_WORTH_MORE_ROWS = 0.03
"""A further round of rows must lower the outputs' r.m.s. error by this share. No score shows less."""
_WORTH_ALL_ROWS = 0.5
"""The same for measuring every row, which takes hours where the probes took minutes."""

# The attenuation's error and the saturation. The fit must start inside its bounds, from none of either.
_LOWEST_FLAWS = (-0.3, -0.5)
_HIGHEST_FLAWS = (0.3, 1.0)


@dataclass(frozen=True, eq=False)
class Form:
    """The terms that the nodes are linear in, on a bench with two common flaws."""

    transmission: Floats
    """Rows × features, as the input filter is told."""
    feature_power: Floats
    """The share of the comb that each feature acts on."""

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


def fill_in_from_probes(
    layer: HiddenLayer, problem: Problem, probes: Ints, training: Ints, measure: Callable[[Ints], None]
) -> None:
    """Measures the probes, and more rows while that helps. The other training rows are then computed."""
    station = layer.reader.station
    lines = layer.reader.encoder.feature_lines
    assert lines is not None
    fresh = probes
    for number in count():
        measure(fresh)
        if not layer.is_known[probes].all():
            return
        drift = layer.rows[probes].last_drift
        form = Form(lines.transmission(layer.inputs.real), lines.feature_power(station.model))
        fit = fit_probes(form, probes, layer.at(drift, probes), with_flaws=not station.planning)
        others = training[~np.isin(training, probes)]
        fresh = others[: len(probes) // 4 + PROBE_CHECKS]
        more_rows = len(fresh) / len(probes) if len(fresh) < len(others) else 0.0
        verdict = station.decide(
            _verdict_slot(number), partial(_judge, layer, problem, training, fit, more_rows)
        )
        if verdict.is_final:
            break
        probes = np.concatenate([probes, fresh])

    if not verdict.accepted:
        text = (
            f"The probes' fit misses the nodes by {verdict.error:.2%}. That would cost the outputs far more "
            "than noise does, so every training row was measured."
        )
        layer.notes.append(text)
        station.warn(text, "probes")
        return
    others = np.sort(others)
    layer.fill_in(others, fit.hidden[others], fit.variance * (1 + fit.leverage[others].mean()), drift)
    if not station.planning:
        layer.notes.append(
            f"{len(others)} training rows were computed, not measured, from {len(probes)} probe rows, which "
            f"scatter by {verdict.error:.2%} about their fit. Every test row was measured."
        )


def final_verdict(session: Session) -> layout.ProbeVerdict | None:
    """Returns the verdict on the last round of probes, if the session has come so far."""
    verdicts = (session.find(_verdict_slot(number)) for number in count())
    return next(verdict for verdict in verdicts if verdict is None or verdict.is_final)


def _verdict_slot(number: int) -> layout.Slot[layout.ProbeVerdict]:
    return layout.PROBES.of(f"_{number}" if number else "")


def _judge(
    layer: HiddenLayer, problem: Problem, training: Ints, fit: ProbeFit, more_rows: float
) -> layout.ProbeVerdict:
    """`more_rows` is the size of a further round, over that of all so far. Only training targets are used."""
    station = layer.reader.station
    hidden = fit.hidden[training]
    wanted = problem.goal.encode(problem.task.target[training])
    wanted = wanted / problem.goal.output_sizes(wanted)

    def output_error(variance: Floats) -> float:
        """Returns the error of the best weights for nodes that have this variance."""
        penalty = robustness_penalty(hidden) + np.diag(len(hidden) * variance)
        readout = fit_ridge(hidden, wanted, 0.0, penalty)
        by_the_nodes = (penalty @ readout.weights * readout.weights).sum()
        return float(np.sqrt(((readout.outputs(hidden) - wanted) ** 2).sum() + by_the_nodes))

    leverage = fit.leverage[training].mean()
    now = output_error(fit.variance * (1 + leverage))
    with_more_rows = output_error(fit.variance * (1 + leverage / (1 + more_rows)))
    by_noise_alone = output_error((station.noise.sigma(hidden) ** 2).mean(axis=0))
    is_final = station.planning or with_more_rows >= (1 - _WORTH_MORE_ROWS) * now
    accepted = station.planning or by_noise_alone >= (1 - _WORTH_ALL_ROWS) * now
    return layout.ProbeVerdict(fit.error, is_final and accepted, is_final)
