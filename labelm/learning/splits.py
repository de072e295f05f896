"""Which rows train and which test, so that no test row is given away by a training row."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from labelm.arrays import Bools, Floats, Ints
from labelm.errors import InputError, question
from labelm.learning.dependence import (
    INDEPENDENT,
    Dependence,
    apparent_dependence,
    correlations,
    likely_dependence,
    same_rows,
    series_of,
    stated_dependence,
)
from labelm.tasks import Task
from labelm.wording import counted

SplitChoice = Literal["auto", "random", "stratified", "time"]

FOLDS = 5  # as scikit-learn has by default
_STRATA = 5  # of a number; ten rows then give each stratum the two that it needs
_MOST_GAP = 0.1  # of the rows; a trend is never forgotten
_MOST_COPIES = 0.5  # of the training rows; a table that was pasted in twice stays within this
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
        used = np.setdiff1d(np.arange(len(task.target)), self.unused)
        groups = used if self.dependence.groups is None else self.dependence.groups[used]
        strata = _strata(task, used, groups) if self.kind == "stratified" else None
        is_training = np.zeros((count, len(task.target)), bool)
        is_training[:, used] = _shuffled(groups, strata, train_fraction, count, seed)
        return is_training

    @property
    def scaled_on(self) -> Bools | slice:
        """The rows that scaling may see. All, where one recording has to serve many repartitions."""
        return slice(None) if self.is_test is None else self.others(self.is_test)

    def others(self, side: Bools) -> Bools:
        """The test rows for these training rows, or the reverse."""
        others = ~side
        others[..., self.unused] = False
        return others

    def noting(self, note: str, unused: ArrayLike = ()) -> "Split":
        """Returns the split with one more note, and without these further rows."""
        unused = np.union1d(self.unused, unused).astype(np.int64)
        return replace(self, unused=unused, notes=(*self.notes, note))

    def together(self, rows: Ints) -> Ints | None:
        """For cross-validation within these training rows: those that share a number stay in one fold."""
        groups = self.dependence.groups
        series = self.dependence.series
        if self.kind == "random":
            return None
        if groups is not None:
            return groups[rows]
        if series is None:
            return None
        place, length = _places(series[rows])
        return place * FOLDS // length


def repartition(rows: int, train_fraction: float, count: int, seed: int) -> Bools:
    """The paper's random split."""
    train_rows = round(rows * train_fraction)
    return np.array(
        [np.random.default_rng([seed, 3, n]).permutation(rows) < train_rows for n in range(count)]
    )


def choose_split(task: Task, choice: SplitChoice, train_fraction: float, *, detect: bool = True) -> Split:
    """Returns the split that the table calls for. If its rows only look dependent, `auto` asks.

    Without `detect`, the rows are independent unless they have groups or are windows.
    """
    if not detect and task.groups is None and not task.overlap and choice != "time":
        return Split("stratified" if choice == "stratified" else "random")
    if task.is_test is not None and choice == "auto":
        return _fixed(task, task.is_test)
    notes = [] if task.is_test is None else [f"training.split is {choice}, so the fixed split is not used."]
    stated, why = stated_dependence(task)
    if choice == "time":
        return _in_time(task, choice, train_fraction, notes)
    if choice == "auto" and stated.series is not None:
        return _in_time(task, choice, train_fraction, [f"{why} {_OVERRULE}"])

    _, doubt = apparent_dependence(task)
    if doubt and choice == "auto":
        raise _question(task, doubt)
    is_declared = task.groups is not None and not task.named_groups
    keeps_groups = stated.groups is not None and (choice != "random" or is_declared)
    ignored = doubt if keeps_groups else doubt or why
    if ignored:
        notes.append(
            f"{ignored} training.split: {choice} puts such rows on both sides, so the score can be too good."
        )
    if not keeps_groups:
        kind = "stratified" if choice == "stratified" else "random"
        return Split(kind, likely_dependence(task) if doubt else stated, notes=tuple(notes))

    assert stated.groups is not None
    _refuse_classes_of_one_group(task, stated.groups, why, is_declared)
    note = f"{why} Each of the {len(np.unique(stated.groups))} groups stays on one side of the split."
    notes.append(note if is_declared else f"{note} {_OVERRULE}")
    split = Split("stratified" if choice == "stratified" else "grouped", stated, notes=tuple(notes))
    if task.groups is None or choice == "random":
        return split
    copies = _copies(task)
    first_of_its_kind = np.unique(copies, return_index=True)[1][copies]
    is_copy = task.groups != task.groups[first_of_its_kind]
    return _without_copies(task, split, choice, is_copy, "a row of another group")


