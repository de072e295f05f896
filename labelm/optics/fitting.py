"""Least squares with priors, for changes to the optical model.

It finds the nearest minimum. `survey_fit.fit_model` uses it to fit a bench, and a run to find its drift.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from labelm.arrays import Bools, Floats, Ints
from labelm.optics.lines import NODES
from labelm.optics.model import CAUSES, Model
from labelm.optics.noise import SIGMAS
from labelm.optics.parameters import PARAMETERS, Parameter, with_values
from labelm.optics.shaper import on_lines

OUTLIER_SIGMAS = 1.5 * SIGMAS  # a model's misses have longer tails than noise
_REACH_IN_USUAL_ERRORS = 20  # only a fit that has lost its way goes further
_NUDGE = 1e-5  # for derivatives, in usual errors: far above rounding, and far below any curvature
_LEAST_VARIANCE = 1e-6  # a simulated bench may leave no misses at all
_MOST_STEPS = 20  # a fit that starts in the right valley needs about ten


@dataclass(frozen=True, eq=False)
class Observed:
    """The numbers that a fit has to explain, in one flat array."""

    values: Floats
    noise: Floats
    """The standard deviation of each value."""
    predict: Callable[[Model], Floats]
    """Gives the values that a model would read."""
    disturbances: Floats | None = None
    """Values × disturbances: what each passing disturbance of the usual size adds. The fit sizes them."""


@dataclass(frozen=True, eq=False)
class Unknowns:
    """The changes to a model that a fit may make. Each array has one entry for each name."""

    names: tuple[str, ...]
    usual_errors: Floats
    """The prior: how large each change usually is. What the readings do not show stays unchanged."""
    lowest: Floats
    highest: Floats
    acts_linearly: Bools
    """The derivatives of these are taken only once."""
    apply: Callable[[Model, Floats], Model]
    """Gives the model after these changes."""

    @classmethod
    def drift(cls, usual: Floats, reach: Floats | float = math.inf) -> "Unknowns":
        """Returns a drift, over `CAUSES`, of this usual size and at most `reach`."""
        highest = np.zeros(len(CAUSES)) + reach
        return cls(CAUSES, usual, -highest, highest, np.zeros(len(CAUSES), bool), Model.moved)

    @classmethod
    def parameters(cls, model: Model, priors: Mapping[str, float]) -> "Unknowns":
        """Returns changes of these parameters, each of its usual error. A phase goes with its strength.

        A change may pass a parameter's bounds, so that noise can scatter it to both sides of 0.
        """
        labels: list[str] = []
        owners: list[Parameter] = []
        places: dict[str, slice] = {}
        for name in priors:
            count = _count_of_numbers(PARAMETERS[name], model)
            places[name] = slice(len(labels), len(labels) + count)
            labels += [name] if count == 1 else [f"{name}[{number}]" for number in range(count)]
            owners += [PARAMETERS[name]] * count

        def apply(start: Model, changes: Floats) -> Model:
            values: dict[str, Any] = {}
            for name, place in places.items():
                if changes[place].any():
                    values |= _changed_values(PARAMETERS[name], start, changes[place])
            return start.with_parameters(with_values(start.parameters, values))

        usual_errors = np.array([priors[owner.name] for owner in owners])
        reach = _REACH_IN_USUAL_ERRORS * usual_errors
        is_per_line = np.array([owner.traits.per_line for owner in owners])
        return cls(tuple(labels), usual_errors, -reach, reach, is_per_line, apply)


def _count_of_numbers(parameter: Parameter, model: Model) -> int:
    if parameter.traits.per_line:
        ports = len(model.ports) if parameter.name.startswith("readout_filter.") else 1
        return ports * len(NODES)
    return 2 if parameter.traits.phase else 1


def _changed_values(parameter: Parameter, model: Model, change: Floats) -> dict[str, Any]:
    value = parameter.value_in(model.parameters)
    if parameter.traits.per_line:
        is_of_a_filter = "." in parameter.name
        if is_of_a_filter:
            change = change.reshape(-1, len(NODES))
            value = None if value is None else value[: len(change)]
        return {parameter.name: on_lines(value, int(NODES[-1])) + change}
    if parameter.traits.phase:
        phase = parameter.phase
        changed = (value or 0) * np.exp(1j * phase.value_in(model.parameters)) + complex(*change)
        return {parameter.name: float(abs(changed)), phase.name: float(np.angle(changed))}
    return {parameter.name: (value or 0) + float(change[0])}


@dataclass(frozen=True, eq=False)
class Fit:
    """The outcome of a refinement."""

    model: Model
    changes: Floats
    """From the start, in the order of the unknowns."""
    misses: Floats
    """The fitted values less the observed ones."""
    observed: Observed
    _names: tuple[str, ...]
    _solution: OptimizeResult

    @property
    def cost(self) -> float:
        """Half of χ², with the priors. It ranks fits to the same readings."""
        return float(self._solution.cost)

    @property
    def fitted(self) -> Floats:
        """The fit's own values for the observed ones."""
        return self.observed.values + self.misses

    def errors(self, group: Ints) -> dict[str, float]:
        """Returns each parameter's standard error, by its name. `group` has a number for each reading.

        It is the larger of two. One takes the misses as independent. The other leaves out each group in turn,
        and so holds even if a group's misses go together, as where the model lacks an effect.
        """
        slopes, of_priors = np.split(self._solution.jac, [len(self.misses)])
        sigmas = self._solution.fun[: len(self.misses)]
        of_readings = slopes.T @ slopes
        information = of_readings + of_priors.T @ of_priors
        used_up = float(np.sum(np.linalg.inv(information) * of_readings))
        variance = max(float(sigmas @ sigmas) / max(len(sigmas) - used_up, 1.0), _LEAST_VARIANCE)
        independent = self._errors_from(np.linalg.inv(of_readings / variance + of_priors.T @ of_priors))

        shifts = []
        for rows in group == np.unique(group)[:, None]:
            others = information - slopes[rows].T @ slopes[rows]
            shifts.append(np.linalg.solve(others, slopes[rows].T @ sigmas[rows]))
        grouped = self._errors_from(np.transpose(shifts) @ np.array(shifts))
        return {name: max(error, grouped[name]) for name, error in independent.items() if name in PARAMETERS}

    @property
    def named_changes(self) -> dict[str, float]:
        """The changes and the disturbances by their names, as a first guess for another fit."""
        return dict(zip(self._names, self._solution.x.tolist(), strict=True))

    @property
    def disturbances(self) -> Floats:
        """The size of each of the observed values' disturbances, in its usual size."""
        return np.asarray(self._solution.x[len(self.changes) :])

    def _errors_from(self, covariance: Any) -> dict[str, float]:
        errors = dict(zip(self._names, np.sqrt(np.diagonal(covariance)).tolist(), strict=True))
        for name, parameter in PARAMETERS.items():
            if parameter.traits.phase and f"{name}[0]" in errors:
                first = self._names.index(f"{name}[0]")
                of_the_pair = covariance[first : first + 2, first : first + 2]
                errors |= _polar_errors(parameter, self.model, of_the_pair)
        return errors


