"""The optical readout: the weights are a filter, and y = C₊·I₁ + C₋·I₂ + C₀.

The constants are fitted on anchors, which are training rows. When the bench has moved, the weights are
trained for its new state and the anchors read again. A test row's output comes from its own readings, the
anchors' and the references. What the model expects of that row has no part in it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np

from labelm.acquisition import Measurement, Readings
from labelm.arrays import Floats, Ints
from labelm.optics import CAUSES, Filter, Model, Setting, Settings
from labelm.optics.weights import Response, weights_filters
from labelm.procedures.experiment.machine import Machine, modelled_at
from labelm.procedures.experiment.model_check import last_check
from labelm.procedures.experiment.response import measure_response
from labelm.procedures.experiment.training import (
    PROOF_TOLERANCE,
    measured_again,
    moved,
    proof_miss,
    proof_rows,
    rows_to_measure_again,
    train_for_light,
)
from labelm.session import layout
from labelm.session.layout import OpticalWeights, Retraining, TrainingRows, WeightFilters

_MOVED_DB = 0.03
_STEPS_PER_ANCHOR = 6
"""With this many steps between two retrainings, their anchors cost little, and a smaller move is followed."""
_FAILING_MISS = 0.03
"""Of the anchors, over their outputs' spread. This much more than twice the usual miss is a failure."""


@dataclass(frozen=True, eq=False)
class OpticalOutputs:
    rows: Ints
    outputs: Floats
    """Rows × outputs."""
    constants: Floats
    """Outputs × (C₊, C₋, C₀), for the first row."""
    misses: list[float]
    """For each time that the anchors were read."""
    retrainings: int


def read_in_light(
    machine: Machine,
    trained: OpticalWeights,
    training: Callable[[int], TrainingRows | None],
    rows: list[Ints],
) -> list[OpticalOutputs]:
    """The outputs for each repartition's `rows`, as far as they were measured."""
    if (response := measure_response(machine, trained.bright)) is None:
        return []
    filters = machine.bench.decide(layout.WEIGHT_FILTERS, lambda: _filters(machine, trained, response))
    found = []
    for number, its_rows in enumerate(rows[: len(trained.weights)]):
        its = machine.following(number)
        readout = _Readout(its, response, number, its.scaled, its_rows)
        readout.add_weights(trained, filters, number, trained.drift)
        readout.complete(training)
        if not machine.bench.planning and (outputs := readout.outputs()) is not None:
            found.append(outputs)
    return found


def _filters(machine: Machine, trained: OpticalWeights, response: Response) -> WeightFilters:
    notches = machine.notches
    by_mask = trained.weights.swapaxes(1, 2).reshape(
        len(trained.weights), machine.goal.outputs, -1, len(notches.nodes)
    )
    made = [
        [
            one
            for output in each
            for one in weights_filters(output, notches.nodes, notches.ports[:2], response)
        ]
        for each in by_mask
    ]
    return WeightFilters(
        np.array([[one.attenuation_db for one in each] for each in made]),
        np.array([[one.port for one in each] for each in made]),
    )


