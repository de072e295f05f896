"""The search behind `tune`: one kind of setting at a time, cross-validated on the imperfect twins."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import get_args

import numpy as np
from threadpoolctl import threadpool_limits

from labelm.arrays import Floats, Ints
from labelm.config import BenchConfig, Config, override
from labelm.errors import InputError
from labelm.learning import Goal
from labelm.learning.rules import held_out_loss, rules_for
from labelm.learning.selection import informative_nodes
from labelm.learning.splits import folds
from labelm.optics import Fields, Placement, Scale, features_that_fit
from labelm.optics.masks import node_lines
from labelm.procedures.experiment import encoded_names, make_encoding, make_goal
from labelm.studies.mask_trials import masking_for
from labelm.studies.twin_layer import twin_layer
from labelm.tasks import Task

Changes = dict[str, object]
"""Dotted keys and their new values."""

LEVEL = "bench.rf.power_dbm"
LEVEL_REACH_DB = 6.0
_LEVEL_STEP_DB = 0.5
_TRAINED_STEP_DB, _TRAINED_EFFORT = 3.0, 0.2
_REPEATS = (1, 2, 3)
_ORDERS = 24
_ROUNDS = 2
# The best of many candidates always looks a little better. It must win by this many standard errors.
_MARGIN = 0.5
_TRAINED_MARGIN = 2.0  # no two trainings end alike, even for settings that are as good
# Small tables are dealt into folds several times, until about this many rows have been held out.
_HELD_OUT_ROWS = 500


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
    stages = [_rules(judge.goal), _encodings(), _levels(config.bench), _orders(config, seen)]
    rounds, margin = _ROUNDS, _MARGIN
    if config.encoding.method == "random":
        stages = [_rules(judge.goal), _levels(config.bench)]
    elif config.encoding.method == "trained":  # every candidate is trained once for each fold
        stages, rounds, margin = [_levels(config.bench, _TRAINED_STEP_DB)], 1, _TRAINED_MARGIN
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
    def __init__(self, config: Config, seen: Task, together: Ints | None) -> None:
        self.goal = make_goal(config, seen)
        self._together = together
        self._config = config
        self._seen = seen
        rng = np.random.default_rng([config.seed, 10])
        self._deals = min(
            math.ceil(_HELD_OUT_ROWS / len(seen.target)), 1 if config.encoding.method == "trained" else 5
        )
        self._splits = np.vstack([folds(seen.target, together, rng) for _ in range(self._deals)])
        self._known: dict[str, Floats] = {}

    def loss(self, changes: Changes) -> Floats:
        """For each row, when it is held out. Infinite for settings that a run would refuse."""
        key = repr(sorted(changes.items()))
        if key not in self._known:
            self._known[key] = np.full(len(self._seen.target), np.inf)
            with suppress(InputError):
                self._known[key] = self._cross_validate(override(self._config, changes))
        return self._known[key]

    def _cross_validate(self, config: Config) -> Floats:
        if config.encoding.method == "trained":
            return self._with_trained_masks(config)
        training, hidden = config.training, self._hidden(config)
        robust = "optical" in config.readout.modes or training.acquire == "probe"
        summed = held_out_loss(
            hidden,
            self._seen.target,
            self.goal,
            training.rule,
            training.fixed_ridge,
            robust,
            self._splits,
            self._together,
        )
        return summed / self._deals

    def _hidden(self, config: Config) -> Floats:
        seen, model = self._seen, config.bench.expected
        if config.encoding.has_masks:
            masking, nodes = masking_for(config, seen, self.goal, np.arange(len(seen.target)), model)
            return masking.masks.layer(masking.scaling.apply(seen.features), _on_twins(config, nodes))
        scaling, encoding = make_encoding(config, seen)
        if len(encoding.lines) > features_that_fit(model, config.encoding.placement):
            raise InputError("The features do not fit on this comb.")
        lines = node_lines(model, count := config.readout.node_count)
        hidden = _on_twins(config, lines)(encoding.fields(scaling.apply(seen.features)))
        return hidden[:, informative_nodes(hidden, count)] if count and count < len(lines) else hidden

    def _with_trained_masks(self, config: Config) -> Floats:
        seen, goal, loss = self._seen, self.goal, np.zeros(len(self._seen.target))
        for is_training in self._splits:
            rows, tests = np.flatnonzero(is_training), np.flatnonzero(~is_training)
            masking, nodes = masking_for(config, seen, goal, rows, config.bench.expected, _TRAINED_EFFORT)
            assert masking.readout
            hidden = masking.masks.layer(
                masking.scaling.apply(seen.features, tests), _on_twins(config, nodes)
            )
            loss[tests] = goal.loss(goal.decide(masking.readout.outputs(hidden)), seen.target[tests])
        return loss


def _on_twins(config: Config, nodes: Ints) -> Callable[[Fields], Floats]:
    return partial(twin_layer, config.bench, config.seed, nodes=nodes)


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


def _levels(bench: BenchConfig, step_db: float = _LEVEL_STEP_DB) -> list[Changes]:
    return [{LEVEL: level} | bench.model_level for level in rf_levels_dbm(bench, step_db)]


def _orders(config: Config, seen: Task) -> list[Changes]:
    """Every order of up to four features. Of more: the table's, its reverse, and random ones."""
    positions = np.arange(len(encoded_names(config, seen))) + 1
    rng = np.random.default_rng([config.seed, 11])
    orders: Iterator[object] = itertools.permutations(positions)
    if math.factorial(len(positions)) > _ORDERS:
        orders = iter([positions, positions[::-1], *(rng.permutation(positions) for _ in range(_ORDERS - 2))])
    return [{"encoding.order": np.array(order).tolist()} for order in orders]
