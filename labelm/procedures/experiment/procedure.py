"""The experiment from start to end."""

from functools import cached_property
from typing import Any

import numpy as np

from labelm.acquisition import Bench
from labelm.arrays import Bools, Floats, Ints
from labelm.config import Config
from labelm.learning import Readout, train
from labelm.learning.rules import check_rule
from labelm.procedures.experiment.design import make_design, make_goal
from labelm.procedures.experiment.layer import HiddenLayer
from labelm.procedures.experiment.machine import Machine
from labelm.procedures.experiment.masks import mask_sets, settle_masks
from labelm.procedures.experiment.notes import design_notes
from labelm.procedures.experiment.optical import OpticalOutputs, read_in_light
from labelm.procedures.experiment.results import Tests, own_up, tabulate
from labelm.procedures.experiment.training import spread_of, train_for_light, train_on, training_settings
from labelm.session import Values, layout, task_values
from labelm.tasks import Task

_FEWEST_ROWS = 5
_ROWS_FOR_REFITTING = 3000


def experiment_inputs(config: Config, task: Task) -> Values:
    """What the session starts with."""
    check_rule(config.training.rule, make_goal(config, task))
    design = make_design(config, task)
    return {**task_values(task, design.nodes, config.encoding.masks), layout.DESIGN: design}


def experiment(bench: Bench) -> dict[str, Any]:
    return Experiment(bench).run()


class Experiment:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.config, self.task = bench, bench.config, bench.task
        design, goal = bench.get(layout.DESIGN), make_goal(self.config, self.task)
        self.is_training = design.is_training[: self.config.repartitions]
        self.is_test = design.split.others(self.is_training)
        for note in design_notes(self.config, self.task, design):
            bench.note(note)
        if self.config.encoding.has_masks:
            settle_masks(bench, goal)
        self.machine = Machine.on(bench, goal)
        self._facts = own_up(self.machine)
        layers = [HiddenLayer(self.machine.following(n)) for n in range(mask_sets(self.config, design))]
        for layer in layers:
            layer.acquire()
        self.layers = layers * (len(self.is_training) // len(layers))
        """For each repartition. They are all one, unless each has trained masks."""
        self.training = self._known(self.is_training)

    def run(self) -> dict[str, Any]:
        bench, design = self.bench, self.machine.design
        facts = self._facts | {"computed_rows": len(self.layers[0].computed), "split": design.split.kind}
        if min(map(len, self.training)) < _FEWEST_ROWS:
            bench.note("Too few rows were measured to train on.")
            return facts | {"results": {}, "baselines": {}}
        optical = self._read_in_light() if self.config.optical_repartitions else []
        if bench.planning:
            return facts

        bench.announce("training")
        tested = self._known(self.is_test)
        readouts = list(map(self._train, self.layers, self.training, tested))
        digital = in_light = None
        if "digital" in self.config.readout.modes and all(map(len, tested)):
            hidden = (layer.as_read.power[rows] for layer, rows in zip(self.layers, tested, strict=True))
            digital = Tests(tested, list(map(Readout.outputs, readouts, hidden)))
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
        # Trained masks have seen all their training rows, however few of them were measured.
        seen = list(map(np.flatnonzero, self.is_training)) if self.machine.is_trained else self.training
        return facts | tabulate(self.machine, seen, digital, in_light)

    def training_rows(self, repartition: int) -> layout.TrainingRows:
        """At the state that the bench was in when the hidden layer was done."""
        layer, rows = self.layers[repartition], self._enough(self.training[repartition])
        drift, spread = self._at_the_end
        return layout.TrainingRows(
            layer.machine.scaled[rows],
            self.task.target[rows],
            layer.at(drift, rows),
            drift,
            spread,
            self.machine.design.split.together(rows),
        )

    @cached_property
    def _at_the_end(self) -> tuple[Floats, Floats]:
        as_read = self.layers[-1].as_read
        return as_read.last_drift, spread_of(as_read.drift[as_read.step >= 0])

    def _known(self, sides: Bools) -> list[Ints]:
        is_known = {layer: layer.is_known for layer in set(self.layers)}
        return [
            np.flatnonzero(is_known[layer] & rows) for layer, rows in zip(self.layers, sides, strict=True)
        ]

    def _enough(self, rows: Ints) -> Ints:
        """Weights that came with their masks are only corrected, which takes few rows."""
        return rows[:: -(-len(rows) // _ROWS_FOR_REFITTING)] if self.machine.is_trained else rows

    def _train(self, layer: HiddenLayer, rows: Ints, tested: Ints) -> Readout:
        """Rows that were all measured, in shuffled order, have the test rows' drift in them already."""
        rows = self._enough(rows)
        as_read, target, settings = layer.as_read, self.task.target[rows], self.config.training
        together = self.machine.design.split.together(rows)
        if not len(layer.computed) and not self.machine.is_trained:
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
            layer.machine.scaled[rows], target, layer.at(drift, rows), drift, spread_of(drifts), together
        )
        return train_on(layer.machine, there, robust=True)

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
        outputs = read_in_light(self.machine, trained, self.training_rows, rows)
        if not outputs and not bench.planning:
            bench.note("The optical result is left out: its readings were never taken.")
        elif 0 < len(outputs) < count:
            bench.note(f"Only {len(outputs)} of {count} optical repartitions have readings.")
        return outputs
