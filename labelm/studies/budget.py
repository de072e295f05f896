"""Choosing the machine itself, among those whose run fits into a given time at the bench."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from labelm.config import Config, override
from labelm.errors import InputError
from labelm.learning import Goal
from labelm.lifecycle import plan_config
from labelm.machine import Problem
from labelm.optics import NODES
from labelm.studies.judge import Changes, Judge
from labelm.studies.search import search, unless_fixed
from labelm.tables import load_task
from labelm.tasks import Task
from labelm.wording import counted, duration_text

_SECONDS_IN = {"h": 3600, "min": 60}
_METHODS = ("paper", "random", "trained")
_MASKS = (1, 2, 3, 4, 6, 8)  # more take minutes to judge, and gain little
_COMPONENTS = (4, 8, 16)  # for the paper's encoding, whose probes grow as the square of the features
_SETTLES = (3, 2, 1)  # for each mask
_FEWER_NODES = (16, 8)
_FEWEST_TEST_ROWS = 10  # with fewer, an interval spans most of the scale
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


@dataclass(eq=False)
class Budget:
    """A time at the bench, and the machines that can test the config's rows within it."""

    config: Config
    task: Task
    seconds: float
    fixed: Collection[str]
    """The keys that the user has set."""
    fewer_rows: Changes
    """What was changed in `config`, if no machine could test all its rows."""
    notes: list[str] = field(default_factory=list)
    _times_s: dict[str, float] = field(default_factory=dict)
    _refusals: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._test_rows = len(Problem.of(self.config, self.task, count=1).repartitions[0].test)

    @classmethod
    def of(cls, config: Config, seconds: float, fixed: Collection[str]) -> "Budget":
        """Returns the budget, with as many of the config's test rows as the quickest machine has time for."""
        whole = cls(config, load_task(config.task, config.seed), seconds, fixed, {})
        budget = whole
        while not budget._fitting():
            budget = budget._with_fewer_rows()
        if budget is not whole:
            wider = math.sqrt(whole._test_rows / budget._test_rows)
            budget.notes.append(
                f"No machine can test all {whole._test_rows:,} test rows in time, so {budget._test_rows:,} "
                f"are tested. The confidence interval is about {wider:.1f} times as wide."
            )
        return budget

    def best_choices(self, judge: Judge) -> list[Choice]:
        """Returns the few best machines, the chosen one first, and always the best of the paper's."""
        ranked = self._ranked(judge, [sizes[-1] for sizes in self._fitting()])
        best_of_method = {self._method(changes): changes for changes in reversed(ranked)}
        others = [changes for changes in ranked if changes not in best_of_method.values()]
        refined = [self._refined(judge, changes) for changes in best_of_method.values()]
        ranked = self._ranked(judge, refined + others)
        papers = [changes for changes in ranked if self._method(changes) == "paper"]
        for too_slow in [] if papers else self._quickest_of_the_papers():
            papers.append(search(judge, too_slow, self.fixed, fits=lambda changes: True))
        shown = ranked[:_SHOWN] + [changes for changes in papers[:1] if changes not in ranked[:_SHOWN]]
        return [
            Choice(
                changes=self.fewer_rows | changes,
                machine=_in_words(override(self.config, changes)),
                is_the_papers=changes in papers,
                score=judge.score(changes),
                longest_seconds=self._time_s(changes),
                fits=self._fits(changes),
            )
            for changes in shown
        ]

    def _ranked(self, judge: Judge, candidates: list[Changes]) -> list[Changes]:
        """Returns the best first. Of those that chance cannot tell from it, the quickest in light leads."""
        ranked = judge.ranked(candidates)
        tied = [changes for changes in ranked if not judge.is_clearly_better(ranked[0], changes)]
        in_light = [changes for changes in tied if override(self.config, changes).optical_repartitions]
        first = min(in_light or tied, key=self._time_s)
        return [first, *(changes for changes in ranked if changes is not first)]

    def _refined(self, judge: Judge, largest: Changes) -> Changes:
        """Returns this machine in its best size, and with its best settings."""
        sizes = next(each for each in self._fitting() if each[-1] == largest)
        return search(judge, self._ranked(judge, sizes)[0], self.fixed, self._fits)

    def _quickest_of_the_papers(self) -> list[Changes]:
        papers = [sizes[0] for sizes in self._machines() if self._method(sizes[0]) == "paper"]
        return sorted((each for each in papers if self._time_s(each) < math.inf), key=self._time_s)[:1]

    def _fitting(self) -> list[list[Changes]]:
        """Returns each kind of machine in the sizes that fit, from the smallest up."""
        kinds = [list(takewhile(self._fits, sizes)) for sizes in self._machines()]
        different = {repr(sizes[-1]): sizes for sizes in kinds if sizes}  # fixed keys make some alike
        return list(different.values())

    def _machines(self) -> Iterator[list[Changes]]:
        """Yields each encoding with each way of reading it, in its sizes from the smallest up."""
        method = self.config.encoding.method
        is_free = method in _METHODS and "encoding.method" not in self.fixed
        for each in _METHODS if is_free else [method]:
            for reading in _readings(each, Goal.of(self.task)):
                kind = {"encoding.method": each, "training.acquire": self._acquire(each)} | reading
                sizes = self._sizes(each, reading["readout.settles"])
                yield [unless_fixed(kind | size, self.fixed) for size in sizes]

    def _acquire(self, method: str) -> str:
        """Training rows are computed wherever they can be. Trained masks need no key for that."""
        bench = self.config.bench
        has_a_model = not bench.is_real or bench.model.knows_phase
        return "probe" if method == "paper" or (method != "trained" and has_a_model) else "all"

    def _sizes(self, method: str, settles: object) -> list[Changes]:
        if isinstance(settles, int):  # too few readings would tell many classes apart poorly
            fewest = int(math.log2(Goal.of(self.task).outputs))
            return [{"encoding.masks": count} for count in _MASKS if count * settles >= fewest]
        if method in ("random", "trained"):
            return [{"encoding.masks": count} for count in _MASKS]
        if method != "paper":
            return [{}]
        own = self.config.task.components
        fewer = [count for count in _COMPONENTS if count < (own or len(self.task.feature_names))]
        counts = [own] if self.config.encoding.order else [*fewer, own]
        return [{"encoding.masks": 1, "task.components": count} for count in counts]

    def _method(self, changes: Changes) -> str:
        return str(changes.get("encoding.method", self.config.encoding.method))

    def _fits(self, changes: Changes) -> bool:
        return self._least_s <= self.seconds and self._time_s(changes) <= self.seconds

    @property
    def _least_s(self) -> float:
        """A test row takes at least one settle. This spares the plans of runs that are far too long."""
        return self._test_rows * self.config.bench.input_filter.settle_ms / 1000

    def _time_s(self, changes: Changes) -> float:
        """Returns the longest time that `plan` expects, which is infinite for a run that would be refused."""
        key = repr(changes)
        if key not in self._times_s:
            self._times_s[key] = math.inf
            try:
                plan = plan_config(override(self.config, changes), task=self.task)
            except InputError as error:
                self._refusals.append(str(error))
                return math.inf
            if plan.refusal_of_a_real_run:
                self._refusals.append(plan.refusal_of_a_real_run)
            else:
                self._times_s[key] = plan.cost.longest_seconds
        return self._times_s[key]

    def _with_fewer_rows(self) -> "Budget":
        """Returns a budget with fewer test rows. The others become training rows, if the split allows."""
        quickest_s = min(self._times_s.values(), default=self._least_s)
        if quickest_s == math.inf:
            raise InputError(self._refusals[0])
        share = min(self.seconds / quickest_s, _LEAST_CUT)
        config = self.config
        test_fraction = share * (1 - config.training.train_fraction)
        changes: Changes = {"training.train_fraction": round(1 - test_fraction, 6)}
        if self.task.is_test is not None or "training.train_fraction" in self.fixed:
            changes = {"task.rows": int(share * len(self.task.target))}
        if share * self._test_rows < _FEWEST_TEST_ROWS or not unless_fixed(changes, self.fixed):
            raise InputError(
                f"--budget: no run fits into {duration_text(self.seconds)}. With "
                f"{counted(self._test_rows, 'test row')}, the quickest takes at least "
                f"{duration_text(quickest_s)}. Allow more time, or fix fewer settings with --set."
            )
        config = override(config, changes)
        task = load_task(config.task, config.seed) if "task.rows" in changes else self.task
        return Budget(config, task, self.seconds, self.fixed, self.fewer_rows | changes)


def _in_words(config: Config) -> str:
    readout = config.readout
    method = config.encoding.method
    words = [counted(config.encoding.masks, f"{method} mask") if method in _METHODS else "your own encoding"]
    if method == "paper":
        words = ["the paper's machine"]
    if config.task.components:
        words.append(counted(config.task.components, "principal component"))
    if "digital" in readout.modes:
        words.append(f"{readout.nodes} nodes weighted on the PC")
    if "optical" in readout.modes:
        words.append("read out in light")
    if readout.settles:
        words.append(f"{counted(readout.settles, 'settle')} a mask, and a last step on the PC")
    return ", ".join(words)


def _readings(method: str, goal: Goal) -> Iterator[Changes]:
    """Yields the ways of reading a machine out: in light, where nodes cost no time, and then digitally."""
    fewer = [count for count in _SETTLES if method == "trained" and count < goal.outputs]
    for settles in (None, *fewer):
        yield {"readout.modes": ["optical"], "readout.nodes": len(NODES), "readout.settles": settles}
    for nodes in (len(NODES), *_FEWER_NODES):
        yield {"readout.modes": ["digital"], "readout.nodes": nodes, "readout.settles": None}
