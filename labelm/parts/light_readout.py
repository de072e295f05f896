"""Reading one repartition's rows in light, on a bench that may move.

When the bench has moved, the weights are trained for its new state and the anchors are read again. So the
rows may go through several sets of weights. Measuring only fills the log, and the outputs are then taken
from the log, by the same code in a run, a resume and a replay.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from labelm.acquisition import TRIES, Readings
from labelm.arrays import Floats, Ints
from labelm.errors import LabelmError
from labelm.machine.encoding import Inputs
from labelm.optics import CAUSES
from labelm.optics.weights import Response
from labelm.parts.model_check import last_check
from labelm.parts.remeasuring import (
    measured_again,
    rows_to_measure_again,
    spot_check,
    spot_check_rows,
    spot_check_tolerance,
)
from labelm.parts.training import Trainer, moved, weights_for_light
from labelm.parts.weight_set import WeightSet, filters_for
from labelm.session import layout
from labelm.session.layout import Retraining, TrainingRows

_STEPS_PER_ANCHOR = 3  # on a bench that moves, anchors take at most a quarter of the steps in light


@dataclass(frozen=True, eq=False)
class LightJob:
    """Rows to be read through some weights, and what it takes to train those again."""

    first_weights: WeightSet
    trainer: Trainer
    training: Callable[[], TrainingRows | None]
    """Gives the training rows. They are needed only if there is something to measure."""
    response: Response
    inputs: Inputs
    rows: Ints
    """Those of `inputs` to read, in the order of measuring."""


@dataclass(frozen=True, eq=False)
class OpticalOutputs:
    """What the light gave for a job."""

    outputs: Floats
    """Rows × outputs, for all of the job's inputs. NaN where a row was not read."""
    constants: Floats
    """Outputs × (C₊, C₋, C₀), for the first row."""
    anchor_miss: float
    """That of the last round of anchors."""
    retrainings: int


