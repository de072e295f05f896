"""Reading rows in light, on a bench that may move.

When the bench has moved, the weights are trained for its new state and the anchors are read again. So the
rows may go through several sets of weights. Measuring only fills the log, and the outputs are then taken
from the log, by the same code in a run, a resume and a replay.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from labelm.acquisition import TRIES, Readings
from labelm.arrays import Floats, Ints
from labelm.errors import LabelmError, Stop
from labelm.experiment.design import last_check
from labelm.experiment.hidden_layer import (
    Trainer,
    measured_again,
    moved,
    rows_to_measure_again,
    spot_check,
    spot_check_rows,
    spot_check_tolerance,
)
from labelm.experiment.in_light.response import measure_response
from labelm.experiment.in_light.weight_set import WeightSet, filters_for
from labelm.experiment.in_light.weight_sets import WeightSets
from labelm.machine.encoding import Inputs
from labelm.optics import CAUSES
from labelm.optics.weights import KnownResponses
from labelm.session import layout
from labelm.session.layout import OpticalWeights, TrainingRows

_FIRST_ROWS = 24  # the test of each reading learns from these what is usual, so a reference follows soon


@dataclass(frozen=True, eq=False)
class LightJob:
    """One repartition's rows to be read in light, and what it takes to train their weights again."""

    trainer: Trainer
    training: Callable[[], TrainingRows | None]
    """Gives the training rows. They are needed only if there is something to measure."""
    inputs: Inputs
    rows: Ints
    """Those of `inputs` to read, in the order of measuring."""


@dataclass(frozen=True, eq=False)
class OpticalOutputs:
    """What the light gave for a job."""

    outputs: Floats
    """Rows × outputs, for all of the job's inputs. NaN where a row was not read."""
    constants: Floats
    """Sums × (one for each photodiode, and C₀), for the first row."""
    anchor_miss: float
    """That of the last round of anchors."""
    retrainings: int


def read_jobs(
    jobs: Sequence[LightJob], trained: OpticalWeights, responses: KnownResponses, call: int = 0
) -> list[OpticalOutputs]:
    """Puts each job's weights on the readout filter, reads its rows, and returns what the log then has.

    `trained` has weights for each job. The filter's response is measured and added to `responses`, unless
    that has it. `call` counts how often the procedure has read in light before.
    """
    reader = jobs[0].trainer.reader
    station = reader.station
    nodes = tuple(reader.notches.nodes.tolist())
    if nodes not in responses:
        responses[nodes] = measure_response(
            reader, trained.bright, f"response {call}" if call else "response"
        )
    response = responses[nodes]
    if response is None:
        return []
    slot = layout.WEIGHT_FILTERS_OF.of(f"_{call}" if call else "")
    filters = station.decide(slot, lambda: filters_for(reader, trained, response))
    found = []
    for number, job in enumerate(jobs):
        label = f"{call}-{number}" if call else str(number)
        first = WeightSet.of(job.trainer.reader, label, trained, filters, number, trained.drift)
        weight_sets = WeightSets(first, job.trainer, response)
        _measure(job, weight_sets)
        found.append(_logged_outputs(job, weight_sets))
    return [each for each in found if each]


