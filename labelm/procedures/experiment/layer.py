"""Getting the hidden layer: every row measured, or most training rows computed from a few probes."""

from dataclasses import replace
from functools import partial

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.learning.selection import quadratic_terms
from labelm.optics import CAUSES
from labelm.procedures.experiment.design import PROBE_CHECKS
from labelm.procedures.experiment.machine import Layer, Machine
from labelm.procedures.experiment.model_check import checked_model, last_check
from labelm.session import layout

TOLERANCE = 0.01
"""Training on computed rows allows for errors of 0.3 %. Scores begin to fall at about this much."""
_MENDS = 2
_MENDABLE = 0.1
_OUTLIER = 5
_ROWS_PER_NODE = 10


class HiddenLayer:
    """`as_read` is NaN for rows that are neither measured nor computed."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self._scaled, self._bench = machine, machine.scaled, machine.bench
        rows, columns = self._bench.get(layout.HIDDEN).shape
        self.as_read = Layer(
            np.full((rows, columns), np.nan), np.zeros((rows, len(CAUSES))), np.full(rows, -1)
        )
        self._light = np.ones(rows)
        self.computed: Ints = np.empty(0, np.int64)

    @property
    def is_known(self) -> Bools:
        return np.asarray(np.isfinite(self.as_read.power).all(axis=1))

    def acquire(self) -> None:
        design, number = self.machine.design, self.machine.repartition
        training = design.is_training[number]
        wanted = training | (design.is_test[number] & ("digital" in self._bench.config.readout.modes))
        if check := last_check(self._bench):
            wanted[self._spare(check, design.in_order(training))] = False
        if len(design.probes):
            # Probes are carried to a common state anyway, and the state to hold is the warm one.
            self._bench.hold_at(None)
            self._probe(design.probes, design.in_order(training))
            if not self.is_known[design.probes].all():
                return
            self._bench.hold_at(self.as_read[self.is_known.nonzero()[0]].last_drift)
        self.measure(design.in_order(wanted & ~self.is_known))

    def measure(self, rows: Ints) -> None:
        if len(rows):
            number = self.machine.repartition
            name = f"hidden {number}" if number else "hidden"
            found, self._light[rows] = self.machine.measure(name, self._scaled, rows, is_kept=not number)
            self._fill(rows, found)

    def at(self, drift: Floats, rows: Ints) -> Floats:
        """Training rows, carried to one state of the bench and of the light."""
        layer = replace(self.as_read[rows], power=self.as_read.power[rows] / self._light[rows, None])
        return self.machine.carried(layer, self._scaled[rows], drift).power

    def _fill(self, rows: Ints, found: Layer) -> None:
        whole = self.as_read
        whole.power[rows], whole.drift[rows], whole.step[rows] = found.power, found.drift, found.step

    def _spare(self, check: layout.ModelCheck, training: Ints) -> Ints:
        """With masks, the training rows that need no readings."""
        bench, machine = self._bench, self.machine
        if check.accepted:
            self.computed = np.sort(training)
            power = machine.modelled(checked_model(bench, check), self._scaled[self.computed])
            self._fill(self.computed, Layer(power, np.zeros(len(CAUSES)), np.array(-1)))
        # Trained weights only need correcting, which takes fewer rows than finding them.
        needed = _ROWS_PER_NODE * self.as_read.power.shape[1] if machine.is_trained else len(training)
        if not machine.repartition and not bench.planning:
            bench.note(_check_text(check, len(training), min(needed, len(training))))
            if not check.accepted:
                bench.warn(bench.notes[-1], "model")
        return training[0 if check.accepted else needed :]

    def _probe(self, probes: Ints, training: Ints) -> None:
        """Each node is a quadratic form in the features' amplitudes. A fit that misses gets more rows."""
        bench, error = self._bench, self._bench.model.parameters.input_filter.attenuation_error
        terms = quadratic_terms(self.machine.encoding.transmission(self._scaled) ** ((1 + error) / 2))
        fresh = probes
        for mends in range(_MENDS + 1):
            self.measure(fresh)
            if not self.is_known[probes].all():
                return
            drift = self.as_read[probes].last_drift
            hidden, others = self.at(drift, probes), training[~np.isin(training, probes)]
            fresh = others[: len(probes) // 4 + PROBE_CHECKS]
            may_mend = mends < _MENDS and len(fresh) < len(others)
            verdict = bench.decide(
                layout.PROBES.of(f"_{mends}" if mends else ""),
                partial(_judge, terms[probes], hidden, may_mend, mends > 0),
            )
            if verdict.is_final:
                break
            probes = np.concatenate([probes, fresh])
        if not verdict.accepted:
            text = f"The probes' fit missed the check rows by {verdict.error:.2%}, more than {TOLERANCE:.0%}"
            bench.note(f"{text}, so every training row was measured.")
            bench.warn(bench.notes[-1], "probes")
            return
        self.computed = np.sort(others)
        power = terms[self.computed] @ _fitted(terms[probes], hidden, mends > 0)
        self._fill(self.computed, Layer(power, drift, np.array(-1)))
        if bench.planning:
            return
        bench.note(
            f"{len(others)} training rows were computed, not measured, from {len(probes)} probe "
            f"rows (error {verdict.error:.2%} on the check rows). Every test row was measured."
        )


def _check_text(check: layout.ModelCheck, training: int, needed: int) -> str:
    model = "the model, which was fitted to further readings and" if check.is_fitted else "the model, which"
    if check.accepted:
        return (
            f"{training} training rows were computed, not measured, by {model} misses the bench by "
            f"{check.error:.1%}. Every test row was measured."
        )
    return (
        f"Even when fitted, the model misses the bench by {check.error:.1%}, over {check.tolerance:.0%}. "
        f"So the weights rest on {needed} measured training rows. `labelm calibrate` may mend that."
    )


def _judge(terms: Floats, hidden: Floats, may_mend: bool, is_mending: bool) -> layout.ProbeVerdict:
    """The last rows test the fit of those before them."""
    checks = slice(-PROBE_CHECKS, None)
    miss = terms[checks] @ _fitted(terms[:-PROBE_CHECKS], hidden[:-PROBE_CHECKS], is_mending) - hidden[checks]
    error = float(np.linalg.norm(miss) / np.linalg.norm(hidden[checks]))
    return layout.ProbeVerdict(
        error, error <= TOLERANCE, is_final=not (may_mend and TOLERANCE < error < _MENDABLE)
    )


def _fitted(terms: Floats, hidden: Floats, without_outliers: bool) -> Floats:
    coefficients = np.linalg.lstsq(terms, hidden)[0]
    for _ in range(len(terms) // 10 if without_outliers else 0):
        miss = np.linalg.norm(terms @ coefficients - hidden, axis=1)
        if miss.max() < _OUTLIER * np.median(miss):
            break
        terms, hidden = np.delete(terms, miss.argmax(), axis=0), np.delete(hidden, miss.argmax(), axis=0)
        coefficients = np.linalg.lstsq(terms, hidden)[0]
    return np.asarray(coefficients)
