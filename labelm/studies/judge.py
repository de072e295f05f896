"""Judging a config's settings by cross-validation on the imperfect twins. No test row is known here."""

import math
from collections.abc import Sequence

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.config import Config, override
from labelm.config.loading import dotted
from labelm.errors import InputError
from labelm.learning import Repartitions, Split
from labelm.learning.dependence import Dependence
from labelm.learning.splits import folds
from labelm.machine import Machine, Problem, evaluate
from labelm.machine.problem import make_goal
from labelm.studies import Progress
from labelm.studies.twin_layer import twin_simulation
from labelm.tasks import Task

Changes = dict[str, object]
"""Dotted keys and their new values."""

_TRAINED_EFFORT = 0.2  # of a run's training, since each candidate is trained once for each fold
# The best of many candidates always looks a little better. It must win by this many standard errors.
MARGIN = 0.5
# Small tables are dealt into folds several times, until about this many rows have been held out.
_HELD_OUT_ROWS = 500
_MOST_DEALS = 5
_FOLD_STREAM = 10
OWN_LEVEL = "rf_level_dbm"


class Judge:
    """Cross-validates changes to a config on the rows of `seen`.

    Rows that share a number in `together` are held out together, and count as one piece of evidence.
    """

    def __init__(self, config: Config, seen: Task, together: Ints | None, progress: Progress) -> None:
        self.config = config
        self.seen = seen
        split = Split() if together is None else Split("grouped", Dependence(groups=together))
        self.goal = make_goal(config, seen, split)
        rng = np.random.default_rng([config.seed, _FOLD_STREAM])
        count = min(math.ceil(_HELD_OUT_ROWS / len(seen.target)), _MOST_DEALS)
        deals = [folds(seen.target, together, rng) for _ in range(count)]
        self._all_deals = Problem(seen, self.goal, Repartitions(np.vstack(deals), split))
        self._one_deal = Problem(seen, self.goal, Repartitions(deals[0], split))
        self._settings = settings_of(config)
        self._together = together
        self._progress = progress
        self._losses: dict[str, Floats] = {}
        self._judged = 0
        self.refusal = ""

    def ranked(self, candidates: Sequence[Changes]) -> list[Changes]:
        """Returns the candidates, the best first. Of two that are as good, the earlier comes first."""
        total = self._judged + len(candidates)
        for candidate in candidates:
            self.loss(candidate)
            self._judged += 1
            self._progress(self._judged, total)
        return sorted(candidates, key=lambda changes: self.loss(changes).mean())

    def score(self, changes: Changes) -> float:
        """Returns the task's own metric on the rows that were held out."""
        return float(self.goal.score(self.loss(changes).mean()))

    def is_clearly_better(self, changes: Changes, other: Changes, margin: float = MARGIN) -> bool:
        """Returns whether `changes` beat the `other` ones by more than `margin` standard errors."""
        if not np.isfinite(self.loss(changes) + self.loss(other)).all():
            return bool(self.loss(changes).mean() < self.loss(other).mean())
        gain = self.loss(other) - self.loss(changes)
        if self._together is not None:
            gain = np.asarray(np.bincount(np.unique(self._together, return_inverse=True)[1], gain), float)
        return bool(gain.mean() > margin * gain.std() / math.sqrt(len(gain)))

    def loss(self, changes: Changes) -> Floats:
        """Returns each row's loss when it is held out: infinite for settings that a run would refuse."""
        key = repr(sorted(real_changes(self._settings, changes).items()))
        if key not in self._losses:
            try:
                self._losses[key] = self._cross_validate(override(self.config, changes))
            except InputError as error:
                self.refusal = str(error)
                self._losses[key] = np.full(len(self.seen.target), np.inf)
        return self._losses[key]

    def _cross_validate(self, config: Config) -> Floats:
        machine = Machine.of(config)
        machine.encoding.check_fits(self.seen, config.bench.expected)
        problem = self._one_deal if machine.encoding.learns else self._all_deals
        target = self.seen.target
        loss = np.zeros(len(target))
        twins = twin_simulation(machine.config_with_defaults)
        for tested in evaluate(machine, problem, twins, _TRAINED_EFFORT):
            loss[tested.rows] += self.goal.loss(tested.predicted, target[tested.rows])
        return np.asarray(loss * self.goal.row_weights(target) / problem.repartitions.is_test.sum(axis=0))


def settings_of(config: Config) -> Changes:
    """Returns the value that the config has for each key that a search may change."""
    return dotted(config.model_dump(mode="json")) | {OWN_LEVEL: config.bench.rf.power_dbm}


def real_changes(settings: Changes, changes: Changes) -> Changes:
    """Returns the changes without those that the settings have already."""
    return {key: value for key, value in changes.items() if (key, value) not in settings.items()}