def _polar_errors(strength: Parameter, model: Model, covariance: Floats) -> dict[str, float]:
    """The errors of a strength and its phase, from the covariance of their real and imaginary parts."""
    phase = strength.phase
    size = max(strength.value_in(model.parameters) or 0, 1e-12)
    phase_rad = phase.value_in(model.parameters)
    axes = np.array([[math.cos(phase_rad), math.sin(phase_rad)], [-math.sin(phase_rad), math.cos(phase_rad)]])
    along, across = np.sqrt(np.diagonal(axes @ covariance @ axes.T)).tolist()
    # An error across the phase lengthens the number too, by its square.
    lengthened = min(across**2 / size, across)
    return {strength.name: math.hypot(along, lengthened), phase.name: min(across / size, math.pi)}


class Refinement:
    """A regularised least-squares problem, which can be solved from several first guesses.

    With `robust`, a few spoilt readings do not bend the fit. It then needs a start that misses most readings
    by no more than some times their noise: from further off, fit first with a larger noise.

    `like` is an earlier problem with the same readings and nearly the same start. It lends the derivatives
    of the unknowns that act linearly, which are most of the work.
    """

    def __init__(
        self,
        start: Model,
        observed: Observed,
        unknowns: Unknowns,
        *,
        robust: bool = True,
        like: "Refinement | None" = None,
    ) -> None:
        self._start = start
        self._observed = observed
        self._unknowns = unknowns
        self._robust = robust
        self._count = len(unknowns.names)
        self._latest: tuple[bytes, Model, Floats] | None = None

        # A guess holds the unknowns' changes, and then the size of each disturbance, in its usual size.
        disturbances = observed.disturbances
        self._disturbances = np.empty((len(observed.values), 0)) if disturbances is None else disturbances
        ones = np.ones(self._disturbances.shape[1])
        self._usual = np.concatenate([unknowns.usual_errors, ones])
        self._lowest = np.concatenate([unknowns.lowest, -_REACH_IN_USUAL_ERRORS * ones])
        self._highest = np.concatenate([unknowns.highest, _REACH_IN_USUAL_ERRORS * ones])

        self._slopes = np.hstack([np.zeros((len(observed.values), self._count)), self._disturbances])
        if like is None:
            self._update_slopes(np.zeros(self._count), unknowns.acts_linearly)
        else:
            for number in np.flatnonzero(unknowns.acts_linearly):
                self._slopes[:, number] = like._slopes[:, like._unknowns.names.index(unknowns.names[number])]

    def solve(self, first_guess: Mapping[str, float] | None = None, tolerance: float = 1e-3) -> Fit:
        """Returns the nearest minimum, from these changes. A name that is no unknown is passed over.

        It stops once the cost falls by a lesser share than `tolerance`.
        """
        names = (*self._unknowns.names, *(f"disturbance {each}" for each in range(len(self._disturbances.T))))
        guess = np.array([(first_guess or {}).get(name, 0.0) for name in names])
        solution = least_squares(
            self._residuals,
            guess,
            self._jacobian,
            (self._lowest, self._highest),
            x_scale="jac" if self._robust else 1.0,  # softened misses need short first steps
            ftol=tolerance,
            max_nfev=_MOST_STEPS,
        )
        changes = solution.x[: self._count]
        model, _ = self._at(changes)
        return Fit(model, changes, self._misses(solution.x), self._observed, names, solution)

    def _at(self, changes: Floats) -> tuple[Model, Floats]:
        """The model and its values. They are kept, since derivatives are asked for where a step has ended."""
        key = changes.tobytes()
        if self._latest is None or self._latest[0] != key:
            model = self._unknowns.apply(self._start, changes)
            self._latest = (key, model, self._observed.predict(model))
        return self._latest[1:]

    def _misses(self, guess: Floats) -> Floats:
        _, values = self._at(guess[: self._count])
        return np.asarray(values + self._disturbances @ guess[self._count :] - self._observed.values)

    def _update_slopes(self, changes: Floats, is_chosen: Bools) -> None:
        model, here = self._at(changes)
        for number in np.flatnonzero(is_chosen):
            nudge = np.zeros(self._count)
            nudge[number] = _NUDGE * self._usual[number]
            nudged = self._observed.predict(self._unknowns.apply(model, nudge))
            self._slopes[:, number] = (nudged - here) / nudge[number]

    def _residuals(self, guess: Floats) -> Floats:
        sigmas = self._misses(guess) / self._observed.noise
        return np.concatenate([_softened(sigmas) if self._robust else sigmas, guess / self._usual])

    def _jacobian(self, guess: Floats) -> Floats:
        weights = 1 / self._observed.noise
        if self._robust:
            sigmas = self._misses(guess) * weights
            weights = weights * (_softened(sigmas + _NUDGE) - _softened(sigmas)) / _NUDGE
        self._update_slopes(guess[: self._count], ~self._unknowns.acts_linearly)
        return np.vstack([self._slopes * weights[:, None], np.diag(1 / self._usual)])


def _softened(sigmas: Floats) -> Floats:
    """Far off, a miss counts by its root, so that a spoilt reading stands out and does not bend the fit."""
    return np.asarray(sigmas / (1 + (sigmas / OUTLIER_SIGMAS) ** 2) ** 0.375)
