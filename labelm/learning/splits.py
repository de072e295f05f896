"""Which rows train and which test, so that no test row is given away by a training row."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.errors import InputError
from labelm.learning.dependence import (
    INDEPENDENT,
    Dependence,
    correlations,
    find_copies,
    follow_in_time,
    is_sorted_by_class,
    same_rows,
)
from labelm.tasks import Task

SplitChoice = Literal["auto", "random", "stratified", "time"]

FOLDS = 5
_STRATA = 5
_MOST_GAP = 0.1
_OVERRULE = "training.split: random overrules this."


@dataclass(frozen=True, eq=False)
class Split:
    """A way to divide a task's rows: `random`, `stratified`, `grouped`, `time` or `fixed`.

    `dependence` is what is known of the rows, whether or not this kind of split heeds it.
    """

    kind: str = "random"
    dependence: Dependence = INDEPENDENT
    is_test: Bools | None = None
    """For the kinds that have one repartition."""
    unused: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Rows that neither train nor test, such as the gap in time."""
    notes: tuple[str, ...] = ()

    def draw(self, task: Task, train_fraction: float, count: int, seed: int) -> Bools:
        """Repartitions × rows, True for a training row. Asking for more changes no earlier one."""
        if self.is_test is not None:
            return self.others(self.is_test)[None]
        if self.kind == "random":
            return repartition(len(task.target), train_fraction, count, seed)
        return _shuffled(task, self.dependence.groups, self.kind, train_fraction, count, seed)

    @property
    def scaled_on(self) -> Bools | slice:
        """The rows that scaling may see. All, where one recording has to serve many repartitions."""
        return slice(None) if self.is_test is None else self.others(self.is_test)

    def others(self, side: Bools) -> Bools:
        """The test rows for these training rows, or the reverse."""
        others = ~side
        others[..., self.unused] = False
        return others

    def together(self, rows: Ints) -> Ints | None:
        """For cross-validation within these training rows: those that share a number stay in one fold."""
        groups, series = self.dependence.groups, self.dependence.series
        if self.kind == "random" or (groups is None and series is None):
            return None
        if groups is not None:
            return groups[rows]
        assert series is not None
        place, length = _places(series[rows])
        return place * FOLDS // length


def repartition(rows: int, train_fraction: float, count: int, seed: int) -> Bools:
    """The paper's random split."""
    train_rows = round(rows * train_fraction)
    return np.array(
        [np.random.default_rng([seed, 3, n]).permutation(rows) < train_rows for n in range(count)]
    )


def choose_split(task: Task, choice: SplitChoice, train_fraction: float, *, detect: bool = True) -> Split:
    """Without `detect`, rows depend on each other only as far as the task declares."""
    found, why = find_dependence(task, detect)
    if task.is_test is not None and choice == "auto":
        return _fixed(task, task.is_test, found)
    notes = [] if task.is_test is None else [f"training.split is {choice}, so the fixed split is not used."]
    if choice == "time":
        found = Dependence(task.groups, np.zeros(len(task.target), np.int64))
        return _in_time(task, found, train_fraction, notes)
    is_declared = task.groups is not None
    if choice == "auto" and found.series is not None and not is_declared:
        return _in_time(task, found, train_fraction, [f"{why} {_OVERRULE}"])
    if found.groups is not None and (choice != "random" or is_declared):
        advice = "" if is_declared else f" {_OVERRULE}"
        notes.append(
            f"{why} Each of the {len(np.unique(found.groups))} groups stays on one side of the split.{advice}"
        )
        return Split("stratified" if choice == "stratified" else "grouped", found, notes=tuple(notes))
    if why:
        notes.append(
            f"{why} training.split: {choice} puts such rows on both sides, so the score can be too good."
        )
    return Split("stratified" if choice == "stratified" else "random", found, notes=tuple(notes))


def folds(target: Floats, together: Ints | None = None, shuffle: np.random.Generator | None = None) -> Bools:
    """Folds × rows, True for a training row. Rows are dealt out by target, so that the folds are alike."""
    if together is None or np.ptp(together) == 0:
        together = np.arange(len(target))
    target = target.reshape(len(target), -1)[:, 0]  # rows can be put in order by only one of several
    _, firsts, unit = np.unique(together, return_index=True, return_inverse=True)
    ties = np.arange(len(firsts)) if shuffle is None else shuffle.permutation(len(firsts))
    fold = (np.argsort(np.lexsort((ties, target[firsts]))) % FOLDS)[unit]
    return np.asarray(fold != np.unique(fold)[:, None])


