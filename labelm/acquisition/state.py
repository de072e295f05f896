"""The one estimate of the bench's state: its light, its dark levels and the four causes of drift.

It is a pure function of the references, so a replay finds what the run found.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labelm.acquisition.drift import CAUSE_UNITS, MODEL_ERROR, DriftMeter, DriftReading, drift_text
from labelm.acquisition.references import Reference
from labelm.acquisition.tracker import TURN_STEPS, Motion, Tracker
from labelm.arrays import Floats
from labelm.optics import CAUSES
from labelm.optics.noise import SIGMAS, Noise, is_significant

# The usual motion in a step. The trackers try a tenth to ten times these, so they need only be about right.
_DRIFT_RATE_DB = 1e-4  # amplifiers that warm up by 0.1 dB in ten minutes
_LIGHT_WALK = 4e-4  # a laser that wanders by 0.3 % in a minute
_DARK_RATE = 1e-6  # of the open reading: an offset that creeps by 1 % in an hour
_ALIKE = 0.8  # the correlation between two amplifiers in one room, or two photodiodes behind one laser
_LOSS_BY_LINE = 0.05  # another RF level puts the light on other lines, whose losses differ by 0.2 dB

_CAUSE_SHAPE = np.outer(CAUSE_UNITS, CAUSE_UNITS) * np.eye(len(CAUSES))
_CAUSE_SHAPE[0, 1] = _CAUSE_SHAPE[1, 0] = _ALIKE
_DRIFT_MOTION = Motion(rate=_DRIFT_RATE_DB**2 * _CAUSE_SHAPE, walk=0 * _CAUSE_SHAPE)


@dataclass(frozen=True, eq=False)
class Followed:
    """A tracker, and whether its values have ever been seen to leave their origin.

    Until they have, they count as unmoved, so that a still bench is not corrected for noise.
    """

    tracker: Tracker
    origin_noise: Floats
    """The covariance of the measurement that gave the origin."""
    has_moved: bool = False
    has_jumped: bool = False

    @classmethod
    def start(cls, motion: Motion, measured: Floats, noise: Floats) -> "Followed":
        """Returns what a first measurement tells."""
        return cls(Tracker.start(motion, measured, noise), noise, is_significant(measured, 2 * noise))

    @property
    def value(self) -> Floats:
        """The estimate, from the origin."""
        return self.tracker.value * self.has_moved

    def observed(
        self, predicted: Tracker, measured: Floats, noise: Floats, *, has_jumped: bool, anew: bool
    ) -> "Followed":
        """Returns the state after a measurement. After a jump, or `anew`, what came before is forgotten."""
        if anew:
            tracker = Tracker.start(predicted.motion, measured, noise)
        elif has_jumped:  # that does not make the room any livelier, so the filters keep their weights
            tracker = replace(Tracker.start(predicted.motion, measured, noise), weights=predicted.weights)
        else:
            tracker = predicted.updated(measured, noise)
        has_moved = self.has_moved or is_significant(tracker.value, tracker.covariance + self.origin_noise)
        return Followed(tracker, self.origin_noise, has_moved, has_jumped)


@dataclass(frozen=True, eq=False)
class BenchState:
    """The bench at a reference, going by that one and all before it."""

    reference: Reference
    first: Reference
    """The sitting's first, whose open reading is the unit of `light` and `dark_level`."""
    light: Followed
    dark_level: Followed
    causes: Followed | None
    """None until the session has the reference that drift is counted from."""
    drift_reading: DriftReading | None
    """What this reference alone says, if it has drift steps and there is light."""
    jump: str | None
    """What has changed at a stroke since the reference before, as a sentence."""

    @cached_property
    def dark(self) -> Floats:
        """The photodiodes' raw readings in the dark."""
        return self.reference.dark + self.dark_level.value * self.first.open

    @cached_property
    def open(self) -> Floats:
        """The open reading, less the dark level. On a noisy bench, earlier references steady it."""
        return (1 + self.light.tracker.value) * self.first.open

    @property
    def drift(self) -> Floats:
        """How far the bench is from its first state, over `CAUSES`."""
        return np.zeros(len(CAUSES)) if self.causes is None else self.causes.value

    def shares(self, reading: Floats) -> Floats:
        """Returns raw readings as shares of the open reading."""
        return (reading - self.dark) / self.open


