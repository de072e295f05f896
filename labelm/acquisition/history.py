"""What a session's references say of its bench: the state at each, the noise, and the model that fits.

All of it follows from the session, so a replay finds what the run found.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np

from labelm.acquisition.averaging import stated_noise
from labelm.acquisition.detectors import Detectors
from labelm.acquisition.drift import DriftMeter, model_from
from labelm.acquisition.drift_steps import drift_settings
from labelm.acquisition.references import Reference
from labelm.acquisition.request import Readings
from labelm.acquisition.state import BenchState, Estimator
from labelm.arrays import Bools, Floats, Ints
from labelm.optics import Held, Model, Setting
from labelm.optics.noise import Noise
from labelm.session import Detector, Session, Status, layout

_NOISE_SLOTS = {Detector.PHOTODIODES: layout.NOISE, Detector.ANALYSER: layout.ANALYSER_NOISE}


class History:
    """The bench at each good reference of a session. In a sitting, the `Watch` adds to it."""

    def __init__(self, session: Session) -> None:
        detectors = Detectors(session.config.bench)
        self.drift_detector = detectors.for_nodes
        """The detector that reads the nodes and the drift."""
        self.states: dict[int, BenchState] = {}
        """By the reference's number."""
        self._session = session
        self._log = session.log
        self._ports = detectors.ports
        self._stated_model = session.config.bench.expected
        self._noises: dict[tuple[int, Detector], Noise] = {}
        self._origin = session.find(layout.BASELINE)
        for reference in self._logged_references():
            self.add_reference(reference)

    def doubt(self, steps: Iterable[int]) -> None:
        """Marks these steps as not to be used. The state is then as if their references had never been."""
        doubted = set(steps)
        self._log.doubt(doubted)
        first = min(doubted, default=len(self._log))
        later = [each.reference for each in self.states.values() if each.reference.step >= first]
        for reference in later:
            del self.states[reference.number]
        for reference in later:
            if reference.step not in doubted:
                self.add_reference(reference)

    @property
    def latest_state(self) -> BenchState:
        """The bench at the latest good reference."""
        return next(reversed(self.states.values()))

    def latest_state_of(self, detector: Detector) -> BenchState | None:
        """Returns the bench at the latest good reference that this detector read."""
        return next(
            (each for each in reversed(self.states.values()) if each.reference.detector is detector), None
        )

    def state_after(self, reference: Reference) -> BenchState:
        """Returns the state that the bench would be in, if this were the next good reference."""
        meter = self.meter if self._origin else None
        drift_db = self._session.config.bench.faults.drift_db
        estimator = Estimator(self._noise_in(reference.sitting, reference.detector), meter, drift_db)
        before = self.latest_state if self.states else None
        return estimator.after(before, reference, self.latest_state_of(reference.detector))

    def add_reference(self, reference: Reference) -> None:
        """Takes this reference as good."""
        self.states[reference.number] = self.state_after(reference)

    def drift_under(self, state: BenchState, held: Held) -> Floats:
        """Returns the drift of this state, once the correction has changed to `held`."""
        if held == state.reference.held:
            return state.drift
        return state.drift + self.meter.effect_of(state.reference.held, held)

    def closing_states(self) -> dict[int, BenchState]:
        """Returns, by each reference's number, the next state that its detector found in the same sitting."""
        closing = {}
        for detector in Detector:
            states = [state for state in self.states.values() if state.reference.detector is detector]
            for before, after in pairwise(states):
                if before.reference.sitting == after.reference.sitting:
                    closing[before.reference.number] = after
        return closing

    def is_vouched(self, references: Ints) -> Bools:
        """Returns whether the steps of each of these references were followed by one that showed no jump."""
        return np.isin(
            references, [number for number, each in self.closing_states().items() if not each.jump]
        )

    def fill_in_the_state(self, readings: Readings, references: Ints) -> None:
        """Puts each measurement's drift and light on a straight line between the references around it.

        No later reference counts, so that a replay finds what the run found.
        """
        closing = self.closing_states()
        taken = readings.taken
        readings.is_vouched[:] = taken & self.is_vouched(references)
        middles = (readings.steps[:, 0] + readings.steps.max(axis=1)) / 2
        for number in np.unique(references[taken]).tolist():
            rows = np.flatnonzero(taken & (references == number))
            before = self.states[number]
            after = closing.get(number, before)
            steps_between = max(after.reference.step - before.reference.step, 1)
            way = (middles[rows] - before.reference.step) / steps_between
            readings.sitting[rows] = before.reference.sitting
            readings.light[rows] = 1 + way * (np.abs(after.open).sum() / np.abs(before.open).sum() - 1)
            if self.corrects:
                start = self.drift_under(before, self._log.held(readings.steps[rows[0], 0]))
                end = start if after is before else after.drift
                readings.drift[rows] = start + way[:, None] * (end - start)

    @property
    def noise(self) -> Noise:
        """That of the nodes, in the latest sitting."""
        return self.noise_of(self.drift_detector)

    def noise_of(self, detector: Detector) -> Noise:
        """Returns a detector's noise in the latest sitting."""
        return self._noise_in(self.latest_state.reference.sitting if self.states else 0, detector)

    def first_noise_of(self, detector: Detector) -> Noise:
        """Returns a detector's noise in the first sitting that used it."""
        for state in self.states.values():
            if state.reference.detector is detector:
                return self._noise_in(state.reference.sitting, detector)
        return self.noise_of(detector)

    def keep_noise(self, sitting: int, detector: Detector, noise: Noise) -> None:
        """Stores what a sitting's opening has measured."""
        self._session.put({_NOISE_SLOTS[detector].of(sitting): noise})

    @property
    def model(self) -> Model:
        """The bench at the origin that drift is counted from, as well as it is known."""
        return self.meter.model if self._origin else self._stated_model

    @property
    def corrects(self) -> bool:
        """Whether the model is good enough to hold the bench by, and to correct readings with."""
        return self._origin is not None and self._origin.corrects

    def set_origin(self, origin: layout.Baseline) -> None:
        """Keeps this as the state of the bench that drift is counted from."""
        self._session.put({layout.BASELINE: origin})
        self._origin = origin

    @cached_property
    def drift_steps(self) -> list[Setting]:
        """The steps of a reference that feel drift."""
        return drift_settings(self._session.get(layout.SENTINEL))

    def set_drift_steps(self, drift_steps: layout.Sentinel) -> None:
        """Keeps these as the session's, before it has an origin."""
        self._session.put({layout.SENTINEL: drift_steps})
        self.drift_steps = drift_settings(drift_steps)

    @cached_property
    def meter(self) -> DriftMeter:
        """What turns the drift steps' readings into drift. The session must have its origin."""
        assert self._origin is not None
        model = model_from(self._session.config.bench, self._origin)
        return DriftMeter(model, self.drift_steps, self._origin.shares)

    def _noise_in(self, sitting: int, detector: Detector) -> Noise:
        if (sitting, detector) not in self._noises:
            measured = self._session.find(_NOISE_SLOTS[detector].of(sitting))
            if measured is None:
                return stated_noise(self._session.config.bench)
            self._noises[sitting, detector] = measured
        return self._noises[sitting, detector]

    def _logged_references(self) -> Iterable[Reference]:
        steps = self._log.steps
        is_dark = (steps["phase"] == b"dark") & np.isin(steps["status"], [Status.GOOD, Status.DOUBTED])
        darks = np.flatnonzero(is_dark)
        drift_step_count = len(self.drift_steps) if layout.SENTINEL in self._session else 0
        for number in range(self._log.next_row("reference")):
            found = self._log.find("reference", number, len(self._ports) + drift_step_count)
            found = found or self._log.find("reference", number, len(self._ports))
            if not found:
                continue
            its_darks = darks[(darks < found[0]) & (steps["detector"][darks] == steps["detector"][found[0]])]
            if len(its_darks):
                reference = Reference.logged(self._log, found, int(its_darks[-1]))
                if reference.open.all():  # or else a run was killed on a dark bench
                    yield reference
