"""From a config and axes to a scan's points. Every point is checked here, before any is scored."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from labelm.config import Config, TaskConfig, full_key, override
from labelm.config.sweeps import Axes, grid_points
from labelm.errors import InputError
from labelm.learning import Goal, baseline_names
from labelm.learning.baselines import most_rows
from labelm.learning.repartitions import Splits
from labelm.learning.rules import check_rule
from labelm.procedures.experiment import make_goal, make_repartitions, make_split
from labelm.procedures.experiment.design import place_features, probe_count
from labelm.procedures.experiment.masks import digital_parameters, refuse_components
from labelm.procedures.experiment.notes import inert_keys
from labelm.studies.mask_trials import MaskTrial
from labelm.studies.scan_file import settings_text
from labelm.studies.trials import Trial
from labelm.tables import load_task
from labelm.tasks import Task

CROSSTALK = "bench.model.input_filter.width_ghz"
# The model gives every row for nothing, so that a probe or optical-only point has all the repartitions too.
_EVERY_ROW = {"training.acquire": "all", "readout.modes": "digital"}
_MOST_SPLIT_NOTES = 5
_MODEL_KEYS = ("m1", "m2", "epsilon", "phi_rad", "theta_rad", "at_power_dbm")
_SCANNABLE = (
    "seed",
    *(f"task.{key}" for key in TaskConfig.model_fields),
    *(f"encoding.{key}" for key in ("method", "masks", "repeat", "scale", "placement", "order")),
    *(
        f"training.{key}"
        for key in ("rule", "ridge", "split", "class_weights", "train_fraction", "repartitions", "acquire")
    ),
    "readout.nodes",
    "bench.rf.power_dbm",
    "bench.rf.frequency_ghz",
    *(f"bench.model.{key}" for key in _MODEL_KEYS),
    CROSSTALK,
)


@dataclass(frozen=True, eq=False)
class Group:
    """Points with the same rows and repartitions, which are `config`'s."""

    config: Config
    trials: list[Trial | MaskTrial]
    goal: Goal
    are_plain: bool
    repartitions: int
    training_rows: int
    """In the first repartition."""
    baseline_rows: dict[str, float]
    """The most training rows that each of the task's baselines gets."""
    notes: tuple[str, ...]

    @classmethod
    def of(cls, config: Config, task: Task) -> "Group":
        splits = _splits(config, task)
        count, width = len(splits.tests), task.features.shape[1]
        rows = {name: most_rows(name, width, count) for name in baseline_names(task)}
        goal = make_goal(config, task)
        return cls(
            config, [], goal, splits.are_plain, count, len(splits.training[0]), rows, splits.split.notes
        )