class _Weights:
    """One set of weights on the filter, and the anchors that were read through it."""

    def __init__(
        self,
        machine: Machine,
        label: str,
        trained: OpticalWeights,
        filters: WeightFilters,
        place: int,
        drift: Floats,
    ) -> None:
        self._machine, self._bench, self.label, self.drift = machine, machine.bench, label, drift
        self._filters = list(map(Filter, filters.attenuation_db[place], filters.port[place]))
        self._wanted = trained.anchor_outputs[place]
        self._masks = len(self._filters) // len(self._wanted)
        self._anchors = [
            list(map(Setting, row, self._filters[output * self._masks :][: self._masks]))
            for output, scaled in enumerate(trained.anchors[place])
            for row in machine.inputs(scaled)
        ]
        # A photodiode that gets no weight reads only noise, which must not be fitted.
        ports = filters.port[place].reshape(len(self._wanted), -1)
        self._is_used = np.array([[port in each for port in machine.notches.ports[:2]] for each in ports])
        self.sets: list[Readings] = []
        for self._next_set in count():
            found = self._bench.recorded(f"anchor {label}", self._anchors, self._set_rows())
            if not found.taken.any():
                break
            self.sets += [found] * int(found.taken.all())

    def read_anchors(self) -> None:
        self.sets.append(self._bench.measure(f"anchor {self.label}", self._anchors, self._set_rows()))
        self._next_set += 1

    def measurements(self, scaled: Floats) -> list[Measurement]:
        """One step for each output and mask of each row."""
        return [
            list(map(Setting, row * len(self._wanted), self._filters)) for row in self._machine.inputs(scaled)
        ]

    def miss(self, anchors: Readings) -> float:
        """How far the anchors lie from their own fit, over the spread of their outputs."""
        light = self._anchor_light(anchors, anchors.drift.mean(axis=0, keepdims=True))
        off = _outputs(light.transpose(2, 0, 1, 3), self._constants(light))[:, 0].T - self._wanted
        freedom = max(self._wanted.shape[1] - 3, 1)
        return float(
            np.sqrt((off**2).sum(axis=1).mean() / freedom / max(self._wanted.var(axis=1).mean(), 1e-30))
        )

    def outputs(self, readings: Readings) -> tuple[Floats, Floats]:
        """Rows × outputs, each row by the last anchors before it, and the constants of the first row."""
        light = self._light(readings).reshape(len(readings.light), -1, self._masks, 2).sum(axis=2)
        starts = [each.steps.max() for each in self.sets]
        which = np.maximum(np.searchsorted(starts, readings.steps[:, 0]) - 1, 0)
        constants = np.empty((*light.shape[:2], 3))
        for number in np.unique(which):
            constants[which == number] = self._constants(
                self._anchor_light(self.sets[number], readings.drift[which == number])
            )
        return _outputs(light, constants), constants[0]

    def _set_rows(self) -> range:
        return range(self._next_set * len(self._anchors), (self._next_set + 1) * len(self._anchors))

    def _light(self, readings: Readings) -> Floats:
        return readings.shares[..., :2] / readings.light[:, None, None]

    def _anchor_light(self, anchors: Readings, drifts: Floats) -> Floats:
        """As it would be at each of `drifts`, or if all is still at any: × outputs × anchors × 2."""
        light = self._light(anchors).sum(axis=1)[None]
        if anchors.drift.any() or drifts.any():
            settings = Settings.of([setting for anchor in self._anchors for setting in anchor])

            def modelled(model: Model, rows: Ints) -> Floats:
                shares = model.read(settings)[:, :2].reshape(1, -1, self._masks, 2).sum(axis=2)
                return np.broadcast_to(shares, (len(rows), *shares.shape[1:]))

            then = modelled_at(self._bench.model, anchors.drift, modelled)
            light = light + modelled_at(self._bench.model, drifts, modelled) - np.diagonal(then).T
        return np.asarray(light.reshape(-1, *self._wanted.shape, 2) * self._is_used[:, None])

    def _constants(self, light: Floats) -> Floats:
        terms = np.concatenate([light, np.ones((*light.shape[:-1], 1))], axis=-1)
        return np.asarray((np.linalg.pinv(terms) @ self._wanted[..., None])[..., 0])


def _outputs(light: Floats, constants: Floats) -> Floats:
    return np.asarray((light * constants[..., :2]).sum(axis=-1) + constants[..., 2])


