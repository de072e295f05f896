"""How far one score lies from another on the same rows, and the verdict that follows from that."""

from collections.abc import Mapping

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.dependence import Dependence
from labelm.learning.intervals import paired_interval
from labelm.learning.scoring import Goal, each_score
from labelm.results import Versus

ALSO_TO_BEAT = {
    "majority": "the commonest class",
    "mean": "the training rows' mean",
    "last_value": "the last value",
    "same_rule": "its own rule without the optics",
    "no_mixing": "its own rule without mixing",
}
"""To beat a linear rule is no merit of the light's if one of these does as well."""


def paired_difference(
    goal: Goal,
    target: Floats,
    test_rows: list[Ints],
    predicted: list[Floats],
    other: list[Floats],
    dependence: Dependence,
) -> Versus:
    """Returns the score of `predicted` less that of `other`. The lists hold an array for each repartition."""
    scores = each_score(goal, target, test_rows, predicted)
    mean = float((scores - each_score(goal, target, test_rows, other)).mean())
    tested = np.concatenate(test_rows)
    losses = _row_shares(goal, np.concatenate(predicted), target[tested])
    other_losses = _row_shares(goal, np.concatenate(other), target[tested])

    # A row that was tested in several repartitions counts once, with its mean.
    rows, place, times = np.unique(tested, return_inverse=True, return_counts=True)
    by_row = np.bincount(place, losses - other_losses) / times
    if goal.higher_is_better:
        by_row = -by_row
    independent = dependence.independent_rows(rows, by_row, target[rows] if goal.classes else None)
    by_row += mean - by_row.mean()
    reach = float(np.abs(by_row).max()) if goal.kind == "regression" else 1.0
    return Versus(difference=mean, interval=paired_interval(by_row, independent, reach).tolist())


def _row_shares(goal: Goal, predicted: Floats, target: Floats) -> Floats:
    """Returns what each row adds to the error. A square counts by the slope of the root that is taken."""
    losses = goal.loss_by_target(predicted, target)
    if goal.kind == "regression":
        root = np.sqrt(losses.mean(axis=0))
        losses = losses / (2 * np.where(root > 0, root, 1.0))
    return np.asarray(losses.mean(axis=1))


def verdict(differences: Mapping[str, Versus], metric: str, *, speaks_of_light: bool) -> str:
    """Returns the verdict, given the machine's difference from `linear` and from any of `ALSO_TO_BEAT`.

    `speaks_of_light` is False where a user's code made the fields, since its share is then unknown.
    """
    leads = {name: versus.lead(metric) for name, versus in differences.items()}
    if leads["linear"] < 0:
        return "The best linear rule does better than the machine on these rows."
    if leads["linear"] == 0:
        subject = "light" if speaks_of_light else "machine"
        return f"These rows do not show that the {subject} adds anything to the best linear rule."
    unbeaten = [name for name in ALSO_TO_BEAT if name in leads and leads[name] <= 0]
    if not unbeaten:
        return "The machine beats the best linear rule on these rows."
    rivals = " or ".join(ALSO_TO_BEAT[name] for name in unbeaten)
    finding = f"The machine beats the best linear rule, but is not shown to beat {rivals}."
    if speaks_of_light:
        return f"{finding} These rows do not show that the light adds anything."
    return finding