@dataclass(frozen=True, eq=False)
class ScanPlan:
    config: Config
    axes: Axes
    metric: str
    groups: list[Group]
    load: Callable[[TaskConfig, int], Task]
    """`load_task`, remembering the latest few."""
    notes: tuple[str, ...]

    @property
    def points(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def rows_of(self, group: Group) -> tuple[Task, Splits]:
        """Made when needed: a scan over seeds could not hold the rows of all its points."""
        task = self.load(group.config.task, group.config.seed)
        return task, _splits(group.config, task)


def _splits(config: Config, task: Task) -> Splits:
    split = make_split(config, task)
    return Splits.of(make_repartitions(config, task, split), split)


def plan_scan(config: Config, axes: Axes) -> ScanPlan:
    if not axes:
        raise InputError("A scan needs a setting to vary, such as --over model.m1=1:12:23.")
    keys = set(map(full_key, axes))
    if "bench.rf.power_dbm" in keys:
        config = override(config, config.bench.model_level)
    load = lru_cache(maxsize=16)(load_task)
    groups: dict[object, Group] = {}
    metrics, has_harmonic, has_noise = set(), False, False
    inert = set(keys)
    for number, point in enumerate(grid_points(axes)):
        try:
            at = override(config, point)
            if not number:  # after `override`, which has the better advice for a misspelt key
                _refuse_inert(axes)
            task = load(at.task, at.seed)
            training = at.training
            shared = (
                at.task,
                at.seed,
                at.encoding.method,
                training.split,
                training.class_weights,
                training.train_fraction,
                training.repartitions,
            )
            if shared not in groups:
                groups[shared] = Group.of(override(at, _EVERY_ROW), task)
            groups[shared].trials.append(_trial(number, at, task, groups[shared], CROSSTALK in keys))
        except InputError as error:
            raise InputError(f"--over {settings_text(point)}: {str(error).replace('--set: ', '')}") from error
        metrics.add(task.metric)
        inert &= set(inert_keys(at))
        has_harmonic |= at.bench.model.epsilon > 0
        has_noise |= at.task.dataset == "nlc"

    for key, matters, mend in (
        *((key, False, "these masks have no use for it") for key in sorted(inert)),
        ("task.snr_db", has_noise, "only the nlc task has noise to set. Scan it with task.dataset: nlc"),
        ("bench.model.phi_rad", has_harmonic, "model.epsilon is 0, so there is no second harmonic. Raise it"),
        ("bench.rf.frequency_ghz", CROSSTALK in keys, f"only crosstalk feels it. Add --over {CROSSTALK}=12"),
    ):
        if key in keys and not matters:
            raise InputError(f"--over {key}: would change nothing, since {mend}.")
    if len(metrics) > 1:
        raise InputError(
            f"--over: the points' metrics differ ({', '.join(sorted(metrics))}). Scan them apart."
        )
    on_splits = dict.fromkeys(note for group in groups.values() for note in group.notes)
    notes = (
        *_notes(task, keys),
        *_mask_notes(list(groups.values()), load),
        *list(on_splits)[:_MOST_SPLIT_NOTES],
    )
    return ScanPlan(config, axes, metrics.pop(), list(groups.values()), load, notes)


def _refuse_inert(axes: Axes) -> None:
    for key in axes:
        if full_key(key) not in _SCANNABLE:
            raise InputError(
                f"{key} has no effect on the ideal model, which a scan scores. To see it on the imperfect "
                "twins, give the same --over to `labelm run --dry-run`."
            )


def _trial(number: int, config: Config, task: Task, group: Group, with_crosstalk: bool) -> Trial | MaskTrial:
    bench, training = config.bench, config.training
    check_rule(training.rule, group.goal)
    if config.encoding.has_masks:
        refuse_components(config, task, group.training_rows)
        return MaskTrial(number, bench.ideal(with_crosstalk=with_crosstalk), config)
    refuse_components(config, task, len(task.target))
    encoding = place_features(config, task)
    return Trial(
        number=number,
        model=bench.ideal(with_crosstalk=with_crosstalk),
        encoding=encoding,
        nodes=config.readout.node_count,
        rule=training.rule,
        ridge=training.fixed_ridge,
        robust=training.acquire == "probe" and probe_count(len(encoding.lines)) < group.training_rows,
    )


def _mask_notes(groups: list[Group], load: Callable[[TaskConfig, int], Task]) -> list[str]:
    counts = [
        digital_parameters(trial.config, load(trial.config.task, trial.config.seed), trial.model.changed())
        for group in groups
        for trial in group.trials
        if isinstance(trial, MaskTrial)
    ]
    if not counts:
        return []
    span = f"{min(counts):,}" + (f" to {max(counts):,}" if max(counts) > min(counts) else "")
    return [
        f"With masks, the computer applies a linear map before the optics: {span} digital parameters. "
        "The digital network has as many hidden units as the point has nodes."
    ]


def _notes(task: Task, keys: set[str]) -> tuple[str, ...]:
    imperfections = (
        "no imperfection but the input filter's crosstalk" if CROSSTALK in keys else "no imperfection"
    )
    return f"These are digital scores on the ideal model, with {imperfections}.", *task.notes
