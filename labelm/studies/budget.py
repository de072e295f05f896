"""Choosing the machine itself, among those whose run fits into a given time at the bench."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from labelm.config import Config, override
from labelm.errors import InputError
from labelm.lifecycle import plan_config
from labelm.machine import Machine, Problem
from labelm.machine.encoding import PAPERS_KEYS
from labelm.machine.mask_encodings import TrainedMasks
from labelm.machine.own_encoding import OwnEncoding
from labelm.machine.own_rule import OwnRule
from labelm.optics import NODES
from labelm.studies.judge import Changes, Judge
from labelm.studies.search import search, unless_fixed
from labelm.tables import load_task
from labelm.tasks import Task
from labelm.wording import counted, duration_text

_SECONDS_IN = {"h": 3600, "min": 60}
_UNUSED_KEYS = {"paper": (), "random": PAPERS_KEYS, "trained": TrainedMasks.unused_keys}
_MASKS = (1, 2, 3, 4, 6, 8)  # more take minutes to judge, and gain little
_COMPONENTS = (4, 8, 16)  # for the paper's encoding, whose probes grow as the square of the features
_SETTLES = (3, 2, 1)  # for each mask
_FEWER_NODES = (16, 8)
_FEWEST_TESTED = 10  # rows or groups: with fewer, an interval spans most of the scale
_MOST_ROWS = 30_000  # of a table that must be cut anyway: more would add little, and slow every plan
_LEAST_CUT = 0.9  # each round keeps at most this share of the test rows, so that the rounds end
_SHOWN = 4  # choices


def seconds_of(text: str) -> float:
    """Returns the seconds of a duration such as 1h, 40min or 1h 30min."""
    part = r"(\d{1,6}(?:\.\d+)?) ?(h|min) ?"
    if not re.fullmatch(f"({part})+", text.strip().lower()):
        raise InputError(f"--budget is {text!r}. Write hours or minutes, such as 1h, 1.5h, 40min or 1h30min.")
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(part, text.lower()))


@dataclass(frozen=True)
class Choice:
    """A machine that was judged. `score` is by cross-validation on the training rows."""

    changes: Changes
    machine: str
    """In words."""
    is_the_papers: bool
    score: float
    longest_seconds: float
    fits: bool


class Budget:
    """A time at the bench, and the machines that can test the config's rows within it.

    `fixed` are the keys that the user has set.
    """

    def __init__(self, config: Config, task: Task, seconds: float, fixed: Collection[str]) -> None:
        self.config = config
        self.problem = Problem.of(config, task, count=1)
        self.seconds = seconds
        self.fixed = fixed
        self.test_rows = len(self.problem.repartitions[0].test)
        self._times_s: dict[str, float] = {}
        self._refusal = ""
        self._kinds = list(self._machines())

    def with_rows_that_fit(self) -> tuple["Budget", Changes]:
        """Returns the budget with as many test rows as the quickest machine has time for, and the changes."""
        budget = self
        changes: Changes = {}
        while not any(budget._fits(sizes[0]) for sizes in budget._kinds):
            cut = budget._fewer_rows()
            changes |= cut
            config = override(self.config, changes)
            task = load_task(config.task, config.seed) if "task.rows" in cut else budget.problem.task
            budget = Budget(config, task, self.seconds, self.fixed)
        return budget, changes

    def best_choices(self, judge: Judge) -> list[Choice]:
        """Returns the few best machines, the chosen one first, and always the best of the paper's."""
        fitting = [list(takewhile(self._fits, sizes)) for sizes in self._kinds]
        sizes_up_to = {repr(sizes[-1]): sizes for sizes in fitting if sizes}  # fixed keys make some alike
        ranked = self._ranked(judge, [sizes[-1] for sizes in sizes_up_to.values()])
        for best in {self._method(changes): changes for changes in reversed(ranked)}.values():
            best_size = self._ranked(judge, sizes_up_to[repr(best)])[0]
            ranked[ranked.index(best)] = search(judge, best_size, self.fixed, self._fits)
        ranked = self._ranked(judge, ranked)
        papers = [changes for changes in ranked if self._method(changes) == "paper"]
        papers = papers or [search(judge, each, self.fixed) for each in self._quickest_of_the_papers()]
        shown = ranked[:_SHOWN] + [changes for changes in papers[:1] if changes not in ranked[:_SHOWN]]
        return [
            Choice(
                changes=changes,
                machine=_in_words(override(self.config, changes)),
                is_the_papers=changes in papers,
                score=judge.score(changes),
                longest_seconds=self._time_s(changes),
                fits=self._fits(changes),
            )
            for changes in shown
        ]

    def _ranked(self, judge: Judge, candidates: list[Changes]) -> list[Changes]:
        """Returns those that can be judged, best first. Of those as good, the quickest in light leads."""
        ranked = [changes for changes in judge.ranked(candidates) if np.isfinite(judge.loss(changes)).all()]
        if not ranked:
            raise InputError(f"--budget: no machine can be judged on a fold's rows. {judge.refusal}")
        tied = [changes for changes in ranked if not judge.is_clearly_better(ranked[0], changes)]
        in_light = [changes for changes in tied if override(self.config, changes).optical_repartitions]
        first = min(in_light or tied, key=self._time_s)
        return [first, *(changes for changes in ranked if changes is not first)]

    def _quickest_of_the_papers(self) -> list[Changes]:
        papers = [sizes[0] for sizes in self._kinds if self._method(sizes[0]) == "paper"]
        return sorted((each for each in papers if self._time_s(each) < math.inf), key=self._time_s)[:1]

    def _machines(self) -> Iterator[list[Changes]]:
        """Yields each encoding with each way of reading it, in its sizes from the smallest up."""
        bench = self.config.bench
        has_a_model = not bench.is_real or bench.model.knows_phase
        for method in self._methods():
            # Training rows are computed wherever they can be. Trained masks need no key for that.
            acquire = "probe" if method == "paper" or (method != "trained" and has_a_model) else "all"
            for reading in self._readings(method):
                kind = {"encoding.method": method, "training.acquire": acquire} | reading
                sizes = self._sizes(method, reading["readout.settles"])
                yield [unless_fixed(kind | size, self.fixed) for size in sizes]

    def _methods(self) -> list[str]:
        """Returns the encodings that heed the user's own code, and all that the user has fixed."""
        config = self.config
        machine = Machine.of(config)
        if isinstance(machine.encoding, OwnEncoding) or "encoding.method" in self.fixed:
            return [config.encoding.method]
        methods = [method for method, keys in _UNUSED_KEYS.items() if set(keys).isdisjoint(self.fixed)]
        measures_all = "training.acquire" in self.fixed and config.training.acquire == "all"
        if measures_all or isinstance(machine.rule, OwnRule):
            return [method for method in methods if method != "trained"]
        return methods

    def _readings(self, method: str) -> Iterator[Changes]:
        """Yields the ways of reading out: in light, where nodes cost no time, and then digitally."""
        usual = self.problem.goal.outputs * (2 if len(self.config.bench.readout_filter.ports) == 1 else 1)
        for settles in (None, *(count for count in _SETTLES if method == "trained" and count < usual)):
            yield {"readout.modes": ["optical"], "readout.nodes": len(NODES), "readout.settles": settles}
        if not (self.config.readout.settles and "readout.settles" in self.fixed):
            for nodes in (len(NODES), *_FEWER_NODES):
                yield {"readout.modes": ["digital"], "readout.nodes": nodes, "readout.settles": None}

    def _sizes(self, method: str, settles: object) -> list[Changes]:
        if method in ("random", "trained"):
            is_too_little = settles == 1 and self.problem.goal.outputs > 3  # two readings for many outputs
            return [{"encoding.masks": count} for count in _MASKS if count > 1 or not is_too_little]
        if method != "paper":
            return [{}]
        own = self.config.task.components
        fewer = [count for count in _COMPONENTS if count < (own or len(self.problem.task.feature_names))]
        counts = [own] if self.config.encoding.order else [*fewer, own]
        return [{"encoding.masks": 1, "task.components": count} for count in counts]

    def _method(self, changes: Changes) -> str:
        return str(changes.get("encoding.method", self.config.encoding.method))

    def _fits(self, changes: Changes) -> bool:
        return self._needed_s(changes) <= self.seconds

    def _measures_training_rows(self, changes: Changes) -> bool:
        acquire = changes.get("training.acquire", self.config.training.acquire)
        return acquire == "all" and self._method(changes) != "trained"

    def _needed_s(self, changes: Changes) -> float:
        """Returns `_time_s`, but spares the plan of a run that is too long even at one settle a row."""
        training = self.problem.repartitions[0].training if self._measures_training_rows(changes) else ()
        least_s = (self.test_rows + len(training)) * self.config.bench.input_filter.settle_ms / 1000
        return least_s if least_s > self.seconds else self._time_s(changes)

    def _time_s(self, changes: Changes) -> float:
        """Returns the longest time that `plan` expects, which is infinite for a run that would be refused."""
        key = repr(changes)
        if key not in self._times_s:
            try:
                plan = plan_config(override(self.config, changes), task=self.problem.task)
                if plan.refusal_of_a_real_run:
                    raise InputError(plan.refusal_of_a_real_run)
                self._times_s[key] = plan.cost.longest_seconds
            except InputError as error:
                self._refusal = str(error)
                self._times_s[key] = math.inf
        return self._times_s[key]

    def _fewer_rows(self) -> Changes:
        """Returns the change that tests fewer rows. The others train, if that costs no time and no group."""
        quickest = min((sizes[0] for sizes in self._kinds), key=self._needed_s)
        quickest_s = self._needed_s(quickest)
        if quickest_s == math.inf:
            raise InputError(self._refusal)
        share = min(self.seconds / quickest_s, _LEAST_CUT)
        rows = len(self.problem.task.target)
        split = self.problem.repartitions.split
        tested = self.problem.repartitions[0].test
        pieces = len(
            np.unique(tested if split.dependence.groups is None else split.dependence.groups[tested])
        )
        test_fraction = share * (1 - self.config.training.train_fraction)
        changes: Changes = {"training.train_fraction": round(1 - test_fraction, 6)}
        is_fixed = split.kind == "fixed" or "training.train_fraction" in self.fixed
        if is_fixed or share * pieces < _FEWEST_TESTED or self._measures_training_rows(quickest):
            changes = {"task.rows": int(share * rows)}
        elif rows > _MOST_ROWS and "task.rows" not in self.fixed:
            changes = {"task.rows": max(int(share * rows), _MOST_ROWS)}
        if share * self.test_rows < _FEWEST_TESTED or not unless_fixed(changes, self.fixed):
            raise InputError(
                f"--budget: no run fits into {duration_text(self.seconds)}. With "
                f"{counted(self.test_rows, 'test row')}, the quickest needs at least "
                f"{duration_text(quickest_s)}. Allow more time, or fix fewer settings with --set."
            )
        return changes


def _in_words(config: Config) -> str:
    readout = config.readout
    method = config.encoding.method
    masks = counted(config.encoding.masks, f"{method} mask") if method in _UNUSED_KEYS else None
    words = ["the paper's machine" if method == "paper" else masks or "your own encoding"]
    if config.task.components:
        words.append(counted(config.task.components, "principal component"))
    if method != "trained" and isinstance(Machine.of(config).rule, OwnRule):
        words.append("your own rule")
    if "digital" in readout.modes:
        words.append(f"{readout.nodes} nodes weighted on the PC")
    if "optical" in readout.modes:
        words.append("read out in light")
    if readout.settles:
        words.append(f"{counted(readout.settles, 'settle')} a mask, and a last step on the PC")
    return ", ".join(words)
