"""The search for the settings that cost no bench time: the rule, the features' lines and the RF level."""

import itertools
import math
from collections.abc import Callable, Collection
from typing import get_args

import numpy as np

from labelm.config import BenchConfig, Config, override
from labelm.learning.rules import rules_for
from labelm.machine import Machine
from labelm.machine.rules import BuiltInRule
from labelm.optics import Placement, Scale
from labelm.studies.judge import MARGIN, OWN_LEVEL, Changes, Judge

LEVEL_REACH_DB = 6.0
_LEVEL_STEP_DB = 0.5
_TRAINED_STEP_DB = 3.0  # every level takes a training for each fold
_TRAINED_MARGIN = 2.0  # no two trainings end alike, even for settings that are as good
_REPEATS = (1, 2, 3)
_ORDERS = 24  # all that four features have
_ROUNDS = 2  # a later stage may change which choice of an earlier one is best
_ORDER_STREAM = 11


def search(
    judge: Judge, start: Changes, fixed: Collection[str], fits: Callable[[Changes], bool] = lambda _: True
) -> Changes:
    """Returns `start` with the further changes that score best, one kind of setting at a time.

    The `fixed` keys are left alone, and a change is taken only if the config still `fits` with it.
    """
    config = override(judge.config, start)
    machine = Machine.of(config)
    is_slow = machine.encoding.learns
    levels_dbm = rf_levels_dbm(config.bench, _TRAINED_STEP_DB if is_slow else _LEVEL_STEP_DB)
    stages: list[list[Changes]] = [[{OWN_LEVEL: level} for level in levels_dbm]]
    unused = machine.encoding.unused_keys
    if "encoding.repeat" not in unused:
        stages = [_encodings(), *stages, _orders(config, len(machine.encoding.input_names(judge.seen)))]
    if "training.rule" not in unused and isinstance(machine.rule, BuiltInRule):
        stages = [[{"training.rule": rule} for rule in rules_for(judge.goal)], *stages]
    margin = _TRAINED_MARGIN if is_slow else MARGIN
    best = start
    for stage in stages * (1 if is_slow else _ROUNDS):
        winner, *_ = judge.ranked([best | unless_fixed(change, fixed) for change in stage])
        if judge.is_clearly_better(winner, best, margin) and fits(winner):
            best = winner
    return best


def unless_fixed(changes: Changes, fixed: Collection[str]) -> Changes:
    """Returns the changes without the `fixed` keys."""
    return {key: value for key, value in changes.items() if key not in fixed}


def rf_levels_dbm(bench: BenchConfig, step_db: float = _LEVEL_STEP_DB) -> list[float]:
    """Nearest first. With no limit stated, the present level is the only one known to be safe."""
    present = bench.rf.power_dbm
    limit = present if bench.rf.max_power_dbm is None else bench.rf.max_power_dbm
    changes_db = np.arange(-LEVEL_REACH_DB, LEVEL_REACH_DB + step_db / 2, step_db)
    levels = {min(round(present + change, 6), limit) for change in changes_db.tolist()}
    return sorted(levels, key=lambda level: (abs(level - present), level))


def _encodings() -> list[Changes]:
    return [
        {"encoding.repeat": repeat, "encoding.scale": scale, "encoding.placement": placement}
        for repeat, scale, placement in itertools.product(_REPEATS, get_args(Scale), get_args(Placement))
        if repeat > 1 or placement != "interleaved"
    ]


def _orders(config: Config, features: int) -> list[Changes]:
    """Every order of up to four features. Of more: the table's, its reverse, and random ones."""
    positions = np.arange(features) + 1
    rng = np.random.default_rng([config.seed, _ORDER_STREAM])
    orders = [positions, positions[::-1], *(rng.permutation(positions) for _ in range(_ORDERS - 2))]
    if math.factorial(features) <= _ORDERS:
        orders = list(np.array(list(itertools.permutations(positions))))
    return [{"encoding.order": order.tolist()} for order in orders]