@dataclass(frozen=True, eq=False)
class Estimator:
    """Takes the state from one reference to the next."""

    noise: Noise
    meter: DriftMeter | None
    drift_db: float
    """The config's `faults.drift_db`. A change of under half of it is never called a jump."""

    def after(self, before: BenchState | None, reference: Reference, alike: BenchState | None) -> BenchState:
        """Returns the state at this reference. `alike` is the latest state that had the same detector."""
        is_new_sitting = before is None or before.reference.sitting != reference.sitting
        earlier = alike if alike and alike.reference.sitting == reference.sitting else None
        first = earlier.first if earlier else reference
        dark_level, light = self._levels(earlier, reference, first)
        causes = before.causes if before else None
        state = BenchState(reference, first, light, dark_level, causes, None, None)
        if self.meter is not None:
            state = self._with_drift(
                self.meter, before, state, anew=is_new_sitting or reference.follows_a_pause
            )
        return replace(state, jump=_jump_text(earlier, state) if earlier else None)

    @property
    def _negligible_db(self) -> float:
        """As a standard deviation."""
        return self.drift_db / 2 / SIGMAS

    def _levels(
        self, before: BenchState | None, reference: Reference, first: Reference
    ) -> tuple[Followed, Followed]:
        """Returns the dark levels, which the photodiodes that get no light show, and the light above them."""
        apart = np.eye(len(first.open))
        alike = _ALIKE + (1 - _ALIKE) * apart
        dark = (reference.unlit - first.unlit) / first.open
        dark_noise = apart * self.noise.sigma(reference.unlit / first.open, reference.readings) ** 2
        if before is None:
            walk = _LIGHT_WALK**2 * alike
            light_noise = apart * self.noise.sigma(1.0, reference.readings) ** 2
            return (
                Followed.start(Motion(rate=_DARK_RATE**2 * apart, walk=0 * apart), dark, dark_noise),
                Followed.start(Motion(rate=walk / TURN_STEPS, walk=walk), np.zeros(len(dark)), light_noise),
            )

        def follow(followed: Followed, measured: Floats, noise: Floats, negligible: Floats) -> Followed:
            predicted = followed.tracker.later(reference.settle - before.reference.settle)
            has_jumped = predicted.is_surprised_by(measured, noise, negligible)
            return followed.observed(predicted, measured, noise, has_jumped=has_jumped, anew=anew)

        anew = reference.follows_a_pause
        dark_level = follow(before.dark_level, dark, dark_noise, 0 * apart)
        level = reference.open / first.open - dark_level.value
        light_noise = apart * self.noise.sigma(level, reference.readings) ** 2
        # A dB of RF level moves the nodes by about their own size, as that share of the light would.
        negligible = self._negligible_db**2 * alike
        if reference.rf_db != before.reference.rf_db:
            negligible = _LOSS_BY_LINE**2 * apart
            anew = True
        return dark_level, follow(before.light, level - 1, light_noise, negligible)

    def _with_drift(
        self, meter: DriftMeter, before: BenchState | None, state: BenchState, *, anew: bool
    ) -> BenchState:
        reference = state.reference
        reading = None
        is_lit = (state.open / state.first.open > SIGMAS * self.noise.sigma(0.0)).all()
        if reference.measures_drift and is_lit:
            shares = state.shares(reference.light + reference.dark)[len(reference.dark) :, :2]
            reading = meter.read(shares, self.noise, reference.readings)
        usable = reading if reading and reading.is_explained else None
        if before is None or before.causes is None:
            causes = Followed.start(_DRIFT_MOTION, usable.drift, usable.covariance) if usable else None
            return replace(state, causes=causes, drift_reading=reading)

        change = meter.effect_of(before.reference.held, reference.held)
        corrected = before.causes.tracker.shifted(change, np.diag((MODEL_ERROR * change) ** 2))
        predicted = corrected.later(reference.settle - before.reference.settle)
        if usable is None:
            return replace(
                state,
                causes=replace(before.causes, tracker=predicted, has_jumped=False),
                drift_reading=reading,
            )
        negligible = np.diag((self._negligible_db * CAUSE_UNITS) ** 2)
        has_jumped = predicted.is_surprised_by(usable.drift, usable.covariance, negligible)
        # A tracker that has come to expect a lively bench would take any jump for drift.
        has_jumped |= meter.is_too_far(usable.drift - predicted.value, usable.covariance, self.drift_db)
        causes = before.causes.observed(
            predicted, usable.drift, usable.covariance, has_jumped=has_jumped, anew=anew
        )
        return replace(state, causes=causes, drift_reading=reading)


def _jump_text(before: BenchState, state: BenchState) -> str | None:
    if state.light.has_jumped:
        return f"The light's power jumped by {np.abs(state.open / before.open - 1).max():.0%}"
    if state.causes and state.causes.has_jumped and state.drift_reading:
        return f"The bench has jumped: {drift_text(state.drift_reading.drift - before.drift)}"
    return None
