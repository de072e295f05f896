"""The experiment from start to end."""

from functools import cached_property
from typing import Any

import numpy as np

from labelm.acquisition import Bench
from labelm.arrays import Floats, Ints
from labelm.config import Config
from labelm.learning import Readout, train
from labelm.learning.rules import check_rule
from labelm.procedures.experiment.design import make_design, make_goal
from labelm.procedures.experiment.layer import HiddenLayer
from labelm.procedures.experiment.machine import Machine
from labelm.procedures.experiment.notes import design_notes
from labelm.procedures.experiment.optical import OpticalOutputs, read_in_light
from labelm.procedures.experiment.results import Tests, tabulate
from labelm.procedures.experiment.training import spread_of, train_for_light, train_on, training_settings
from labelm.session import Values, layout, task_values
from labelm.tasks import Task

_FEWEST_ROWS = 5


def experiment_inputs(config: Config, task: Task) -> Values:
    """What the session starts with."""
    check_rule(config.training.rule, make_goal(config, task))
    design = make_design(config, task)
    return {**task_values(task, design.nodes), layout.DESIGN: design}


def experiment(bench: Bench) -> dict[str, Any]:
    return Experiment(bench).run()


class Experiment:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.config, self.task = bench, bench.config, bench.task
        self.machine = Machine.on(bench, make_goal(self.config, self.task))
        design = self.machine.design
        self.scaled = design.scaling.apply(self.task.features)
        self.is_training = design.is_training[: self.config.repartitions]
        self.is_test = design.split.others(self.is_training)
        for note in design_notes(self.config, self.task, design):
            bench.note(note)
        self.layer = HiddenLayer(self.machine, self.scaled)
        self.layer.acquire()
        self.training = [np.flatnonzero(self.layer.is_known & rows) for rows in self.is_training]

    def run(self) -> dict[str, Any]:
        bench, facts = (
            self.bench,
            dict[str, Any](computed_rows=len(self.layer.computed), split=self.machine.design.split.kind),
        )
        if min(map(len, self.training)) < _FEWEST_ROWS:
            bench.note("Too few rows were measured to train on.")
            return facts | {"results": {}, "baselines": {}}
        optical = self._read_in_light() if self.config.optical_repartitions else []
        if bench.planning:
            return facts

        bench.announce("training")
        tested = [np.flatnonzero(self.layer.is_known & rows) for rows in self.is_test]
        readouts = list(map(self._train, self.training, tested))
        digital = in_light = None
        if "digital" in self.config.readout.modes and all(map(len, tested)):
            hidden = self.layer.as_read.power
            digital = Tests(
                tested, [each.outputs(hidden[rows]) for each, rows in zip(readouts, tested, strict=True)]
            )
        elif "digital" in self.config.readout.modes:
            bench.note("The digital result is left out: too few test rows were measured.")
        if optical:
            in_light = Tests([each.rows for each in optical], [each.outputs for each in optical])
            bench.store(layout.CONSTANTS, np.array([each.constants for each in optical]))
            facts["retrainings"] = sum(each.retrainings for each in optical)
        weights, intercept, rule, ridge = zip(*(vars(readout).values() for readout in readouts), strict=True)
        bench.store(
            layout.TRAINED, layout.Trained(np.array(weights), np.array(intercept), np.array(ridge), rule)
        )
        bench.store(layout.FOR_LIGHT, train_for_light(self.machine, [self.training_rows(0)]))

        bench.announce("baselines")
        return facts | tabulate(self.machine, self.training, digital, in_light)

    def training_rows(self, repartition: int) -> layout.TrainingRows:
        """At the state that the bench was in when the hidden layer was done."""
        rows, (drift, spread, hidden) = self.training[repartition], self._at_the_end
        return layout.TrainingRows(
            self.scaled[rows],
            self.task.target[rows],
            hidden[rows],
            drift,
            spread,
            self.machine.design.split.together(rows),
        )

    @cached_property
    def _at_the_end(self) -> tuple[Floats, Floats, Floats]:
        as_read = self.layer.as_read
        rows, hidden = np.unique(np.concatenate(self.training)), as_read.power.copy()
        hidden[rows] = self.layer.at(as_read.last_drift, rows)
        return as_read.last_drift, spread_of(as_read.drift[as_read.step >= 0]), hidden

    def _train(self, rows: Ints, tested: Ints) -> Readout:
        """Rows that were all measured, in shuffled order, have the test rows' drift in them already."""
        as_read, target, settings = self.layer.as_read, self.task.target[rows], self.config.training
        together = self.machine.design.split.together(rows)
        if not len(self.layer.computed):
            return train(
                as_read.power[rows],
                target,
                self.machine.goal,
                settings.rule,
                settings.fixed_ridge,
                together=together,
            )
        drifts = as_read.drift[tested if len(tested) else rows]
        drift = drifts.mean(axis=0)
        there = layout.TrainingRows(
            self.scaled[rows], target, self.layer.at(drift, rows), drift, spread_of(drifts), together
        )
        return train_on(self.machine, there, robust=True)

    def _read_in_light(self) -> list[OpticalOutputs]:
        bench, count = self.bench, min(self.config.optical_repartitions, len(self.is_training))
        trained = bench.decide(
            layout.OPTICAL_WEIGHTS,
            lambda: train_for_light(self.machine, list(map(self.training_rows, range(count)))),
        )
        if trained.trained_with != training_settings(self.config):
            bench.note(
                "The optical result is left out: the new weights would need optical readings that were never "
                f"taken. The recorded ones are for {trained.trained_with}."
            )
            return []
        rows = [self.machine.design.in_order(is_test) for is_test in self.is_test[:count]]
        outputs = read_in_light(self.machine, trained, self.training_rows, self.scaled, rows)
        if not outputs and not bench.planning:
            bench.note("The optical result is left out: its readings were never taken.")
        elif 0 < len(outputs) < count:
            bench.note(f"Only {len(outputs)} of {count} optical repartitions have readings.")
        return outputs
