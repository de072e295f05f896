"""Measuring probes, and more rows for as long as that helps.

Their fit is never exact. It is judged by what its errors cost the outputs, and the weights are trained to
bear them.
"""

from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.experiment.hidden_layer.layer import HiddenLayer
from labelm.learning import fit_ridge, robustness_penalty
from labelm.machine import Problem
from labelm.machine.probes import PROBE_CHECKS, Form, ProbeFit, fit_probes
from labelm.session import Session, layout

_WORTH_MORE_ROWS = 0.03
"""A further round of rows must lower the outputs' r.m.s. error by this share. No score shows less."""
_WORTH_ALL_ROWS = 0.5
"""The same for measuring every row, which takes hours where the probes took minutes."""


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
        drift = layer.rows[probes].last_drift
        form = Form.of(lines, layer.inputs, station.model)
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
    layer.fill_in(others, fit.hidden[others], fit.variance_about(others), drift)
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
    now = output_error(fit.variance_about(training))
    with_more_rows = output_error(fit.variance * (1 + leverage / (1 + more_rows)))
    by_noise_alone = output_error((station.noise.sigma(hidden) ** 2).mean(axis=0))
    is_final = station.planning or with_more_rows >= (1 - _WORTH_MORE_ROWS) * now
    accepted = station.planning or by_noise_alone >= (1 - _WORTH_ALL_ROWS) * now
    return layout.ProbeVerdict(fit.error, is_final and accepted, is_final)
