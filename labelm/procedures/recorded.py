"""Scoring a hidden layer that was recorded elsewhere. There is no bench, and so no step."""

import numpy as np

from labelm.acquisition import Analysis, Station
from labelm.config import Config
from labelm.machine import Machine, Problem, scoring
from labelm.machine.problem import draw_repartitions, make_goal, make_split
from labelm.machine.standardised import train_standardised
from labelm.procedures import reanalysis
from labelm.procedures.base import Procedure, Start
from labelm.session import Session, layout, task_values
from labelm.tasks import Task

_NO_FEATURES = (
    "There are no features, and so no baselines: nothing shows what the machine adds to its inputs."
)


class RecordedLayer(Procedure):
    """The config's rule, trained and tested on the nodes that came with the task's rows."""

    kind = "analysis"
    trains = True

    def prepare(self, config: Config, task: Task) -> Start:
        """Returns the rows with their nodes, and their repartitions."""
        split = make_split(config, task.with_inputs())
        repartitions = draw_repartitions(config, task, split, config.training.repartitions)
        return Start(config, {**task_values(task, lines=None), layout.REPARTITIONS: repartitions})

    def run(self, station: Station, analysis: Analysis) -> None:
        """Scores each repartition beside the baselines, and keeps the first one's weights."""
        task = station.task
        assert task.nodes is not None
        repartitions = station.get(layout.REPARTITIONS)
        problem = Problem(task, make_goal(station.config, task, repartitions.split), repartitions)
        machine = Machine.of(station.config)
        machine.rule.check(problem.goal)

        outputs = []
        for repartition in repartitions:
            rows = problem.training_set(repartition.training, task.nodes[repartition.training])
            found, readout = train_standardised(
                machine.rule, rows, problem.goal, task.nodes[repartition.test]
            )
            outputs.append(found)
            if repartition.number == 0 and readout:
                analysis.stored[layout.TRAINED] = layout.Trained(
                    readout.weights[None], readout.intercept[None], np.array([readout.ridge]), (readout.rule,)
                )
            elif repartition.number == 0:
                analysis.stored[layout.RULE_WITHOUT_WEIGHTS] = station.config.training.rule
        outputs = scoring.checked_outputs("digital", outputs, problem)

        if task.feature_names:
            rivals = scoring.baselines(machine, problem, len(outputs), (), analysis.baselines)
        else:
            rivals = scoring.Baselines(
                {}, {}, speaks_of_light=False, no_mixing_is_new=False, notes=[_NO_FEATURES]
            )
        analysis.notes += rivals.notes
        analysis.scores["digital"] = scoring.score(outputs, problem, rivals)

    @classmethod
    def replay_may_change(cls, session: Session) -> frozenset[str]:
        """Returns the keys of the training, and those of a split that is drawn at random."""
        if session.get(layout.REPARTITIONS).split.is_test is not None:
            return reanalysis.TRAINING_KEYS
        return reanalysis.TRAINING_KEYS | reanalysis.SPLIT_KEYS | {"training.repartitions"}

    @classmethod
    def can_resume(cls, session: Session) -> bool:
        """Returns False, since its session is written only once it is complete."""
        return False