def find_dependence(task: Task, detect: bool = True) -> tuple[Dependence, str]:
    """With the reason, as a sentence."""
    if task.groups is not None:
        return Dependence(task.groups), "task.group is set."
    if task.overlap:
        return Dependence(
            series=np.zeros(len(task.target), np.int64)
        ), "The rows are windows of a series, and overlap."
    if not detect:
        return INDEPENDENT, ""
    rows, has_classes = len(task.target), bool(task.classes)
    copies = find_copies(task.features, len(task.classes))
    # Copies that stand next to each other would pass for a smooth signal.
    kept = slice(None) if copies is None else np.sort(np.unique(copies, return_index=True)[1])
    features = task.features[kept]
    if any(follow_in_time(features, target, has_classes) for target in task.target_columns[kept].T):
        by_class = has_classes and is_sorted_by_class(task.target)
        series = task.target.astype(np.int64) if by_class else np.zeros(rows, np.int64)
        return Dependence(series=series), "Neighbouring rows resemble each other, as in a time series."
    if copies is None:
        return INDEPENDENT, ""
    surplus = rows - len(np.unique(copies))
    return Dependence(copies), f"{surplus} of the {rows} rows repeat the features of another, or nearly."


def _fixed(task: Task, is_test: Bools, found: Dependence) -> Split:
    split = Split("fixed", found, is_test, notes=(f"The split is fixed, with {is_test.sum()} test rows.",))
    same = same_rows(task.features)
    if copied := np.isin(same[is_test], same[~is_test]).sum():
        note = f"{copied} test rows repeat the features of a training row, which can flatter the score."
        split = replace(split, notes=(*split.notes, note))
    return split if task.groups is None else _without_shared_groups(split, is_test, task.groups)


def _in_time(task: Task, found: Dependence, train_fraction: float, notes: list[str]) -> Split:
    assert found.series is not None
    place, length = _places(found.series)
    first_test = np.rint(length * train_fraction)
    by_class = bool(np.ptp(found.series))
    gap = task.overlap or min(_memory(task, by_class), int(_MOST_GAP * length.min()))
    is_test = place >= first_test
    each = ", from each class," if by_class else ""
    text = f"The split is in time: the last {is_test.sum()} rows{each} are tested, after a gap of {gap}."
    unused = np.flatnonzero(~is_test & (place >= first_test - gap))
    split = Split("time", found, is_test, unused, (" ".join([text, *notes]),))
    return split if task.groups is None else _without_shared_groups(split, is_test, task.groups)


def _memory(task: Task, by_class: bool) -> int:
    """The rows that it takes to forget the target; within a class, the features."""
    if not by_class:
        return max(len(correlations(target)) for target in task.target_columns.T) + 1
    return max(len(correlations(column)) for column in task.features[task.target == task.target[0]].T) + 1


def _without_shared_groups(split: Split, is_test: Bools, groups: Ints) -> Split:
    is_training = split.others(is_test)
    shared = np.flatnonzero(is_training & np.isin(groups, groups[is_test]))
    if len(shared) == is_training.sum():
        raise InputError(
            f"With this {split.kind} split, every group of task.group has test rows, so none is left to "
            "train on. Remove task.group, or choose another split."
        )
    note = f"{len(shared)} training rows are left out, since their group has test rows."
    notes = (*split.notes, note) if len(shared) else split.notes
    return replace(split, unused=np.union1d(split.unused, shared), notes=notes)


def _places(series: Ints) -> tuple[Ints, Ints]:
    """Each row's place in its series, from 0, and the length of that series."""
    _, number, lengths = np.unique(series, return_inverse=True, return_counts=True)
    in_order = np.argsort(np.argsort(number, kind="stable"))
    return in_order - (np.cumsum(lengths) - lengths)[number], lengths[number]


def _shuffled(task: Task, groups: Ints | None, kind: str, fraction: float, count: int, seed: int) -> Bools:
    """Whole groups are drawn. A group's stratum is that of its first row."""
    from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

    groups = np.arange(len(task.target)) if groups is None else groups
    _, firsts, unit = np.unique(groups, return_index=True, return_inverse=True)
    if len(firsts) < 2:
        raise InputError("All rows are in one group, so none is left to test. Change task.group.")
    strata = task.target_columns[firsts, 0]
    if task.kind == "regression":
        strata = np.floor(np.argsort(np.argsort(strata, kind="stable")) * _STRATA / len(strata))
    training = int(np.clip(round(len(firsts) * fraction), 1, len(firsts) - 1))
    sizes = np.unique(strata, return_counts=True)[1]
    if kind == "stratified" and (sizes.min() < 2 or min(training, len(firsts) - training) < len(sizes)):
        drawn = "rows" if len(firsts) == len(unit) else "groups"
        raise InputError(
            f"training.split is stratified, but there are too few {drawn} to put every class on both sides. "
            "Use auto, or add rows."
        )
    splitter = (StratifiedShuffleSplit if kind == "stratified" else ShuffleSplit)(
        count,
        train_size=training,
        test_size=len(firsts) - training,
        random_state=np.random.RandomState(np.random.MT19937([seed, 3])),
    )
    return np.array([np.isin(unit, chosen) for chosen, _ in splitter.split(firsts, strata)])
