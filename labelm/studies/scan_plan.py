"""From a config and axes to a scan's points. Every point is checked here, before any is scored."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from labelm.config import BenchConfig, Config, TaskConfig, TrainingConfig, full_key, override
from labelm.config.own_modules import Sources, loading_afresh
from labelm.config.sweeps import Axes, grid_points
from labelm.errors import InputError
from labelm.learning import baseline_names
from labelm.learning.baselines import most_rows
from labelm.machine import Encoder, Machine, Problem
from labelm.machine.mask_encodings import RandomMasks
from labelm.machine.problem import tuning_notes
from labelm.optics import LINES, MODULATORS, NODES, PARAMETERS, Model
from labelm.optics.masks import written_lines
from labelm.optics.parameters import with_values
from labelm.optics.survey import uneven_input
from labelm.studies.scan_file import settings_text
from labelm.studies.trials import CapacityTrial, Trial
from labelm.tables import load_task
from labelm.tasks import Task

CROSSTALK = "bench.model.input_filter.width_ghz"
_MOST_SPLIT_NOTES = 5
_PARAMETER_OF_KEY = {f"bench.model.{name}": name for name in PARAMETERS}
_TRIAL_STEP = 0.01  # any small change will do to see whether the light feels a parameter
_ROUNDING = 1e-12  # of the laser's power
_SCANNABLE = (
    "seed",
    *(f"task.{key}" for key in TaskConfig.model_fields),
    *(f"encoding.{key}" for key in ("method", "masks", "repeat", "scale", "placement", "order")),
    *(f"training.{key}" for key in TrainingConfig.model_fields if key != "tuned_on"),
    "readout.nodes",
    "bench.rf.power_dbm",
    "bench.rf.frequency_ghz",
    "bench.model.at_power_dbm",
    *_PARAMETER_OF_KEY,
)


@dataclass(frozen=True, eq=False)
class Group:
    """Points with the same rows and repartitions, which are `config`'s."""

    config: Config
    repartitions: int
    training_rows: int
    """In the first repartition."""
    baseline_rows: dict[str, float]
    """The most training rows that each of the task's baselines gets."""
    notes: tuple[str, ...]
    trials: list[Trial] = field(default_factory=list)

    @classmethod
    def of(cls, config: Config, problem: Problem) -> "Group":
        """Returns a group that has no points yet."""
        count = len(problem.repartitions)
        features = problem.task.features.shape[1]
        rows = {
            name: most_rows(name, features, count, problem.goal.targets)
            for name in baseline_names(problem.task)
        }
        notes = (*tuning_notes(config, problem), *problem.repartitions.split.notes)
        return cls(config, count, len(problem.repartitions[0].training), rows, notes)


@dataclass(frozen=True, eq=False)
class ScanPlan:
    """A scan whose points are all checked, and none yet scored."""

    config: Config
    axes: Axes
    metric: str
    groups: list[Group]
    load: Callable[[TaskConfig, int], Task]
    """`load_task`, remembering the latest few."""
    notes: tuple[str, ...]
    code: Sources
    """The user's own files. Every point gets this text, even if they are edited meanwhile."""

    @property
    def is_of_capacity(self) -> bool:
        """Whether the points' scores are capacities, which have no baselines."""
        return self.metric == "capacity"

    @property
    def points(self) -> int:
        """How many points the grid has."""
        return math.prod(map(len, self.axes.values()))

    def problem_of(self, group: Group) -> Problem:
        """Returns the group's rows, made anew: a scan over seeds could not hold those of all its points."""
        task = self.load(group.config.task, group.config.seed)
        return Problem.of(group.config, task, group.repartitions)


class _Points:
    """Sorts a scan's points into groups. Points that differ only in the optics share their machine."""

    def __init__(self, load: Callable[[TaskConfig, int], Task], flaws: list[str]) -> None:
        self.groups: dict[object, Group] = {}
        self.machines: dict[object, tuple[Machine, Group]] = {}
        self.metrics: set[str] = set()
        self.writes_phase = False
        """Whether any encoding so far may write phase on the input filter."""
        self.untrained_masks: dict[object, Encoder] = {}
        self._load = load
        self._flaws = flaws

    def add(self, number: int, config: Config) -> None:
        """Checks a point, and puts it in its group."""
        model = config.bench.ideal(self._flaws)
        training = config.training
        is_default = "repartitions" not in training.model_fields_set
        key = (config.task, config.seed, config.encoding, training, is_default, config.readout)
        if key not in self.machines:
            self.machines[key] = self._checked_machine(config, model)
        machine, group = self.machines[key]
        if isinstance(machine.encoding, RandomMasks):  # their sizes follow the comb's width
            size = (machine, len(written_lines(replace(model))))
            if size not in self.untrained_masks:
                problem = Problem.of(config, self._load(config.task, config.seed), 1)
                self.untrained_masks[size] = machine.encoding.fit(problem, 0, replace(model), NODES, 0.0)
        trial_class = CapacityTrial if config.task.is_capacity else Trial
        group.trials.append(trial_class(number, machine.config, model))

    def _checked_machine(self, config: Config, model: Model) -> tuple[Machine, Group]:
        machine = Machine.of(config)
        training = config.training
        # The model gives every row for nothing, so a probe or optical-only point has all repartitions too.
        count = machine.asked_repartitions
        problem = Problem.of(config, self._load(config.task, config.seed), count)
        machine.rule.check(problem.goal)
        draft = machine.encoding.draft(problem, replace(model))
        self.writes_phase |= draft.feature_lines is None
        self.metrics.add("capacity" if config.task.is_capacity else problem.task.metric)
        splitting = (training.split, training.class_weights, training.train_fraction, count)
        key = (config.task, config.seed, config.encoding.method, splitting)
        return machine, self.groups.setdefault(key, Group.of(config, problem))


