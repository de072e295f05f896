"""Reading rows in light, on a bench that may move.

When the bench has moved, the weights are trained for its new state and the anchors are read again. So the
rows may go through several sets of weights. Measuring only fills the log, and the outputs are then taken
from the log, by the same code in a run, a resume and a replay.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelm.acquisition import TRIES
from labelm.arrays import Floats, Ints
from labelm.errors import LabelmError
from labelm.experiment.design import last_check
from labelm.experiment.hidden_layer import NodeReader, Trainer
from labelm.experiment.in_light.response import measure_response
from labelm.experiment.in_light.weight_set import WeightSet, filters_for
from labelm.experiment.in_light.weights import weights_for_light
from labelm.learning import Goal
from labelm.machine.encoding import Inputs
from labelm.optics import CAUSES
from labelm.optics.weights import KnownResponses, Response
from labelm.session import layout
from labelm.session.layout import OpticalWeights, Retraining
from labelm.wording import counted

_FIRST_ROWS = 24  # the test of each reading learns from these what is usual, so a reference follows soon


@dataclass(frozen=True, eq=False)
class LightJob:
    """One repartition's rows to be read in light, and what it takes to train their weights again."""

    reader: NodeReader
    goal: Goal
    trainer: Trainer | None
    """None if the session holds no training rows."""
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
    reader = jobs[0].reader
    station = reader.station
    nodes = tuple(reader.notches.nodes.tolist())
    if nodes not in responses:
        name = f"response {call}" if call else "response"
        responses[nodes] = measure_response(reader, trained.bright, name)
    response = responses[nodes]
    if response is None:
        return []
    slot = layout.WEIGHT_FILTERS_OF.of(f"_{call}" if call else "")
    filters = station.decide(slot, lambda: filters_for(reader, trained, response))
    found = []
    for number, job in enumerate(jobs):
        label = f"{call}-{number}" if call else str(number)
        first = WeightSet.of(job.reader, label, trained, filters, number, trained.drift)
        readout = _Readout(job, first, response)
        readout.measure()
        found.append(readout.logged_outputs())
    return [each for each in found if each]


