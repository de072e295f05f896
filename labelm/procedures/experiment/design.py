"""Everything that is settled before the bench is touched: scaling, lines, nodes, splits, order and probes."""

import hashlib
import math

import numpy as np

from labelm import limits
from labelm.arrays import Bools, Floats, Ints
from labelm.config import Config
from labelm.errors import InputError
from labelm.learning import Goal, Scaling, Split, choose_split
from labelm.learning.selection import informative_nodes, quadratic_terms, spanning_rows
from labelm.optics import NODES, Encoding, features_that_fit, place
from labelm.session.layout import Design
from labelm.tasks import Task

PROBE_CHECKS = 10
_FEWEST_TRAINING_ROWS = 5
_PAPERS_TASKS = ("iris", "wine", "banknote", "nlc")


def make_design(config: Config, task: Task) -> Design:
    _refuse_too_long(config, task)
    split = make_split(config, task)
    is_training = make_repartitions(config, task, split)
    scaling, encoding = make_encoding(config, task, split.scaled_on)
    _refuse_too_wide(config, len(encoding.lines))
    # The choices below see the features of the first repartition's training rows, and no target.
    training = np.flatnonzero(is_training[0])
    scaled = scaling.apply(task.features[training])
    nodes = choose_nodes(config, encoding.lines, scaled)
    rng = np.random.default_rng([config.seed, 4])
    order = rng.permutation(len(task.target))
    probes = np.empty(0, np.int64)
    if config.training.acquire == "probe" and (count := probe_count(len(encoding.lines))) < len(training):
        fitted = spanning_rows(quadratic_terms(np.sqrt(encoding.transmission(scaled))), count - PROBE_CHECKS)
        checks = rng.choice(np.delete(training, fitted), PROBE_CHECKS, replace=False)
        probes = np.concatenate([rng.permutation(training[fitted]), checks])
    return Design(scaling, encoding.lines, nodes, is_training, order, probes, split)


def make_goal(config: Config, task: Task) -> Goal:
    balanced = config.training.class_weights == "balanced"
    if balanced and not task.classes:
        raise InputError("training.class_weights is balanced, but this task has no classes. Remove it.")
    return Goal.of(task, balanced)


def make_split(config: Config, task: Task) -> Split:
    is_the_papers = config.task.dataset in _PAPERS_TASKS
    return choose_split(task, config.training.split, config.training.train_fraction, detect=not is_the_papers)


def make_repartitions(config: Config, task: Task, split: Split) -> Bools:
    """Repartitions × rows, True for a training row."""
    rows, fraction = len(task.target), config.training.train_fraction
    if split.is_test is None and rows * config.repartitions > limits.REPARTITIONED_ROWS:
        raise InputError(
            f"training.repartitions is {config.repartitions}, and with {rows:,} rows that is over the "
            f"limit of {limits.REPARTITIONED_ROWS:,} rows in all. Lower it, or task.rows."
        )
    is_training = split.draw(task, fraction, config.repartitions, config.seed)
    training = is_training.sum(axis=1).min()
    if training < _FEWEST_TRAINING_ROWS or not split.others(is_training).any(axis=1).all():
        cause = "The split" if split.kind == "fixed" else f"training.train_fraction is {fraction:g}, which"
        problem = (
            f"{cause} leaves {training} of {rows} rows to train on. "
            f"It takes {_FEWEST_TRAINING_ROWS} to train and 1 to test: change it, or add rows."
        )
        raise InputError(" ".join([problem, *split.notes]))
    return is_training


def choose_nodes(config: Config, lines: Ints, scaled: Floats, among: Ints = NODES) -> Ints:
    """By the model alone, for these training rows."""
    if config.readout.nodes >= len(among):
        return among
    expected = config.bench.expected.hidden_power(Encoding(lines, config.encoding.scale).fields(scaled))
    return among[informative_nodes(expected[:, np.isin(NODES, among)], config.readout.nodes)]


def make_encoding(
    config: Config, task: Task, scaled_on: Bools | slice = slice(None)
) -> tuple[Scaling, Encoding]:
    features = task.features[scaled_on]
    components = config.task.components
    if components and components > min(features.shape):
        raise InputError(
            f"task.components is {components}, but the table allows {min(features.shape)}. Lower it."
        )
    settings = config.encoding
    order = _feature_order(settings.order, encoded_names(config, task))
    lines = place(order, settings.repeat, settings.placement, config.bench.expected)
    return Scaling.fit(features, components), Encoding(lines, settings.scale)


def encoded_names(config: Config, task: Task) -> tuple[str, ...]:
    """The names of what goes onto the comb."""
    components = config.task.components
    return tuple(f"component {n + 1}" for n in range(components)) if components else task.feature_names


def probe_count(features: int) -> int:
    """Twice the quadratic form's coefficients, and the rows that check it."""
    return 2 * math.comb(features + 2, 2) + PROBE_CHECKS


def fingerprint(features: Floats) -> str:
    """Tells whether two sets of rows are the same. Single precision forgives another machine's rounding."""
    return hashlib.sha256(np.ascontiguousarray(features, "<f4").tobytes()).hexdigest()[:16]


def _feature_order(order: tuple[int | str, ...] | None, names: tuple[str, ...]) -> Ints:
    if order is None:
        return np.arange(len(names))
    known = {" ".join(name.casefold().split()): index for index, name in enumerate(names)}
    found = [
        item - 1 if isinstance(item, int) else known.get(" ".join(item.casefold().split()), -1)
        for item in order
    ]
    if sorted(found) != list(range(len(names))):
        raise InputError(
            f"encoding.order is {list(order)}; it must name each feature once, by name or by its position "
            f"from 1: {', '.join(names)}."
        )
    return np.array(found)


def _refuse_too_long(config: Config, task: Task) -> None:
    """At once, and roughly. The plan counts exactly."""
    fraction, notches = (
        config.training.train_fraction,
        config.readout.nodes / len(config.bench.readout_filter.ports),
    )
    measured = fraction * (config.training.acquire == "all") + (1 - fraction) * (
        "digital" in config.readout.modes
    )
    in_light = config.optical_repartitions * Goal.of(task).outputs * (1 - fraction)
    if (steps := len(task.target) * (measured * notches + in_light)) > limits.RUN_STEPS:
        raise InputError(
            f"This run would take {steps:,.0f} steps, over the limit of {limits.RUN_STEPS:,}. "
            "Lower task.rows or readout.optical_repartitions."
        )


def _refuse_too_wide(config: Config, features: int) -> None:
    fit = features_that_fit(config.bench.expected, config.encoding.placement)
    if features > fit:
        raise InputError(
            f"task.features: {features} features are too many for this comb, whose lit lines hold {fit}. "
            f"Name fewer, or reduce them to principal components with task.components: {fit} or less."
        )