class _Readout:
    """One repartition's test rows, read through one set of weights after another."""

    def __init__(self, machine: Machine, response: Response, number: int, scaled: Floats, rows: Ints) -> None:
        self._machine, self._bench, self._response = machine, machine.bench, response
        self._number, self._scaled, self._rows = number, scaled, rows
        self._weights: list[_Weights] = []
        self._anchored_at = np.zeros(len(CAUSES))
        self._since_anchors = math.inf
        self._measured_again: list[tuple[str, Ints]] = []

    def add_weights(self, trained: OpticalWeights, filters: WeightFilters, place: int, drift: Floats) -> None:
        self._weights.append(_Weights(self._machine, self._next_label, trained, filters, place, drift))

    def complete(self, training: Callable[[int], TrainingRows | None]) -> None:
        bench = self._bench
        while retraining := bench.find(layout.RETRAINING.of(self._next_label)):
            self._adopt(retraining)
        left = self._rows[~np.any([self._recorded(each).taken for each in self._weights], axis=0)]
        rows = training(self._number) if len(left) and bench.can_measure else None
        for name, which in self._measured_again:
            rows = rows and measured_again(self._machine, rows, name, which)
        has_measured_again = False
        while len(left) and bench.can_measure:
            bench.hold_at((weights := self._weights[-1]).drift)
            drift, sitting = bench.state()
            if rows and self._is_worth_retraining(weights, drift):
                self._retrain(moved(self._machine, rows, drift), drift)
            elif not weights.sets or weights.sets[-1].sitting[0] != sitting or self._is_stale(drift):
                weights.read_anchors()
                self._anchored_at, self._since_anchors = drift, 0
                if rows and not has_measured_again and self._fails(weights, rows):
                    has_measured_again, which = True, rows_to_measure_again(self._machine, rows)
                    bench.warn(
                        f"The weights miss their anchors. Measuring {len(which)} training rows again.",
                        "retraining",
                    )
                    rows = (
                        measured_again(self._machine, rows, f"retraining {self._next_label}", which) or rows
                    )
                    self._retrain(rows, bench.state()[0], which)
            else:
                parts = len(weights.measurements(self._scaled[left[:1]])[0])
                now, left = np.split(left, [max(bench.steps_to_a_reference // parts, 1)])
                bench.measure(f"optical {weights.label}", weights.measurements(self._scaled[now]), now)
                self._since_anchors += parts * len(now)

    def outputs(self) -> OpticalOutputs | None:
        outputs, constants = np.full((len(self._rows), self._machine.goal.outputs), np.nan), []
        for weights in self._weights:
            if weights.sets and (taken := self._recorded(weights).taken).any():
                outputs[taken], first = weights.outputs(self._recorded(weights, self._rows[taken]))
                constants.append(first)
        taken = np.isfinite(outputs).all(axis=1)
        misses = [weights.miss(anchors) for weights in self._weights for anchors in weights.sets]
        return (
            OpticalOutputs(self._rows[taken], outputs[taken], constants[0], misses, len(self._weights) - 1)
            if constants
            else None
        )

    @property
    def _next_label(self) -> str:
        return f"{self._number}.{len(self._weights)}" if self._weights else str(self._number)

    def _recorded(self, weights: _Weights, rows: Ints | None = None) -> Readings:
        rows = self._rows if rows is None else rows
        return self._bench.recorded(
            f"optical {weights.label}", weights.measurements(self._scaled[rows]), rows
        )

    def _is_worth_retraining(self, weights: _Weights, drift: Floats) -> bool:
        """Never again before a row has been read, or a fast bench would get nothing else done."""
        if not self._bench.corrects or self._since_anchors == 0:
            return False
        is_cheap = not weights.sets or self._since_anchors > _STEPS_PER_ANCHOR * weights.sets[-1].steps.size
        return self._bench.size_db(drift - weights.drift) > _MOVED_DB / (3 if is_cheap else 1)

    def _is_stale(self, drift: Floats) -> bool:
        """Without a model to carry them, anchors are read again as the bench moves."""
        has_moved = self._bench.size_db(drift - self._anchored_at) > _MOVED_DB / 2
        return has_moved and not self._bench.corrects and self._since_anchors > 0

    def _fails(self, weights: _Weights, rows: TrainingRows) -> bool:
        """The first anchors set the standard, if the bench is as it was for a training on readings."""
        bench, slot, miss = self._bench, layout.USUAL_MISS.of(self._number), weights.miss(weights.sets[-1])
        is_modelled = (check := last_check(bench)) and check.accepted
        has_moved = weights.sets[-1].sitting[0] and bench.state()[0].any()
        if bench.find(slot) is None and not has_moved and not is_modelled:
            bench.decide(slot, lambda: miss)
        if bench.planning or miss <= _FAILING_MISS + 2 * (bench.find(slot) or _FAILING_MISS):
            return False
        # Anchors are few, and miss by chance too. A few rows tell whether many would help.
        name = f"proof {weights.label}.{len(weights.sets)}"
        return bool(is_modelled) or proof_miss(self._machine, rows, name, proof_rows(rows)) > PROOF_TOLERANCE

    def _retrain(self, rows: TrainingRows, drift: Floats, measured: Ints | None = None) -> None:
        self._since_anchors = 0

        def make() -> Retraining:
            trained = train_for_light(self._machine, [rows])
            which = np.empty(0, np.int64) if measured is None else measured
            return Retraining(trained, _filters(self._machine, trained, self._response), drift, which)

        self._adopt(self._bench.decide(layout.RETRAINING.of(self._next_label), make))

    def _adopt(self, retraining: Retraining) -> None:
        if len(retraining.measured):
            self._measured_again.append((f"retraining {self._next_label}", retraining.measured))
        self.add_weights(retraining.weights, retraining.filters, 0, retraining.drift)