def folds(target: Floats, together: Ints | None = None, shuffle: np.random.Generator | None = None) -> Bools:
    """Folds × rows, True for a training row. Rows are dealt out by target, so that the folds are alike."""
    if together is None or np.ptp(together) == 0:
        together = np.arange(len(target))
    target = target.reshape(len(target), -1)[:, 0]  # rows can be put in order by only one of several
    _, firsts, unit = np.unique(together, return_index=True, return_inverse=True)
    ties = np.arange(len(firsts)) if shuffle is None else shuffle.permutation(len(firsts))
    fold = (np.argsort(np.lexsort((ties, target[firsts]))) % FOLDS)[unit]
    return np.asarray(fold != np.unique(fold)[:, None])


def _question(task: Task, doubt: str) -> InputError:
    problem = f"{task.source}: {doubt} A random split could flatter the score."
    answers = {}
    if task.possible_groups:
        answers[f"task.group={task.possible_groups}"] = "rows from one patient or sample share this column"
    else:
        problem += " If they are repeats, name the column of their patient or sample in task.group."
    answers["training.split=time"] = "the rows are in time order, and the last are to be tested"
    answers["training.split=random"] = "the rows are independent, or you mean to interpolate between them"
    return question(problem, answers)


def _refuse_classes_of_one_group(task: Task, groups: Ints, why: str, is_declared: bool) -> None:
    """A class that lies in one group is never both learnt and tested, so its rows are always wrong."""
    if not task.classes or np.ptp(groups) == 0:
        return
    is_lone = np.array([np.ptp(groups[task.target == each]) == 0 for each in np.unique(task.target)])
    if 2 * is_lone.sum() <= len(is_lone):
        return
    problem = (
        f"{task.source}: {why} Of the {len(is_lone)} classes, {is_lone.sum()} lie in one group each, "
        "so they cannot be both learnt and tested."
    )
    if is_declared:
        raise InputError(f"{problem} Add groups, or remove task.group.")
    raise question(problem, {"training.split=random": "the task is to recall what was trained"})


def _fixed(task: Task, is_test: Bools) -> Split:
    """The user chose this split, so only `task.group` changes it."""
    notes = [f"The split is fixed, with {counted(is_test.sum(), 'test row')}."]
    same = same_rows(task.features)
    copied = np.isin(same[is_test], same[~is_test]).sum()
    if copied:
        found = counted(copied, "test row repeats", "test rows repeat")
        notes.append(f"{found} the features of a training row, which can flatter the score.")
    return _without_shared_groups(task, Split("fixed", likely_dependence(task), is_test, notes=tuple(notes)))


def _in_time(task: Task, choice: SplitChoice, train_fraction: float, notes: list[str]) -> Split:
    series = series_of(task)
    place, length = _places(series)
    first_test = np.rint(length * train_fraction)
    by_class = bool(np.ptp(series))
    gap = task.overlap or min(_memory(task, by_class), int(_MOST_GAP * length.min()))
    is_test = place >= first_test
    is_held_out = place >= first_test - gap
    each = ", from each class," if by_class else ""
    text = f"The split is in time: the last {is_test.sum()} rows{each} are tested, after a gap of {gap}."
    unused = np.flatnonzero(is_held_out & ~is_test)
    split = Split("time", Dependence(task.groups, series), is_test, unused, (" ".join([text, *notes]),))
    copies = _copies(task)
    is_copy = ~is_held_out & np.isin(copies, copies[is_held_out])
    return _without_copies(task, _without_shared_groups(task, split), choice, is_copy, "a row held out")


def _memory(task: Task, by_class: bool) -> int:
    """Returns the rows that it takes to forget the target; within a class, the features."""
    signals = task.features[task.target == task.target[0]] if by_class else task.target_columns
    return max(len(correlations(signal)) for signal in signals.T) + 1


