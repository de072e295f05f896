"""Training and testing a machine with no bench: on the optical model, or on any other source of nodes.

Scans and tuning both come through `evaluate`. A run gives its rule the same `TrainingSet`, from readings.
"""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from labelm.arrays import Complexes, Floats, Ints
from labelm.learning import Readout, Repartition, Tested
from labelm.learning.ridge import RIDGE_GRID, RidgeProblem
from labelm.learning.ridge_sums import RidgeSums
from labelm.learning.selection import quadratic_coefficients, quadratic_terms
from labelm.machine.encoding import Encoder
from labelm.machine.machine import Machine
from labelm.machine.problem import Problem
from labelm.machine.rules import TrainingSet
from labelm.optics import FeatureLines, Fields, Model
from labelm.optics.noise import Noise

NodeSource = Callable[[Fields, Ints], Floats]
"""Takes fields, … × `LINES`, and the lines to read, to the power on those."""


def evaluate(
    machine: Machine,
    problem: Problem,
    model: Model,
    source: NodeSource | None = None,
    *,
    light_noise: Noise | None = None,
    effort: float = 1.0,
) -> Iterator[Tested]:
    """Yields what each repartition gives, in order, some at a time.

    `model` is what the machine believes, and `source` is where the nodes come from if that is not the model.
    With `light_noise`, which is that of the photodiodes, the weights are those for the optical readout.
    """
    nodes = machine.choose_nodes(problem, model)
    layer = None
    for repartition in problem.repartitions:
        if layer is None or machine.encoding.learns:
            encoder = machine.encoding.fit(problem, repartition.number, model, nodes, effort)
            layer = _Layer(machine, problem, encoder, model, source, nodes)
        if not light_noise and can_solve_together(machine, problem):
            yield from _test_together(machine, problem, layer)
            return
        if not light_noise and _is_plain_ridge(machine, problem):
            yield from _test_in_turn(machine, problem, layer)
            return
        yield _test_one(machine, problem, layer, repartition, light_noise)


def scores_of(problem: Problem, tested: Iterable[Tested]) -> Floats:
    """Returns each repartition's score."""
    goal = problem.goal
    target = problem.task.target
    by_target = [goal.score_by_target(goal.decide(each.outputs), target[each.rows]) for each in tested]
    return np.asarray(np.vstack(by_target).mean(axis=1))


def can_solve_together(machine: Machine, problem: Problem) -> bool:
    """Returns whether all repartitions share one hidden layer and plain ridge, which is far quicker."""
    return _is_plain_ridge(machine, problem) and problem.repartitions.can_be_stacked


def _is_plain_ridge(machine: Machine, problem: Problem) -> bool:
    if machine.encoding.learns or _computes_rows(machine, problem):
        return False
    return machine.rule.is_plain_ridge(problem.goal)


def _computes_rows(machine: Machine, problem: Problem) -> bool:
    return machine.encoding.takes_rows_from_the_model or machine.uses_probes(problem)


class _Layer:
    """The hidden layer of one encoder, for all rows. It is made only when it is asked for."""

    def __init__(
        self,
        machine: Machine,
        problem: Problem,
        encoder: Encoder,
        model: Model,
        source: NodeSource | None,
        nodes: Ints,
    ) -> None:
        self.encoder = encoder
        self.nodes = nodes
        self._problem = problem
        self._model = model
        self._source = source
        self._trains_on_the_model = source is None or machine.encoding.takes_rows_from_the_model
        self._made: dict[bool, Floats] = {}

    def power(self, *, for_training: bool) -> Floats:
        """Returns rows × nodes, as the training rows or the test rows get them."""
        from_model = self._trains_on_the_model if for_training else self._source is None
        if from_model not in self._made:
            self._made[from_model] = self._from_model() if from_model else self._from_source()
        return self._made[from_model]

    def quadratic_form(self) -> tuple[RidgeSums, Floats] | None:
        """Returns sums that many optics share, and these optics' coefficients, where that saves time."""
        lines = self.encoder.feature_lines
        if lines is None or self._source is not None:
            return None
        problem = self._problem
        terms = math.comb(len(lines.lines) + 2, 2)
        if not RidgeSums.pay_to_share(terms, len(self.nodes), problem.repartitions):
            return None
        if not self._model.is_linear:
            return None

        def sums() -> RidgeSums:
            wanted = problem.goal.encode(problem.task.target)
            return RidgeSums(quadratic_terms(self._amplitudes(lines)), wanted, problem.repartitions)

        shared = problem.remembered(("sums", self.encoder.scaling, lines.scale), sums)
        return shared, quadratic_coefficients(self._node_fields(lines))

    def _from_source(self) -> Floats:
        assert self._source is not None
        return self._from(self._source)

    def _from(self, source: NodeSource) -> Floats:
        inputs = self.encoder.inputs(self._problem.task.features)
        return self.encoder.hidden_layer(inputs, lambda fields: source(fields, self.nodes))

    def _from_model(self) -> Floats:
        lines = self.encoder.feature_lines
        if lines is None or not self._model.is_linear:
            return self._from(self._model.hidden_power)
        # The field is linear in the features' amplitudes, which are far fewer than the lines.
        fields = self._node_fields(lines)
        amplitudes = self._amplitudes(lines)
        real = fields[0].real + amplitudes @ fields[1:].real
        imaginary = fields[0].imag + amplitudes @ fields[1:].imag
        return np.asarray(real**2 + imaginary**2)

    def _amplitudes(self, lines: FeatureLines) -> Floats:
        scaling = self.encoder.scaling
        features = self._problem.task.features
        return self._problem.remembered(
            ("amplitudes", scaling, lines.scale), lambda: np.sqrt(lines.transmission(scaling.apply(features)))
        )

    def _node_fields(self, lines: FeatureLines) -> Complexes:
        return self._model.hidden_fields(lines.parts(), self.nodes)