def plan_scan(config: Config, axes: Axes) -> ScanPlan:
    """Returns the scan of this config over these axes, or refuses it."""
    refuse_own_procedure(config, "scan")
    with loading_afresh() as loading:
        return _plan_scan(config, axes, loading.sources)


def refuse_own_procedure(config: Config, command: str) -> None:
    """Refuses a config with a `procedure`, for a command that knows only the built-in experiment."""
    if config.procedure:
        raise InputError(
            f"procedure: `labelm {command}` scores labelm's own experiment, and would not call yours. "
            "To compare its settings on the twins, use `labelm run --dry-run --over KEY=VALUES`."
        )


def _plan_scan(config: Config, axes: Axes, code: Sources) -> ScanPlan:
    if not axes:
        raise InputError("A scan needs a setting to vary, such as --over model.m1=1:12:23.")
    keys = set(map(full_key, axes))
    if "bench.rf.power_dbm" in keys:
        config = override(config, config.bench.model_level)
    load = lru_cache(maxsize=16)(load_task)
    scanned = [name for key, name in _PARAMETER_OF_KEY.items() if key in keys]
    flaws = [name for name in scanned if name not in MODULATORS]
    unfelt = scanned
    points = _Points(load, flaws)
    has_harmonic = False
    for number, point in enumerate(grid_points(axes)):
        try:
            at = override(config, point)
            if not number:  # after `override`, which has the better advice for a misspelt key
                _refuse_inert(axes)
            points.add(number, at)
        except InputError as error:
            raise InputError(f"--over {settings_text(point)}: {str(error).replace('--set: ', '')}") from error
        has_harmonic |= at.bench.model.epsilon > 0
        unfelt = [name for name in unfelt if not _is_felt(name, at.bench, flaws, points.writes_phase)]

    groups = list(points.groups.values())
    machines = [machine for machine, _ in points.machines.values()]
    metrics = points.metrics
    inert = keys.intersection(*(machine.encoding.unused_keys for machine in machines))
    has_noise = any(machine.config.task.dataset == "nlc" for machine in machines)
    for key, matters, mend in (
        *((key, False, "this encoding has no use for it") for key in sorted(inert)),
        ("training.repartitions", "capacity" not in metrics, "capacity has one fixed split"),
        ("task.snr_db", has_noise, "only the nlc task has noise to set. Scan it with task.dataset: nlc"),
        ("bench.model.phi_rad", has_harmonic, "model.epsilon is 0, so there is no second harmonic. Raise it"),
        ("bench.rf.frequency_ghz", CROSSTALK in keys, f"only crosstalk feels it. Add --over {CROSSTALK}=12"),
    ):
        if key in keys and not matters:
            raise InputError(f"--over {key}: would change nothing, since {mend}.")
    if unfelt:
        raise InputError(
            f"--over model.{unfelt[0]}: would change nothing, since the light on the hidden layer does not "
            "depend on it at any point of this scan. To see it among the twins' other flaws, give the same "
            "--over to `labelm run --dry-run`."
        )
    if len(metrics) > 1:
        raise InputError(
            f"--over: the points' metrics differ ({', '.join(sorted(metrics))}). Scan them apart."
        )
    on_splits = dict.fromkeys(note for group in groups for note in group.notes)
    notes = (
        *_notes(load(at.task, at.seed), flaws),
        *_mask_notes(list(points.untrained_masks.values())),
        *list(on_splits)[:_MOST_SPLIT_NOTES],
    )
    return ScanPlan(config, axes, metrics.pop(), groups, load, notes, code)


def _refuse_inert(axes: Axes) -> None:
    for key in axes:
        if full_key(key) not in _SCANNABLE:
            raise InputError(
                f"{key} has no effect on the ideal model, which a scan scores. To see it on the imperfect "
                "twins, give the same --over to `labelm run --dry-run`."
            )


def _is_felt(name: str, bench: BenchConfig, flaws: list[str], with_phase: bool) -> bool:
    """Returns whether another value of this parameter gives an uneven input another hidden layer."""
    parameter = PARAMETERS[name]
    value = parameter.value_in(bench.model)
    others = [parameter.perfect]
    if isinstance(value, bool):
        others.append(not value)
    elif not parameter.traits.per_line:
        others.append((value or 0) + _TRIAL_STEP)
    amplitudes = np.sqrt(uneven_input(0).transmission(1))
    fields = amplitudes * np.exp(1j * np.sin(LINES)) if with_phase else amplitudes
    hidden = bench.ideal(flaws).hidden_power(fields)
    for other in others:
        changed = bench.model_copy(update={"model": with_values(bench.model, {name: other})})
        if np.abs(changed.ideal(flaws).hidden_power(fields) - hidden).max() > _ROUNDING:
            return True
    return False


def _mask_notes(encoders: list[Encoder]) -> list[str]:
    counts = [each.digital_sizes["digital_parameters"] for each in encoders]
    if not counts:
        return []
    span = f"{min(counts):,}" + (f" to {max(counts):,}" if max(counts) > min(counts) else "")
    before = f"With masks, the computer sets the lines' phases by a linear map: {span} digital parameters."
    return [before, *dict.fromkeys(each.digital_last_step for each in encoders if each.digital_last_step)]


def _notes(task: Task, flaws: list[str]) -> tuple[str, ...]:
    words = {_PARAMETER_OF_KEY[CROSSTALK]: "the input filter's crosstalk"}
    imperfections = "no imperfection"
    if flaws:
        imperfections += " but " + " and ".join(words.get(name, f"model.{name}") for name in flaws)
    return f"These are digital scores on the ideal model, with {imperfections}.", *task.notes