def _copies(task: Task) -> Ints:
    """Returns a number for each row. Rows that agree in features and target share theirs."""
    return same_rows(np.column_stack([same_rows(task.features), task.target]))


def _without_copies(task: Task, split: Split, choice: SplitChoice, is_copy: Bools, original: str) -> Split:
    """Leaves out copies that could train while their original is tested. Very many may be no accident."""
    count = is_copy.sum()
    if not count:
        return split
    may_train = len(is_copy) if split.is_test is None else np.count_nonzero(~split.is_test)
    found = f"{counted(count, 'row repeats', 'rows repeat')} {original}"
    if count <= _MOST_COPIES * may_train:
        return split.noting(f"{found}. Such rows are left out.", np.flatnonzero(is_copy))
    if choice == "auto":
        answer = "training.split=time" if split.kind == "time" else "training.split=random"
        raise question(
            f"{task.source}: {found}, which would flatter the score. If they were pasted in, remove them.",
            {answer: "rows recur by nature, as in a series of bits, and may be on both sides"},
        )
    return split.noting(f"{found}, so the score can be too good.")


def _without_shared_groups(task: Task, split: Split) -> Split:
    """Leaves out the training rows whose `task.group` has test rows. Groups known by name get a note."""
    if task.groups is None:
        return split
    assert split.is_test is not None
    is_training = split.others(split.is_test)
    shared = np.flatnonzero(is_training & np.isin(task.groups, task.groups[split.is_test]))
    if not len(shared):
        return split
    if task.named_groups:
        sharing = counted(len(shared), "training row shares its", "training rows share their")
        found = f"{sharing} {task.named_groups!r} with a test row"
        return split.noting(f"{found}, which can flatter the score. task.group would leave them out.")
    if len(shared) == is_training.sum():
        raise InputError(
            f"With this {split.kind} split, every group of task.group has test rows, so none is left to "
            "train on. Remove task.group, or choose another split."
        )
    found = counted(len(shared), "training row is", "training rows are")
    return split.noting(f"{found} left out, since the same group has test rows.", shared)


def _places(series: Ints) -> tuple[Ints, Ints]:
    """Each row's place in its series, from 0, and the length of that series."""
    _, number, lengths = np.unique(series, return_inverse=True, return_counts=True)
    in_order = np.argsort(np.argsort(number, kind="stable"))
    return in_order - (np.cumsum(lengths) - lengths)[number], lengths[number]


def _strata(task: Task, rows: Ints, groups: Ints) -> Floats:
    """Returns each group's stratum: its first row's class, or the fifth that its target lies in."""
    firsts = rows[np.unique(groups, return_index=True)[1]]
    target: Floats = task.target_columns[firsts, 0]
    if task.kind != "regression":
        return target
    ranks = np.argsort(np.argsort(target, kind="stable"))
    return np.asarray(np.floor(ranks * _STRATA / len(target)))


def _shuffled(groups: Ints, strata: Floats | None, fraction: float, count: int, seed: int) -> Bools:
    """Returns repartitions × rows, True for a training row. Whole groups are drawn."""
    _, firsts, unit = np.unique(groups, return_index=True, return_inverse=True)
    if len(firsts) < 2:
        raise InputError("All rows are in one group, so none is left to test. Change task.group.")
    training = int(np.clip(round(len(firsts) * fraction), 1, len(firsts) - 1))
    testing = len(firsts) - training
    rng = np.random.RandomState(np.random.MT19937([seed, 3]))
    if strata is None:
        return np.array([np.isin(unit, rng.permutation(len(firsts))[testing:]) for _ in range(count)])

    from sklearn.model_selection import StratifiedShuffleSplit  # noqa: PLC0415 (too slow for `plan`)

    sizes = np.unique(strata, return_counts=True)[1]
    if sizes.min() < 2 or min(training, testing) < len(sizes):
        drawn = "rows" if len(firsts) == len(unit) else "groups"
        raise InputError(
            f"training.split is stratified, but there are too few {drawn} to put every class on both "
            "sides. Use auto, or add rows."
        )
    splitter = StratifiedShuffleSplit(count, train_size=training, test_size=testing, random_state=rng)
    return np.array([np.isin(unit, chosen) for chosen, _ in splitter.split(firsts, strata)])