def _test_one(
    machine: Machine, problem: Problem, layer: _Layer, repartition: Repartition, light_noise: Noise | None
) -> Tested:
    """Trains on one repartition, and returns its test rows' outputs."""
    rule = machine.rule_for(layer.encoder)
    training = rule.enough_of(repartition.training)
    rows = TrainingSet(
        layer.power(for_training=True)[training],
        problem.task.target[training],
        problem.repartitions.split.together(training),
        layer.encoder.inputs(problem.task.features, training) if layer.encoder.rule else None,
        is_computed=_computes_rows(machine, problem),
    )
    predictor = rule.train(rows, problem.goal, light_noise)
    outputs = predictor.outputs(layer.power(for_training=False)[repartition.test])
    if not isinstance(predictor, Readout):
        return Tested(repartition.test[None], outputs[None])
    return Tested(repartition.test[None], outputs[None], predictor.weights[None], predictor.intercept[None])


def _test_together(machine: Machine, problem: Problem, layer: _Layer) -> Iterator[Tested]:
    """Solves ridge for many repartitions at once, by the quickest way that is exact enough."""
    ridge = machine.config.training.fixed_ridge
    repartitions = problem.repartitions
    # Below the grid's least λ, sums have too few digits left.
    suits_sums = ridge is not None and ridge >= RIDGE_GRID[0]
    form = layer.quadratic_form() if suits_sums else None
    if ridge is not None and form:
        sums, coefficients = form
        yield from sums.test(ridge, coefficients)
        return

    hidden = layer.power(for_training=True)
    wanted = problem.goal.encode(problem.task.target)
    if ridge is not None and suits_sums and RidgeSums.fit_in_memory(hidden.shape[1], repartitions):
        yield from RidgeSums(hidden, wanted, repartitions).test(ridge)
        return

    # A rotation leaves ridge's outputs as they are, and four features span only 14 of the 31 directions.
    axes = _varying_directions(hidden)
    hidden = hidden @ axes
    # The choice of λ works on about eight arrays of rows × values of λ.
    numbers_each = 8 * len(repartitions[0].training) * max(len(RIDGE_GRID), hidden.shape[1], wanted.shape[1])
    for training, tests in repartitions.batches(numbers_each):
        sizes = problem.goal.output_sizes(wanted[training])
        fits = RidgeProblem(hidden[training], wanted[training] / sizes, np.ones(training.shape[1]), None)
        weights, intercept = fits.solve(fits.best_ridge() if ridge is None else np.array(ridge))
        weights = weights * sizes
        intercept = intercept * sizes[:, 0]
        yield Tested(tests, hidden[tests] @ weights + intercept[:, None], axes @ weights, intercept)


def _test_in_turn(machine: Machine, problem: Problem, layer: _Layer) -> Iterator[Tested]:
    """Solves ridge for repartitions that cannot be stacked, in the few directions in which the nodes vary."""
    hidden = layer.power(for_training=True)
    axes = _varying_directions(hidden)
    hidden = hidden @ axes
    for repartition in problem.repartitions:
        training = repartition.training
        together = problem.repartitions.split.together(training)
        rows = TrainingSet(hidden[training], problem.task.target[training], together)
        readout = machine.rule.train(rows, problem.goal)
        assert isinstance(readout, Readout)
        outputs = readout.outputs(hidden[repartition.test])
        weights = axes @ readout.weights
        yield Tested(repartition.test[None], outputs[None], weights[None], readout.intercept[None])


def _varying_directions(hidden: Floats) -> Floats:
    """Returns nodes × directions, without those that vary too little for any λ to use them."""
    triangle = np.linalg.qr(hidden - hidden.mean(axis=0), mode="r")
    _, singular, axes = np.linalg.svd(triangle, full_matrices=False)
    count = max(np.count_nonzero(singular**2 > 1e-10 * RIDGE_GRID[0]), 1)
    return np.asarray(axes[:count].T)
