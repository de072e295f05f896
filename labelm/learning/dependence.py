"""How rows depend on each other: as groups, as copies, or as neighbours in time."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.resemblance import drifts, neighbours_are_alike, some_columns, tight_clusters
from labelm.tasks import Task

_FORGOTTEN = 0.1  # an autocorrelation that leaves 1 % of the variance
_NODES_BESIDE_FEATURES = 16  # such a thing shows in most nodes, and among hundreds one seems to by chance
_IN_THE_WHOLE = "This is a sample of a table whose rows seem to depend on each other."


@dataclass(frozen=True, eq=False)
class Dependence:
    """Rows that share a number in `groups` are alike. Those that share one in `series` follow each other."""

    groups: Ints | None = None
    series: Ints | None = None

    def independent_rows(self, rows: Ints, values: Floats, classes: Floats | None = None) -> float:
        """How many independent rows a mean of `values` is worth. `rows` ascend; both arrays are theirs.

        A group counts as one row, and unequal groups as fewer than their number.
        """
        if self.groups is not None:
            return float(len(rows) ** 2 / (np.unique(self.groups[rows], return_counts=True)[1] ** 2).sum())
        if self.series is None:
            return len(rows)
        count = len(rows) / (1 + 2 * correlations(values).sum())
        if classes is not None and np.ptp(classes) > 0:
            # Errors that never occur show no correlation, but a long run of one class is still one event.
            changes_by_chance = 1 - ((np.unique(classes, return_counts=True)[1] / len(rows)) ** 2).sum()
            count = min(count, (np.count_nonzero(np.diff(classes)) + 1) / changes_by_chance)
        return float(max(count, 1))


INDEPENDENT = Dependence()


def stated_dependence(task: Task) -> tuple[Dependence, str]:
    """Returns what the table itself says of its rows, and that as a sentence."""
    if task.named_groups:
        return Dependence(task.groups), f"The column {task.named_groups!r} names groups."
    if task.groups is not None:
        return Dependence(task.groups), "task.group is set."
    if task.overlap:
        return Dependence(series=series_of(task)), "The rows are windows of a series, and overlap."
    if task.clock:
        return Dependence(series=series_of(task)), f"The column {task.clock!r} is a clock."
    copies = same_rows(task.features)
    repeats = len(copies) - len(np.unique(copies))
    if repeats:
        return Dependence(copies), f"{repeats} of the {len(copies)} rows repeat the features of another."
    return INDEPENDENT, ""


def apparent_dependence(task: Task) -> tuple[Dependence, str]:
    """Returns what the rows look like where the table names no groups and no time, and that as a sentence."""
    if _has_groups_of_rows(task) or task.overlap or task.clock:
        return INDEPENDENT, ""
    # Copies next to each other would pass for a smooth signal.
    copies = same_rows(task.features)
    firsts = np.unique(copies, return_index=True)[1]
    distinct = task if len(firsts) == len(task.target) else task.take(firsts)  # spares a large table's copy
    tables = [distinct.features]
    if distinct.nodes is not None and task.nodes is not task.features:
        # They may hold a drift, or a sample's trace, that no feature shows.
        tables.append(some_columns(distinct.nodes, _NODES_BESIDE_FEATURES))
    for table, target in product(tables, distinct.target_columns.T):
        if neighbours_are_alike(table, target, bool(task.classes)):
            reason = "Neighbouring rows resemble each other, as in a time series or in repeats on one sample."
            return Dependence(series=series_of(task)), reason
    if distinct.nodes is not None and task.is_sorted_by_class and drifts(distinct.nodes, distinct.target):
        reason = (
            "The classes follow each other, and the nodes drift within each. That can give the class away."
        )
        return Dependence(series=series_of(task)), reason
    for table in tables:
        clusters = tight_clusters(table, len(task.classes))
        if clusters is not None:
            reason = "Most rows lie in tight clusters, as repeats on one sample do."
            return Dependence(clusters[copies]), reason
    if task.possible_groups:
        return INDEPENDENT, f"Rows that agree in column {task.possible_groups} agree in their target."
    return INDEPENDENT, next((note for note in task.notes if note.startswith(_IN_THE_WHOLE)), "")


def as_a_sample_of(whole: Task, sample: Task) -> Task:
    """Returns the sample, with a note if the whole looks dependent. `apparent_dependence` heeds that note.

    Sampling thins out the repeats until they no longer show, and yet they flatter the score.
    """
    _, doubt = apparent_dependence(whole)
    return replace(sample, notes=(*sample.notes, f"{_IN_THE_WHOLE} {doubt}")) if doubt else sample


def _has_groups_of_rows(task: Task) -> bool:
    """Returns whether most rows share their group with another. An id that seldom recurs explains nothing."""
    if task.groups is None:
        return False
    return bool(np.mean(np.bincount(task.groups)[task.groups] > 1) > 0.5)


def likely_dependence(task: Task) -> Dependence:
    """Returns what an interval should allow for: what the rows look like, or else what the table says."""
    apparent, _ = apparent_dependence(task)
    return stated_dependence(task)[0] if apparent is INDEPENDENT else apparent


def series_of(task: Task) -> Ints:
    """Returns each row's series, for rows in time order. Classes recorded one after another are one each."""
    if task.is_sorted_by_class and not task.overlap:
        return task.target.astype(np.int64)
    return np.zeros(len(task.target), np.int64)


def same_rows(table: Floats) -> Ints:
    """Returns a number for each row, counted in the order of first appearance. Equal rows share theirs."""
    seen: dict[int, int] = {}
    # Adding zero makes −0.0 into 0.0. Hashes spare a second copy of a wide table.
    return np.array([seen.setdefault(hash((row + 0.0).tobytes()), len(seen)) for row in table])


def correlations(series: Floats) -> Floats:
    """Returns the autocorrelation at lags from 1, up to where it has died away."""
    if np.ptp(series) == 0:
        return np.empty(0)
    power = np.abs(np.fft.rfft(series - series.mean(), 2 * len(series))) ** 2
    products = np.fft.irfft(power)[: len(series)]
    # Some lag is negative, since those of a centred series sum to −1/2.
    return np.asarray(products[1 : np.argmax(products < _FORGOTTEN * products[0])] / products[0])
