"""Masks without a bench, for the points of a scan and the candidates of `tune`."""

from dataclasses import dataclass

from labelm.arrays import Ints
from labelm.config import Config
from labelm.learning import Goal, Masking, Rule
from labelm.learning.repartitions import Splits, repartition_scores
from labelm.learning.scoring import each_score
from labelm.optics import Model
from labelm.optics.masks import lit_nodes
from labelm.procedures.experiment.design import masked_lines
from labelm.procedures.experiment.masks import make_masking, network_predictions, scaling_on
from labelm.studies.trials import Scored, scored
from labelm.tasks import Task


@dataclass(frozen=True, eq=False)
class Table:
    """What the points with masks share. Each scales the features by itself."""

    task: Task
    goal: Goal
    splits: Splits


@dataclass(frozen=True, eq=False)
class MaskTrial:
    """As `Trial`."""

    number: int
    model: Model
    config: Config

    @property
    def rule(self) -> Rule:
        return self.config.training.rule

    @property
    def ridge(self) -> float | None:
        return self.config.training.fixed_ridge

    @property
    def robust(self) -> bool:
        return self.config.leans_on_phase

    def score(self, table: Table) -> Scored:
        task, goal, splits, model = table.task, table.goal, table.splits, self.model.changed()
        if self.config.encoding.method == "random":
            masking, nodes = masking_for(self.config, task, goal, splits.training[0], model)
            scaled = masking.scaling.apply(task.features)
            hidden = masking.masks.layer(scaled, lambda fields: model.hidden_power(fields, nodes))
            each = repartition_scores(
                hidden, task.target, goal, self.rule, self.ridge, splits, robust=self.robust
            )
            return scored(self.number, each)
        predicted = []
        for rows, tests in zip(splits.training, splits.tests, strict=True):
            masking = masking_for(self.config, task, goal, rows, model)[0]
            predicted.append(goal.decide(masking.outputs(masking.scaling.apply(task.features, tests))))
        return scored(self.number, each_score(goal, task.target, splits.tests, predicted))

    def units(self) -> int:
        return self.config.encoding.masks * (
            self.config.readout.node_count or len(lit_nodes(self.model.changed()))
        )

    def network_score(self, table: Table) -> float:
        """That of the digital network with as many hidden units."""
        task, splits, config, units = table.task, table.splits, self.config, self.units()
        predicted, scaling = [], None
        for pair in zip(splits.training, splits.tests, strict=True):
            if scaling is None or config.encoding.method == "trained":
                scaling = scaling_on(config, task, pair[0])
            together = splits.split.together(pair[0])
            predicted.append(network_predictions(config, task, table.goal, scaling, units, pair, together))
        return float(each_score(table.goal, task.target, splits.tests, predicted).mean())


def masking_for(
    config: Config, task: Task, goal: Goal, rows: Ints, model: Model, effort: float = 1.0
) -> tuple[Masking, Ints]:
    """With its nodes, as a run would make both from these training rows."""
    scaling = scaling_on(config, task, rows)
    nodes = masked_lines(config, scaling, scaling.apply(task.features, rows), model)[1]
    return make_masking(config, task, goal, rows, scaling, model, nodes, effort), nodes