class _Readout:
    """A job's sets of weights: the first, and one more each time that the bench moved. The last is in use."""

    def __init__(self, job: LightJob, first: WeightSet, response: Response) -> None:
        self._job = job
        self._station = job.reader.station
        self._response = response
        self._sets = [first]
        self._measured_again: dict[str, Ints] = {}
        """The training rows that were read again for a later set, by the name of their steps."""
        for retraining in self._station.session.retrainings(first.label):
            self._append(retraining)
        self._anchor_rounds = self._sets[-1].logged_anchors()
        self._anchored_at: Floats = np.zeros(len(CAUSES))
        self._is_used = True
        """Whether rows have been tried since the latest anchors."""

    def measure(self) -> None:
        """Reads those of the job's rows that the log lacks."""
        job = self._job
        station = self._station
        left = self._rows_left()
        if not station.can_measure:
            station.lacks_readings |= bool(len(left))
        if not len(left) or not station.can_measure:
            return
        trainer = job.trainer
        for name, rows in self._measured_again.items():
            trainer = trainer and trainer.measured_again(name, rows)
        has_measured_again = False
        can_retrain = trainer is not None and station.corrects
        setbacks = 0
        while len(left):
            weights = self._sets[-1]
            # Weights that have followed the bench rest on the model, so it is still drawn back to the rows.
            station.hold_at(trainer.rows.drift if trainer else self._sets[0].drift)
            drift, sitting = station.state()
            # Only so often before a row is read, or a fast bench would get nothing else done.
            may_retrain = can_retrain and (self._is_used or setbacks < TRIES // 2)
            if trainer and may_retrain and station.has_moved(weights.drift, drift):
                setbacks += 1
                self._retrain(trainer.moved(drift), drift, measured=np.empty(0, np.int64))
            elif self._needs_anchors(drift, sitting, can_retrain=can_retrain):
                self._anchor_rounds.append(weights.measure_anchors(len(self._anchor_rounds)))
                self._anchored_at = drift
                self._is_used = False
                if trainer and not has_measured_again and self._weights_fail(trainer):
                    has_measured_again = True
                    which = trainer.rows_to_measure_again()
                    text = f"Measuring {counted(len(which), 'training row')} again."
                    station.warn(f"The optical outputs of training rows are off. {text}", "retraining")
                    trainer = trainer.measured_again(f"retraining {self._next_label}", which)
                    self._retrain(trainer, station.state()[0], which)
            else:
                count = max(station.steps_to_a_reference // len(weights.filters), 1)
                now, later = np.split(left, [count if self._is_used else min(count, _FIRST_ROWS)])
                # Where the weights cannot be trained again, only their constants follow the bench.
                meant_for = weights.drift if can_retrain else self._anchored_at
                counts = weights.measure_rows(job.inputs, now, meant_for)
                left = np.concatenate([now[~counts], later])
                self._is_used = True
                setbacks = 0 if counts.any() else setbacks + 1
                if setbacks > 2 * TRIES:
                    raise LabelmError(
                        "The light keeps changing, or the bench moves by more than faults.drift_db before a "
                        "row is read in light. Let it warm up, check the laser, the fibres and the RF, and "
                        "resume."
                    )

    def logged_outputs(self) -> OpticalOutputs | None:
        """Returns the outputs of the job's rows, as far as the log has them. None if it has none."""
        job = self._job
        outputs = np.full((len(job.inputs), len(self._sets[0].factors.intercept)), np.nan)
        constants = []
        miss = math.nan
        for weights in self._sets:
            anchor_rounds = [each for each in weights.logged_anchors() if each.taken.all()]
            if not anchor_rounds:
                continue
            miss = weights.anchor_miss(anchor_rounds[-1], job.goal)
            rows = job.rows[weights.logged_rows(job.inputs, job.rows).taken]
            if len(rows):
                outputs[rows], first = weights.outputs(weights.logged_rows(job.inputs, rows), anchor_rounds)
                constants.append(first)
        return OpticalOutputs(outputs, constants[0], miss, len(self._sets) - 1) if constants else None

    def _rows_left(self) -> Ints:
        """An earlier sitting may have stopped before a reference vouched for its last rows."""
        job = self._job
        if self._station.can_measure:
            last = self._sets[-1].logged_rows(job.inputs, job.rows)
            self._station.history.doubt(last.steps[last.taken & ~last.is_vouched].ravel().tolist())
        is_logged = np.any([each.logged_rows(job.inputs, job.rows).taken for each in self._sets], axis=0)
        return np.asarray(job.rows[~is_logged])

    @property
    def _next_label(self) -> str:
        return f"{self._sets[0].label}.{len(self._sets)}"

    def _retrain(self, trainer: Trainer, drift: Floats, measured: Ints) -> None:
        """Stores weights for this drift, and uses them. `measured` are the rows that were read again."""
        trained = weights_for_light([trainer])
        retraining = Retraining(
            trained, filters_for(trainer.reader, trained, self._response), drift, measured
        )
        self._append(self._station.decide(layout.RETRAINING.of(self._next_label), lambda: retraining))
        self._anchor_rounds = []
        self._is_used = False

    def _append(self, later: Retraining) -> None:
        label = self._next_label
        if len(later.measured):
            self._measured_again[f"retraining {label}"] = later.measured
        self._sets.append(WeightSet.of(self._job.reader, label, later.weights, later.filters, 0, later.drift))

    def _needs_anchors(self, drift: Floats, sitting: int, *, can_retrain: bool) -> bool:
        """Each set has its own in each sitting. Weights that cannot follow the bench get new ones."""
        finished = [each for each in self._anchor_rounds if each.taken.all()]
        if not finished or finished[-1].sitting[0] != sitting:
            return True
        return self._is_used and not can_retrain and self._station.has_moved(self._anchored_at, drift)

    def _weights_fail(self, trainer: Trainer) -> bool:
        """The first anchors set the standard, if the bench is as it was for a training on readings."""
        station = self._station
        weights = self._sets[-1]
        anchors = self._anchor_rounds[-1]
        miss = weights.anchor_miss(anchors, trainer.goal)
        usual_miss = layout.USUAL_MISS.of(self._sets[0].label)
        check = last_check(station.session)
        is_modelled = check is not None and check.accepted
        has_moved = anchors.sitting[0] > 0 and station.state()[0].any()
        if not has_moved and not is_modelled:
            station.decide(usual_miss, lambda: miss)
        allowed = weights.largest_usual_miss(anchors, trainer.goal, station.find(usual_miss))
        if station.planning or miss <= allowed:
            return False
        if is_modelled:
            return True
        # Anchors are few, and miss by chance too. A few rows tell whether many would help.
        name = f"proof {weights.label}.{len(self._anchor_rounds)}"
        which = trainer.spot_check_rows()
        return trainer.spot_check(name, which) > trainer.spot_check_tolerance(which)