def _measure(job: LightJob, weight_sets: WeightSets) -> None:
    """Reads those of the job's rows that the log lacks."""
    reader = job.trainer.reader
    station = reader.station
    if station.can_measure:  # an earlier sitting may have stopped before the reference after its last rows
        last = weight_sets[-1].logged_rows(job.inputs, job.rows)
        station.history.doubt(last.steps[last.taken & ~last.is_vouched].ravel().tolist())
    is_logged = np.any([each.logged_rows(job.inputs, job.rows).taken for each in weight_sets], axis=0)
    left = job.rows[~is_logged]
    if not station.can_measure:
        station.lacks_readings |= bool(len(left))
    if not len(left) or not station.can_measure:
        return
    training = weight_sets.corrected(job.training())
    latest = weight_sets[-1]
    in_use = _InUse(latest, latest.logged_anchors(), is_used=True)
    has_measured_again = False
    can_retrain = training is not None and station.corrects
    setbacks = 0
    while len(left):
        # Weights that have followed the bench rest on the model, so it is still drawn back to the readings.
        station.hold_at(training.drift if training else weight_sets[0].drift)
        drift, sitting = station.state()
        # Only so often before a row is read, or a fast bench would get nothing else done.
        may_retrain = can_retrain and (in_use.is_used or setbacks < TRIES // 2)
        if training and may_retrain and station.has_moved(in_use.weights.drift, drift):
            setbacks += 1
            in_use = _InUse(weight_sets.retrain(moved(reader, training, drift), drift))
        elif _needs_anchors(in_use, drift, sitting, can_retrain=can_retrain):
            in_use.read_anchors(drift)
            if (
                training
                and not has_measured_again
                and _weights_fail(job, weight_sets[0].label, in_use, training)
            ):
                has_measured_again = True
                which = rows_to_measure_again(reader, training)
                text = f"Measuring {len(which)} training rows again."
                station.warn(f"The optical outputs of training rows are off. {text}", "retraining")
                training = measured_again(reader, training, weight_sets.next_name, which) or training
                in_use = _InUse(weight_sets.retrain(training, station.state()[0], which))
        else:
            count = max(station.steps_to_a_reference // len(in_use.weights.filters), 1)
            now, later = np.split(left, [count if in_use.is_used else min(count, _FIRST_ROWS)])
            # Where the weights cannot be trained again, only their constants follow the bench.
            meant_for = in_use.weights.drift if can_retrain else in_use.anchored_at
            counts = in_use.weights.measure_rows(job.inputs, now, meant_for)
            left = np.concatenate([now[~counts], later])
            in_use.is_used = True
            setbacks = 0 if counts.any() else setbacks + 1
            if setbacks > 2 * TRIES:
                raise LabelmError(
                    "The light keeps changing, or the bench moves by more than faults.drift_db before a row "
                    "is read in light. Let it warm up, check the laser, the fibres and the RF, and resume.",
                    Stop.UNSTEADY,
                )


def _logged_outputs(job: LightJob, weight_sets: WeightSets) -> OpticalOutputs | None:
    """Returns the outputs of the job's rows, as far as the log has them. None if it has none."""
    outputs = np.full((len(job.inputs), len(weight_sets[0].factors.intercept)), np.nan)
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


@dataclass
class _InUse:
    """The weights that are on the filter now, and how fresh their anchors are."""

    weights: WeightSet
    anchor_rounds: list[Readings] = field(default_factory=list)
    anchored_at: Floats = field(default_factory=lambda: np.zeros(len(CAUSES)))
    is_used: bool = False
    """Whether rows have been tried since the latest anchors."""

    @property
    def anchors(self) -> Readings | None:
        """The latest round that was finished."""
        return next((each for each in reversed(self.anchor_rounds) if each.taken.all()), None)

    def read_anchors(self, drift: Floats) -> None:
        self.anchor_rounds.append(self.weights.measure_anchors(len(self.anchor_rounds)))
        self.anchored_at = drift
        self.is_used = False


def _needs_anchors(in_use: _InUse, drift: Floats, sitting: int, *, can_retrain: bool) -> bool:
    """Each set of weights has its own in each sitting. Weights that cannot follow the bench get new ones."""
    if in_use.anchors is None or in_use.anchors.sitting[0] != sitting:
        return True
    has_moved = in_use.weights.reader.station.has_moved(in_use.anchored_at, drift)
    return in_use.is_used and has_moved and not can_retrain


def _weights_fail(job: LightJob, label: str, in_use: _InUse, training: TrainingRows) -> bool:
    """The first anchors set the standard, if the bench is as it was for a training on readings."""
    reader = job.trainer.reader
    station = reader.station
    anchors = in_use.anchor_rounds[-1]
    miss = in_use.weights.anchor_miss(anchors, job.trainer.goal)
    usual_miss = layout.USUAL_MISS.of(label)
    check = last_check(station.session)
    is_modelled = check is not None and check.accepted
    has_moved = anchors.sitting[0] > 0 and station.state()[0].any()
    if not has_moved and not is_modelled:
        station.decide(usual_miss, lambda: miss)
    allowed = in_use.weights.largest_usual_miss(anchors, job.trainer.goal, station.find(usual_miss))
    if station.planning or miss <= allowed:
        return False
    if is_modelled:
        return True
    # Anchors are few, and miss by chance too. A few rows tell whether many would help.
    name = f"proof {in_use.weights.label}.{len(in_use.anchor_rounds)}"
    which = spot_check_rows(training)
    return spot_check(reader, training, name, which) > spot_check_tolerance(reader, training, which)
