"""The experiment from start to end. It runs alike on a bench, on twins, and on a recording."""

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.experiment.design import Design
from labelm.experiment.hidden_layer import Notches, measure_hidden
from labelm.experiment.notes import design_notes
from labelm.experiment.optical import (
    OpticalOutputs,
    OpticalWeights,
    read_in_light,
    train_for_light,
    training_settings,
)
from labelm.experiment.probes import TOLERANCE, ProbeVerdict, judge_probes, probe_terms, with_computed_rows
from labelm.experiment.results import Outcome, Tests, tabulate
from labelm.learning import Goal, Readout, train
from labelm.measuring import Recording
from labelm.session import read_task

_FEWEST_ROWS = 5


def run_experiment(meter: Recording) -> Outcome:
    return _Experiment(meter).run()


class _Experiment:
    def __init__(self, meter: Recording) -> None:
        self.meter = meter
        self.session = meter.session
        self.config = self.session.config
        self.task = read_task(self.session)
        self.goal = Goal.of(self.task)
        self.design = self.session.get("decisions/design", Design)
        self.encoding = self.design.encoding(self.config)
        self.notches = Notches(self.design.nodes, self.config.bench.readout_filter.ports)
        self.scaled = self.design.scaling.apply(self.task.features)
        self.is_training = self.design.is_training[: self.config.repartitions]
        self.notes = design_notes(self.config, self.task, self.design)
        self.computed_rows = 0

    def run(self) -> Outcome:
        hidden = self._acquire()
        known = np.isfinite(hidden).all(axis=1)
        training = [np.flatnonzero(known & rows) for rows in self.is_training]
        facts: dict[str, object] = {"computed_rows": self.computed_rows}
        if min(map(len, training)) < _FEWEST_ROWS:
            self.notes.append("Too few rows were measured to train on.")
            return Outcome(facts | {"results": {}, "baselines": {}}, {}, self.notes)

        optical = self._read_in_light(hidden, training) if self.config.optical_repartitions else []
        self.meter.progress.phase = "training"
        readouts = [self._train(hidden, rows) for rows in training]
        digital = None
        if "digital" in self.config.readout.modes:
            tested = [np.flatnonzero(known & ~rows) for rows in self.is_training]
            if all(map(len, tested)):
                digital = Tests(
                    tested, [r.outputs(hidden[rows]) for r, rows in zip(readouts, tested, strict=True)]
                )
            else:
                self.notes.append("The digital result is left out: too few test rows were measured.")
        in_light = (
            Tests([each.rows for each in optical], [each.outputs for each in optical]) if optical else None
        )

        self.meter.progress.phase = "baselines"
        scores, arrays = tabulate(
            self.task, self.goal, self.config.training.rule, training, digital, in_light
        )
        arrays["trained"] = {
            "weights": np.array([readout.weights for readout in readouts]),
            "intercept": np.array([readout.intercept for readout in readouts]),
            "ridge": np.array([readout.ridge for readout in readouts]),
            "rule": tuple(readout.rule for readout in readouts),
        }
        arrays["for_light"] = self._train_for_light(hidden, training[:1])
        if optical:
            arrays["constants"] = np.array([each.constants for each in optical])
        return Outcome(facts | scores, arrays, self.notes)

    def _acquire(self) -> Floats:
        """The hidden layer to work with: NaN for rows that are neither measured nor computed."""
        measured: Floats = self.session["hidden/power"]
        wanted = self.is_training[0] | ("digital" in self.config.readout.modes)
        probes = self.design.probes
        if len(probes):
            self._measure(probes)
            if not np.isfinite(measured[probes]).all():
                return measured
            terms = probe_terms(self.config, self.encoding, self.scaled)
            verdict = self.session.decide(
                "probes", ProbeVerdict, lambda: judge_probes(terms, measured, probes)
            )
            if verdict.accepted:
                computed = np.setdiff1d(np.flatnonzero(self.is_training[0]), probes)
                self.computed_rows = len(computed)
                self.notes.append(
                    f"{len(computed)} training rows were computed, not measured, from {len(probes)} probe "
                    f"rows (error {verdict.error:.2%} on the check rows). Every test row was measured."
                )
                self._measure(self.design.in_order(wanted & ~self.is_training[0]))
                return with_computed_rows(terms, measured, probes, computed)
            self.notes.append(
                f"The probes' fit missed the check rows by {verdict.error:.2%}, more than {TOLERANCE:.0%}, "
                "so every training row was measured."
            )
            self.meter.observer.warn(self.notes[-1])
        self._measure(self.design.in_order(wanted))
        return measured

    def _measure(self, rows: Ints) -> None:
        measure_hidden(self.meter, self.encoding, self.notches, self.scaled, rows)

    def _train(self, hidden: Floats, rows: Ints) -> Readout:
        settings = self.config.training
        robust = self.computed_rows > 0
        return train(
            hidden[rows],
            self.task.target[rows],
            self.goal,
            settings.rule,
            settings.fixed_ridge,
            robust=robust,
        )

    def _train_for_light(self, hidden: Floats, training: list[Ints]) -> OpticalWeights:
        return train_for_light(
            self.config, self.goal, self.notches, self.scaled, hidden, self.task.target, training
        )

    def _read_in_light(self, hidden: Floats, training: list[Ints]) -> list[OpticalOutputs]:
        count = self.config.optical_repartitions
        trained = self.session.decide(
            "optical_weights", OpticalWeights, lambda: self._train_for_light(hidden, training[:count])
        )
        if trained.trained_with != training_settings(self.config):
            self.notes.append(
                "The optical result is left out: the new weights would need optical readings that were never "
                f"taken. The recorded ones are for {trained.trained_with}."
            )
            return []
        rows = [self.design.in_order(~is_training) for is_training in self.is_training[:count]]
        outputs = read_in_light(self.meter, self.encoding, self.notches, trained, self.scaled, rows)
        if not outputs:
            self.notes.append("The optical result is left out: its readings were never taken.")
        elif len(outputs) < count:
            self.notes.append(f"Only {len(outputs)} of {count} optical repartitions have readings.")
        return outputs
