"""Everything that is settled before the bench is touched: scaling, lines, nodes, splits, order and probes."""

import hashlib
import math
from collections.abc import Callable

import numpy as np

from labelm import limits
from labelm.arrays import Bools, Floats, Ints
from labelm.config import Config
from labelm.errors import InputError
from labelm.learning import Goal, Scaling, Split, choose_split
from labelm.learning.masking import draw_masks
from labelm.learning.selection import informative_nodes, quadratic_terms, spanning_rows
from labelm.optics import NODES, Encoding, Fields, Model, features_that_fit, place
from labelm.optics.masks import lit_nodes, node_lines
from labelm.procedures.experiment.masks import components, refuse_components, scaling_on
from labelm.session.layout import Design
from labelm.tasks import Task

PROBE_CHECKS = 10
_FEWEST_TRAINING_ROWS = 5
_ROWS_FOR_NODES = 2000
_PAPERS_TASKS = ("iris", "wine", "banknote", "nlc")


def make_design(config: Config, task: Task) -> Design:
    _refuse_too_long(config, task)
    _refuse_dark_nodes(config)
    split = make_split(config, task)
    is_training = make_repartitions(config, task, split)
    rng, model = np.random.default_rng([config.seed, 4]), config.bench.expected
    order, probes = rng.permutation(len(task.target)), np.empty(0, np.int64)
    # The choices below see the features of the first repartition's training rows, and no target.
    training = np.flatnonzero(is_training[0])
    if config.encoding.has_masks:
        scaling = scaling_on(config, task, training)
        lines, nodes = masked_lines(config, scaling, scaling.apply(task.features, training), model)
        return Design(
            scaling, np.tile(lines, (len(scaling.low), 1)), nodes, is_training, order, probes, split
        )
    scaling, encoding = make_encoding(config, task, split.scaled_on)
    _refuse_too_wide(config, len(encoding.lines))
    scaled = scaling.apply(task.features, training)
    nodes = choose_nodes(config, model, lambda: encoding.fields(scaled))
    if config.training.acquire == "probe" and (count := probe_count(len(encoding.lines))) < len(training):
        fitted = spanning_rows(quadratic_terms(np.sqrt(encoding.transmission(scaled))), count - PROBE_CHECKS)
        checks = rng.choice(np.delete(training, fitted), PROBE_CHECKS, replace=False)
        probes = np.concatenate([rng.permutation(training[fitted]), checks])
    return Design(scaling, encoding.lines, nodes, is_training, order, probes, split)


def masked_lines(
    config: Config, scaling: Scaling, scaled: Floats, model: Model, among: Ints | None = None
) -> tuple[Ints, Ints]:
    """The lines that masks write, and the nodes. Those are chosen under random masks, for no target."""
    masks = draw_masks(scaling, scaled, model, config.encoding.masks, config.seed).masks
    some = scaled[:: -(-len(scaled) * len(masks) // _ROWS_FOR_NODES)]
    return masks.lines, choose_nodes(config, model, lambda: masks.fields(some), among)


def choose_nodes(
    config: Config, model: Model, fields: Callable[[], Fields], among: Ints | None = None
) -> Ints:
    """The lines to read. `fields` gives what the training rows write onto the comb."""
    count = config.readout.node_count
    lines = node_lines(model, count) if among is None else among
    if count is None or count == len(lines):
        return lines
    return lines[informative_nodes(model.hidden_power(fields(), lines).reshape(-1, len(lines)), count)]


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


def make_encoding(
    config: Config, task: Task, scaled_on: Bools | slice = slice(None)
) -> tuple[Scaling, Encoding]:
    features = task.features[scaled_on]
    refuse_components(config, task, len(features))
    return Scaling.fit(features, config.task.components), place_features(config, task)


def place_features(config: Config, task: Task) -> Encoding:
    settings = config.encoding
    order = _feature_order(settings.order, encoded_names(config, task))
    return Encoding(place(order, settings.repeat, settings.placement, config.bench.expected), settings.scale)


def encoded_names(config: Config, task: Task) -> tuple[str, ...]:
    """The names of what goes onto the comb."""
    count = components(config, task)
    return tuple(f"component {n + 1}" for n in range(count)) if count else task.feature_names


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
    fraction = config.training.train_fraction if task.is_test is None else 1 - task.is_test.mean()
    notches = (config.readout.node_count or len(NODES)) / len(config.bench.readout_filter.ports)
    measured = fraction * (config.training.acquire == "all" and not config.leans_on_phase)
    measured += (1 - fraction) * ("digital" in config.readout.modes)
    if config.encoding.method == "trained":
        measured *= config.repartitions
    in_light = config.optical_repartitions * Goal.of(task).outputs * (1 - fraction)
    if (
        steps := len(task.target) * config.encoding.masks * (measured * notches + in_light)
    ) > limits.RUN_STEPS:
        raise InputError(
            f"This run would take {steps:,.0f} steps, over the limit of {limits.RUN_STEPS:,}. "
            "Lower task.rows, encoding.masks or readout.optical_repartitions."
        )


def _refuse_too_wide(config: Config, features: int) -> None:
    fit = features_that_fit(config.bench.expected, config.encoding.placement)
    if features > fit:
        raise InputError(
            f"task.features: {features} features are too many for this comb, whose lit lines hold {fit}. "
            "Set encoding.method to trained or random, which take any number. Or name fewer, or reduce them "
            f"to principal components with task.components: {fit} or less."
        )


def _refuse_dark_nodes(config: Config) -> None:
    count = config.readout.node_count or 0
    if count > len(NODES) and np.isin(lit_nodes(config.bench.expected), NODES).all():
        raise InputError(
            f"readout.nodes is {count}, but the central {len(NODES)} hold all of this comb's lit lines. "
            "Lower it, or widen the comb."
        )
