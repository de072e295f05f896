"""A user's own rule: a class or a function that makes a scikit-learn estimator."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from labelm.arrays import Bools, Floats
from labelm.config.importing import blaming, load_named
from labelm.errors import InputError
from labelm.learning import Goal, Readout, TrainingSet
from labelm.machine.rules import Predictor, Rule
from labelm.optics.noise import Noise

_KEY = "training.rule"
_SAME_OUTPUT = 1e-5  # of the outputs' range; far below what light resolves
_ROWS_TO_TEST_LINEARITY = 200  # any bend that matters shows among so many, and a slow estimator stays quick


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """A fitted estimator, whose answers are given as the outputs that `goal` decides on."""

    estimator: Any
    goal: Goal
    name: str
    output_sizes: Floats
    """What the outputs were divided by for the estimator."""

    def outputs(self, hidden: Floats) -> Floats:
        """Returns rows × outputs, which are NaN for a row that was not measured."""
        outputs = np.full((len(hidden), self.goal.outputs), np.nan)
        is_known = np.isfinite(hidden).all(axis=1)
        if is_known.any():
            with blaming(self.name):
                outputs[is_known] = self._known_outputs(hidden[is_known])
        self._refuse_unless(np.isfinite(outputs[is_known]))
        return outputs

    def as_readout(self, hidden: Floats) -> Readout | None:
        """Returns the weights that give the same answers as the estimator does around these rows, if any do.

        They are read off its answers, so that a pipeline with a scaler counts as linear too.
        """
        mean = hidden.mean(axis=0)
        step = np.where(np.ptp(hidden, axis=0) > 0, np.ptp(hidden, axis=0), 1.0)
        some = hidden[:: max(len(hidden) // _ROWS_TO_TEST_LINEARITY, 1)]
        trials = np.vstack([some, np.abs(2 * mean - some)])
        with blaming(self.name):
            at_mean = self._margins(mean[None])[0]
            weights = (self._margins(mean + np.diag(step)) - at_mean) / step[:, None]
            margins = self._margins(trials)
            answers = self.goal.decide(self._known_outputs(trials))
        self._refuse_unless(~np.isnan(margins[: len(some)]))  # a classifier would still name a class
        readout = Readout(weights, at_mean - mean @ weights, self.name, 0.0)
        outputs = readout.outputs(trials)
        ranges = np.ptp(margins) if self.goal.classes else np.ptp(margins, axis=0)
        if not (np.abs(outputs - margins) <= _SAME_OUTPUT * ranges).all():
            return None
        if self.goal.kind != "regression" and (self.goal.decide(outputs) != answers).any():
            return None
        return readout

    def _refuse_unless(self, is_a_number: Bools) -> None:
        if not is_a_number.all():
            raise InputError(f"{_KEY}: {self.name} has no finite output for a row. A score counts every row.")

    def _known_outputs(self, hidden: Floats) -> Floats:
        answers = np.asarray(self.estimator.predict(hidden), np.float64)
        if _is_classifier(self.estimator):
            return self.goal.encode(answers.ravel())
        return answers.reshape(len(hidden), self.goal.outputs) * self.output_sizes

    def _margins(self, hidden: Floats) -> Floats:
        """Returns what the estimator decides on, or its answers if it does not tell."""
        is_complete = len(getattr(self.estimator, "classes_", ())) == self.goal.classes > 0
        if not is_complete or not hasattr(self.estimator, "decision_function"):
            return self._known_outputs(hidden)
        margins = np.asarray(self.estimator.decision_function(hidden), np.float64).reshape(len(hidden), -1)
        if margins.shape[1] != self.goal.outputs:
            return self._known_outputs(hidden)
        if self.goal.outputs == 1:
            return margins
        # What the classes have in common decides nothing, but would use up a filter's range.
        return np.asarray(margins - margins.mean(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class OwnRule(Rule):
    """What `training.rule` names. It is called anew for each training."""

    name: str
    seed: int

    @cached_property
    def _make(self) -> Any:
        return load_named(_KEY, self.name)

    def check(self, goal: Goal) -> None:
        """Refuses code that makes no estimator, and a classifier for a target that is a number."""
        estimator = self._new_estimator()
        if _is_classifier(estimator) and goal.kind == "regression":
            raise InputError(
                f"{_KEY}: {self.name} makes a classifier, but this task's target is a number. "
                "Make a regressor, or set task.kind: classification."
            )

    def train(self, rows: TrainingSet, goal: Goal, light_noise: Noise | None = None) -> Predictor:
        """Fits a new estimator. Returns its weights if it is linear, or else the estimator."""
        estimator = self._new_estimator()
        if goal.targets > 1:
            estimator = _for_several_targets(estimator)
        sizes = goal.output_sizes(goal.encode(rows.target))
        if _is_classifier(estimator):
            wanted: Any = rows.target.astype(np.int64)
        else:
            wanted = goal.encode(rows.target) / sizes
            wanted = wanted[:, 0] if goal.outputs == 1 else wanted
        weighting = {"sample_weight": goal.row_weights(rows.target)} if goal.balanced else {}
        with blaming(self.name):
            estimator.fit(rows.hidden.copy(), wanted, **weighting)
        fitted = FittedEstimator(estimator, goal, self.name, sizes)
        return fitted.as_readout(rows.hidden) or fitted

    def _new_estimator(self) -> Any:
        """Its `random_state` is the config's seed unless it has one, so that a replay finds the same."""
        from sklearn.base import clone  # noqa: PLC0415 (too slow for `plan`)

        with blaming(self.name):
            is_made = hasattr(self._make, "fit") and not isinstance(self._make, type)
            estimator = self._make if is_made else self._make()
            if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
                raise InputError(
                    f"{_KEY}: {self.name} makes a {type(estimator).__name__}. "
                    "It must make a scikit-learn estimator, with `fit` and `predict`."
                )
            estimator = clone(estimator, safe=False)
            settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
            unseeded = [name for name in settings if name.endswith("random_state") and settings[name] is None]
            if unseeded:
                estimator.set_params(**dict.fromkeys(unseeded, self.seed % 2**32))
        return estimator


def _for_several_targets(estimator: Any) -> Any:
    """Returns the estimator, or one copy of it for each target if it can learn only one."""
    from sklearn.base import BaseEstimator  # noqa: PLC0415 (too slow for `plan`)
    from sklearn.multioutput import MultiOutputRegressor  # noqa: PLC0415 (too slow for `plan`)
    from sklearn.utils import get_tags  # noqa: PLC0415 (too slow for `plan`)

    if isinstance(estimator, BaseEstimator) and not get_tags(estimator).target_tags.multi_output:
        return MultiOutputRegressor(estimator)
    return estimator


def _is_classifier(estimator: Any) -> bool:
    """An object that does not tell is taken for a regressor."""
    from sklearn.base import BaseEstimator, is_classifier  # noqa: PLC0415 (too slow for `plan`)

    return isinstance(estimator, BaseEstimator) and bool(is_classifier(estimator))