def measure_in_light(job: LightJob) -> None:
    """Reads those of the job's rows that the log lacks."""
    bench = job.trainer.reader.bench
    weight_sets = logged_weight_sets(job)
    is_logged = np.any([each.logged_rows(job.inputs, job.rows).taken for each in weight_sets], axis=0)
    left = job.rows[~is_logged]
    if not len(left) or not bench.can_measure:
        return
    training = _training_rows_so_far(job)
    in_use = _InUse.after(weight_sets)
    has_measured_again = False
    setbacks = 0
    while len(left):
        # Weights that have followed the bench rest on the model, so it is still drawn back to the readings.
        bench.hold_at(training.drift if training else job.first_weights.drift)
        drift, sitting = bench.state()
        # Only so often before a row is read, or a fast bench would get nothing else done.
        may_retrain = bench.corrects and (in_use.steps_since_anchors or setbacks < TRIES // 2)
        if training and may_retrain and bench.has_moved(in_use.weights.drift, drift):
            setbacks += 1
            in_use = _retrained(job, in_use, moved(job.trainer.reader, training, drift), drift)
        elif _needs_anchors(in_use, drift, sitting):
            in_use.read_anchors(drift)
            if training and not has_measured_again and _weights_fail(job, in_use, training):
                has_measured_again = True
                training, which = _corrected_training_rows(job, in_use, training)
                in_use = _retrained(job, in_use, training, bench.state()[0], which)
        else:
            steps_a_row = len(in_use.weights.filters)
            now, later = np.split(left, [max(bench.steps_to_a_reference // steps_a_row, 1)])
            # Where the weights cannot be trained again, only their constants follow the bench.
            meant_for = in_use.weights.drift if training and bench.corrects else in_use.anchored_at
            counts = in_use.weights.measure_rows(job.inputs, now, meant_for)
            left = np.concatenate([now[~counts], later])
            in_use.steps_since_anchors += steps_a_row * len(now) if counts.all() else math.inf
            setbacks = 0 if counts.any() else setbacks + 1
            if setbacks > 2 * TRIES:
                raise LabelmError(
                    "The bench moves by more than faults.drift_db before any row can be read in light. "
                    "Let it warm up, and resume."
                )


def logged_outputs(job: LightJob) -> OpticalOutputs | None:
    """Returns the outputs of the job's rows, as far as the log has them. None if it has none."""
    weight_sets = logged_weight_sets(job)
    outputs = np.full((len(job.inputs), len(job.first_weights.anchor_outputs)), np.nan)
    constants = []
    miss = math.nan
    for weights in weight_sets:
        anchor_rounds = [each for each in weights.logged_anchors() if each.taken.all()]
        if not anchor_rounds:
            continue
        miss = weights.anchor_miss(anchor_rounds[-1], job.trainer.goal)
        rows = job.rows[weights.logged_rows(job.inputs, job.rows).taken]
        if len(rows):
            outputs[rows], first = weights.outputs(weights.logged_rows(job.inputs, rows), anchor_rounds)
            constants.append(first)
    if not constants:
        return None
    return OpticalOutputs(outputs, constants[0], miss, retrainings=len(weight_sets) - 1)


def logged_weight_sets(job: LightJob) -> list[WeightSet]:
    """Returns the first weights, and those of each retraining that the session holds."""
    later = [_weights_of(job, number, each) for number, each in enumerate(_logged_retrainings(job), 1)]
    return [job.first_weights, *later]


@dataclass
class _InUse:
    """The weights that are on the filter now, and how fresh their anchors are."""

    weights: WeightSet
    retrainings: int
    anchor_rounds: list[Readings] = field(default_factory=list)
    anchored_at: Floats = field(default_factory=lambda: np.zeros(len(CAUSES)))
    steps_since_anchors: float = 0

    @classmethod
    def after(cls, logged: list[WeightSet]) -> "_InUse":
        return cls(logged[-1], len(logged) - 1, logged[-1].logged_anchors(), steps_since_anchors=math.inf)

    @property
    def anchors(self) -> Readings | None:
        """The latest round that was finished."""
        return next((each for each in reversed(self.anchor_rounds) if each.taken.all()), None)

    def read_anchors(self, drift: Floats) -> None:
        self.anchor_rounds.append(self.weights.measure_anchors(len(self.anchor_rounds)))
        self.anchored_at = drift
        self.steps_since_anchors = 0


def _needs_anchors(in_use: _InUse, drift: Floats, sitting: int) -> bool:
    """Each sitting reads its own. On a bench that moves they are read again, since no model is exact."""
    bench = in_use.weights.reader.bench
    if in_use.anchors is None or in_use.anchors.sitting[0] != sitting:
        return True
    if not bench.corrects and in_use.steps_since_anchors and bench.has_moved(in_use.anchored_at, drift):
        return True
    return bool(drift.any()) and in_use.steps_since_anchors > _STEPS_PER_ANCHOR * in_use.anchors.steps.size


def _weights_fail(job: LightJob, in_use: _InUse, training: TrainingRows) -> bool:
    """The first anchors set the standard, if the bench is as it was for a training on readings."""
    reader = job.trainer.reader
    bench = reader.bench
    anchors = in_use.anchor_rounds[-1]
    miss = in_use.weights.anchor_miss(anchors, job.trainer.goal)
    usual_miss = layout.USUAL_MISS.of(job.first_weights.label)
    check = last_check(bench)
    is_modelled = check is not None and check.accepted
    has_moved = anchors.sitting[0] > 0 and bench.state()[0].any()
    if not has_moved and not is_modelled:
        bench.decide(usual_miss, lambda: miss)
    allowed = in_use.weights.largest_usual_miss(anchors, job.trainer.goal, bench.find(usual_miss))
    if bench.planning or miss <= allowed:
        return False
    if is_modelled:
        return True
    # Anchors are few, and miss by chance too. A few rows tell whether many would help.
    name = f"proof {in_use.weights.label}.{len(in_use.anchor_rounds)}"
    which = spot_check_rows(training)
    return spot_check(reader, training, name, which) > spot_check_tolerance(reader, training, which)


def _corrected_training_rows(
    job: LightJob, in_use: _InUse, training: TrainingRows
) -> tuple[TrainingRows, Ints]:
    reader = job.trainer.reader
    which = rows_to_measure_again(reader, training)
    text = f"The optical outputs of training rows are off. Measuring {len(which)} training rows again."
    reader.bench.warn(text, "retraining")
    name = f"retraining {_label(job, in_use.retrainings + 1)}"
    return measured_again(reader, training, name, which) or training, which


def _retrained(
    job: LightJob, in_use: _InUse, training: TrainingRows, drift: Floats, measured: Ints | None = None
) -> _InUse:
    reader = job.trainer.reader
    number = in_use.retrainings + 1

    def retrain() -> Retraining:
        trained = weights_for_light([job.trainer], [training])
        which = np.empty(0, np.int64) if measured is None else measured
        return Retraining(trained, filters_for(reader, trained, job.response), drift, which)

    retraining = reader.bench.decide(layout.RETRAINING.of(_label(job, number)), retrain)
    return _InUse(_weights_of(job, number, retraining), number)


def _training_rows_so_far(job: LightJob) -> TrainingRows | None:
    """Returns the training rows, with the corrections that earlier sittings measured."""
    training = job.training()
    for number, retraining in enumerate(_logged_retrainings(job), 1):
        if training and len(retraining.measured):
            name = f"retraining {_label(job, number)}"
            training = measured_again(job.trainer.reader, training, name, retraining.measured)
    return training


def _logged_retrainings(job: LightJob) -> list[Retraining]:
    found: list[Retraining] = []
    while True:
        retraining = job.trainer.reader.bench.find(layout.RETRAINING.of(_label(job, len(found) + 1)))
        if retraining is None:
            return found
        found.append(retraining)


def _weights_of(job: LightJob, number: int, retraining: Retraining) -> WeightSet:
    label = _label(job, number)
    return WeightSet.of(
        job.trainer.reader, label, retraining.weights, retraining.filters, 0, retraining.drift
    )


def _label(job: LightJob, retraining: int) -> str:
    return f"{job.first_weights.label}.{retraining}"
