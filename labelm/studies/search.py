"""The search behind `tune`: one kind of setting at a time, cross-validated on the imperfect twins."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import get_args

import numpy as np
from threadpoolctl import threadpool_limits

from labelm.arrays import Floats, Ints
from labelm.config import BenchConfig, Config, override
from labelm.errors import InputError
from labelm.learning import Goal, Repartitions, Split
from labelm.learning.dependence import Dependence
from labelm.learning.rules import rules_for
from labelm.learning.splits import folds
from labelm.machine import Machine, Problem, evaluate
from labelm.machine.problem import make_goal
from labelm.machine.rules import BuiltInRule
from labelm.optics import Placement, Scale
from labelm.studies.twin_layer import twin_simulation
from labelm.tasks import Task

Changes = dict[str, object]
"""Dotted keys and their new values."""

LEVEL = "bench.rf.power_dbm"
LEVEL_REACH_DB = 6.0
_LEVEL_STEP_DB = 0.5
_TRAINED_STEP_DB = 3.0
_TRAINED_EFFORT = 0.2
_REPEATS = (1, 2, 3)
_ORDERS = 24
_ROUNDS = 2
# The best of many candidates always looks a little better. It must win by this many standard errors.
_MARGIN = 0.5
_TRAINED_MARGIN = 2.0  # no two trainings end alike, even for settings that are as good
# Small tables are dealt into folds several times, until about this many rows have been held out.
_HELD_OUT_ROWS = 500
_MOST_DEALS = 5
_FOLD_STREAM = 10
_ORDER_STREAM = 11


def search(
    config: Config,
    seen: Task,
    progress: Callable[[int, int], None] | None = None,
    together: Ints | None = None,
) -> Changes:
    """The changes that score best on the rows of `seen`. No other row is known here.

    Rows that share a number in `together` are held out together, and count as one piece of evidence.
    """
    judge = _Judge(config, seen, together)
    machine = Machine.of(config)
    is_slow = machine.encoding.learns  # every candidate is then trained once for each fold
    stages = [_levels(config.bench, _TRAINED_STEP_DB if is_slow else _LEVEL_STEP_DB)]
    unused = machine.encoding.unused_keys
    if "encoding.repeat" not in unused:
        stages = [_encodings(), *stages, _orders(config, len(machine.encoding.input_names(seen)))]
    if "training.rule" not in unused and isinstance(machine.rule, BuiltInRule):
        stages = [_rules(judge.problem.goal), *stages]
    rounds = 1 if is_slow else _ROUNDS
    margin = _TRAINED_MARGIN if is_slow else _MARGIN
    total = rounds * sum(map(len, stages))
    tried = itertools.count(1)
    best: Changes = {}
    with threadpool_limits(1):
        for stage in stages * rounds:
            candidates = []
            for change in stage:
                candidates.append(best | change)
                judge.loss(candidates[-1])
                if progress:
                    progress(next(tried), total)
            winner = min(candidates, key=lambda changes: judge.loss(changes).mean())
            if _is_clearly_less(judge.loss(winner), judge.loss(best), together, margin):
                best = winner
    return best


def rf_levels_dbm(bench: BenchConfig, step_db: float = _LEVEL_STEP_DB) -> list[float]:
    """Nearest first. With no limit stated, the present level is the only one known to be safe."""
    present = bench.rf.power_dbm
    limit = present if bench.rf.max_power_dbm is None else bench.rf.max_power_dbm
    changes_db = np.arange(-LEVEL_REACH_DB, LEVEL_REACH_DB + step_db / 2, step_db)
    levels = {min(round(present + change, 6), limit) for change in changes_db.tolist()}
    return sorted(levels, key=lambda level: (abs(level - present), level))


class _Judge:
    """Cross-validates candidates on the rows that the search may see."""

    def __init__(self, config: Config, seen: Task, together: Ints | None) -> None:
        self._config = config
        rng = np.random.default_rng([config.seed, _FOLD_STREAM])
        most_deals = 1 if Machine.of(config).encoding.learns else _MOST_DEALS
        self._deals = min(math.ceil(_HELD_OUT_ROWS / len(seen.target)), most_deals)
        is_training = np.vstack([folds(seen.target, together, rng) for _ in range(self._deals)])
        split = Split() if together is None else Split("grouped", Dependence(groups=together))
        self.problem = Problem(seen, make_goal(config, seen, split), Repartitions(is_training, split))
        self._known: dict[str, Floats] = {}

    def loss(self, changes: Changes) -> Floats:
        """Returns each row's loss when it is held out: infinite for settings that a run would refuse."""
        key = repr(sorted(changes.items()))
        if key not in self._known:
            self._known[key] = np.full(len(self.problem.task.target), np.inf)
            with suppress(InputError):
                self._known[key] = self._cross_validate(override(self._config, changes))
        return self._known[key]

    def _cross_validate(self, config: Config) -> Floats:
        machine = Machine.of(config)
        machine.encoding.check_fits(self.problem.task, config.bench.expected)
        goal = self.problem.goal
        target = self.problem.task.target
        loss = np.zeros(len(target))
        for tested in evaluate(machine, self.problem, twin_simulation(config), _TRAINED_EFFORT):
            loss[tested.rows] += goal.loss(tested.predicted, target[tested.rows])
        return loss * goal.row_weights(target) / self._deals


def _is_clearly_less(loss: Floats, other: Floats, together: Ints | None, margin: float) -> bool:
    if not np.isfinite(loss + other).all():
        return bool(loss.mean() < other.mean())
    gain = other - loss
    if together is not None:
        gain = np.asarray(np.bincount(np.unique(together, return_inverse=True)[1], gain), np.float64)
    return bool(gain.mean() > margin * gain.std() / math.sqrt(len(gain)))


def _rules(goal: Goal) -> list[Changes]:
    return [{"training.rule": rule} for rule in rules_for(goal)]


def _encodings() -> list[Changes]:
    return [
        {"encoding.repeat": repeat, "encoding.scale": scale, "encoding.placement": placement}
        for repeat, scale, placement in itertools.product(_REPEATS, get_args(Scale), get_args(Placement))
        if repeat > 1 or placement != "interleaved"
    ]


def _levels(bench: BenchConfig, step_db: float) -> list[Changes]:
    return [{LEVEL: level} | bench.model_level for level in rf_levels_dbm(bench, step_db)]


def _orders(config: Config, features: int) -> list[Changes]:
    """Every order of up to four features. Of more: the table's, its reverse, and random ones."""
    positions = np.arange(features) + 1
    rng = np.random.default_rng([config.seed, _ORDER_STREAM])
    orders: Iterator[object] = itertools.permutations(positions)
    if math.factorial(len(positions)) > _ORDERS:
        orders = iter([positions, positions[::-1], *(rng.permutation(positions) for _ in range(_ORDERS - 2))])
    return [{"encoding.order": np.array(order).tolist()} for order in orders]
