"""Answering requests from a session's log. A replay needs nothing else."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np

from labelm.acquisition.averaging import stated_noise
from labelm.acquisition.detectors import Detectors
from labelm.acquisition.drift import DriftMeter, model_from
from labelm.acquisition.observer import Progress
from labelm.acquisition.references import Pace, Reference, open_settings
from labelm.acquisition.request import OnRow, Readings, Request
from labelm.acquisition.runner import Runner
from labelm.acquisition.sentinel import SENTINEL_STEPS, sentinel_settings
from labelm.acquisition.state import BenchState, Estimator
from labelm.arrays import Floats, Ints
from labelm.errors import LabelmError
from labelm.optics import CAUSES, Filter, Held, Model, Setting
from labelm.optics.noise import Noise
from labelm.optics.setting import numbered
from labelm.session import Detector, Session, Status, layout

_SAME_LEVEL_DB = 1e-3  # no generator sets less
_NOISE_SLOTS = {Detector.PHOTODIODES: layout.NOISE, Detector.ANALYSER: layout.ANALYSER_NOISE}


class OtherSettingError(LabelmError):
    """The log has a reading for this step, but of another setting."""


class Recording:
    """The source of a replay. `Live` adds the instruments to it, and `Rehearsal` asks the model."""

    can_measure = False
    planning = False
    runner: Runner | None = None
    """What reaches the instruments, in a run or a resume."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.log = session.log
        self.detectors = Detectors(session.config.bench)
        self.ports = self.detectors.ports
        self.progress = Progress(session)
        opened = self.detectors.loaded("reference", open_settings(self.ports), self.detectors.for_nodes)
        in_turn = self.detectors.has_one_photodiode and self.detectors.for_nodes is Detector.PHOTODIODES
        self.pace = Pace(len(opened) + SENTINEL_STEPS * (2 if in_turn else 1))
        self.target = np.zeros(len(CAUSES))
        """The drift at which the bench is held."""
        self.lets_depths_drift = False
        self.is_holding = True
        self.states: dict[int, BenchState] = {}
        """The bench at each good reference, by that one's number."""
        self._noises: dict[tuple[int, Detector], Noise] = {}
        for reference in self._logged_references():
            self.add_reference(reference)

    def get_ready(self) -> None:
        """Opens the sitting, if this is one, so that the bench's state is known."""

    def use(self, detector: Detector) -> None:
        """Gets a detector ready for the next measurements, in a sitting that is open."""

    def measure(self, request: Request, on_row: OnRow | None = None) -> Readings:
        """Returns the readings as shares of the open reading."""
        return self.recorded(request)

    def measure_raw(self, request: Request) -> Readings:
        """Returns the photodiodes' own readings, for a procedure that takes its own references."""
        steps = self._find(request)
        raw = np.full((*steps.shape, len(self.ports)), np.nan)
        raw[steps >= 0] = self.log.steps["reading"][steps[steps >= 0]]
        return Readings.still(raw, steps)

    def set_rf(self, rf_db: float) -> None:
        """Sets the RF level at once, and not only with the next step."""

    def set_holding(self, is_holding: bool) -> None:
        """Says whether a change of the bench is drift, to be undone, or is the procedure's own doing."""
        self.is_holding = is_holding

    def report(self, kind: str, text: str, pause_s: float = 0.0) -> None:
        """Logs an event, tells the user, and gives its cause time to pass."""

    def recorded(self, request: Request) -> Readings:
        """Returns what the log has of the request. A step counts only if its reference is good."""
        steps = self._find(request)
        references = np.full(steps.shape, -1)
        references[steps >= 0] = self.log.steps["reference"][steps[steps >= 0]]
        is_whole = (np.isin(references, list(self.states)) | ~request.is_asked).all(axis=1)
        steps[~is_whole] = -1
        readings = Readings.still(np.full((*steps.shape, len(self.ports)), np.nan), steps)
        is_there = steps >= 0
        if is_there.any():
            numbers, which = np.unique(references[is_there], return_inverse=True)
            dark = np.array([self.states[number].dark for number in numbers])
            opened = np.array([self.states[number].open for number in numbers])
            raw = self.log.steps["reading"][steps[is_there]]
            readings.shares[is_there] = (raw - dark[which]) / opened[which]
            self._fill_in_the_state(readings, references[:, 0])
        return readings

    def doubt(self, steps: Iterable[int]) -> None:
        """Marks these steps as not to be used. The state is then as if their references had never been."""
        doubted = set(steps)
        self.log.doubt(doubted)
        first = min(doubted, default=len(self.log))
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
        meter = self.meter if self._has_baseline else None
        drift_db = self.session.config.bench.faults.drift_db
        estimator = Estimator(self._noise_in(reference.sitting, reference.detector), meter, drift_db)
        before = self.latest_state if self.states else None
        return estimator.after(before, reference, self.latest_state_of(reference.detector))

    def add_reference(self, reference: Reference) -> None:
        """Takes this reference as good."""
        self.add_state(self.state_after(reference))

    def add_state(self, state: BenchState) -> None:
        """Takes what `state_after` gave as good."""
        self.states[state.reference.number] = state

    @property
    def drift_now(self) -> Floats:
        """The drift that the next step will meet."""
        return self.latest_state.drift

    def drift_under(self, state: BenchState, held: Held) -> Floats:
        """Returns the drift of this state, once the correction has changed to `held`."""
        if held == state.reference.held:
            return state.drift
        return state.drift + self.meter.effect_of(held) - self.meter.effect_of(state.reference.held)

    @property
    def noise(self) -> Noise:
        """That of the nodes, in the latest sitting."""
        return self.noise_of(self.detectors.for_nodes)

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
        self.session.put({_NOISE_SLOTS[detector].of(sitting): noise})

    def settles(self, request: Request) -> list[int]:
        """Returns how many settles each measurement takes."""
        return [
            len(self.detectors.loaded(request.name, each, request.detector)) for each in request.measurements
        ]

    @property
    def model(self) -> Model:
        """The bench at its baseline, as well as it is known."""
        return self.meter.model if self._has_baseline else self.session.config.bench.expected

    @property
    def corrects(self) -> bool:
        """Whether the model is good enough to hold the bench by, and to correct readings with."""
        return self._has_baseline and self._baseline.corrects

    @property
    def _has_baseline(self) -> bool:
        return "_baseline" in vars(self) or layout.BASELINE in self.session

    @cached_property
    def _baseline(self) -> layout.Baseline:
        return self.session.get(layout.BASELINE)

    @cached_property
    def sentinel(self) -> list[Setting]:
        """The steps of a reference that feel drift."""
        return sentinel_settings(self.session.get(layout.SENTINEL))

    def set_sentinel(self, sentinel: layout.Sentinel) -> None:
        """Keeps these as the session's, before it has a baseline."""
        self.session.put({layout.SENTINEL: sentinel})
        self.sentinel = sentinel_settings(sentinel)

    @cached_property
    def meter(self) -> DriftMeter:
        """What turns a sentinel's readings into drift. The session must have its baseline."""
        baseline = self._baseline
        return DriftMeter(model_from(self.session.config.bench, baseline), self.sentinel, baseline.shares)

    def _noise_in(self, sitting: int, detector: Detector) -> Noise:
        if (sitting, detector) not in self._noises:
            measured = self.session.find(_NOISE_SLOTS[detector].of(sitting))
            if measured is None:
                return stated_noise(self.session.config.bench)
            self._noises[sitting, detector] = measured
        return self._noises[sitting, detector]

    def _fill_in_the_state(self, readings: Readings, references: Ints) -> None:
        """Puts each measurement's drift and light on a straight line between the references around it.

        No later reference counts, so that a replay finds what the run found.
        """
        next_state = {}
        for detector in Detector:
            states = [state for state in self.states.values() if state.reference.detector is detector]
            for before, after in pairwise(states):
                if before.reference.sitting == after.reference.sitting:
                    next_state[before.reference.number] = after
        taken = readings.taken
        middles = (readings.steps[:, 0] + readings.steps.max(axis=1)) / 2
        for number in np.unique(references[taken]).tolist():
            rows = np.flatnonzero(taken & (references == number))
            before = self.states[number]
            after = next_state.get(number, before)
            steps_between = max(after.reference.step - before.reference.step, 1)
            way = (middles[rows] - before.reference.step) / steps_between
            readings.sitting[rows] = before.reference.sitting
            readings.light[rows] = 1 + way * (np.abs(after.open).sum() / np.abs(before.open).sum() - 1)
            if self.corrects:
                start = self.drift_under(before, self.log.held(readings.steps[rows[0], 0]))
                end = start if after is before else after.drift
                readings.drift[rows] = start + way[:, None] * (end - start)

    def _find(self, request: Request) -> Ints:
        """Returns measurements × parts: each step's place in the log, or −1."""
        steps = np.full(request.is_asked.shape, -1)
        found: list[int] = []
        wanted: list[Setting] = []
        for number, (row, measurement) in enumerate(zip(request.rows, request.measurements, strict=True)):
            indices = self.log.find(request.name, row, len(measurement))
            if indices:
                steps[number, : len(indices)] = indices
                found += indices
                wanted += measurement
        if found:
            self._refuse_other_settings(self.log.steps[found], wanted)
        return steps

    def _refuse_other_settings(self, logged: np.ndarray, wanted: list[Setting]) -> None:
        """A logged reading answers only a step with the same setting."""
        levels_db = [setting.rf_db for setting in wanted]
        _refuse_any("RF level", logged[~np.isclose(logged["rf_db"], levels_db, rtol=0, atol=_SAME_LEVEL_DB)])
        for role in ("input_filter", "readout_filter"):
            filters: list[Filter] = [getattr(setting, role) for setting in wanted]
            distinct, place = numbered(filters)
            for mine, theirs in set(zip(place.tolist(), logged[role].tolist(), strict=True)):
                in_the_log = self.log.filter(theirs)
                if distinct[mine] != in_the_log and not distinct[mine].is_like(in_the_log):
                    _refuse_any(role.replace("_", " "), logged[(place == mine) & (logged[role] == theirs)])

    def _logged_references(self) -> Iterable[Reference]:
        steps = self.log.steps
        is_dark = (steps["phase"] == b"dark") & np.isin(steps["status"], [Status.GOOD, Status.DOUBTED])
        darks = np.flatnonzero(is_dark)
        sentinel_steps = len(self.sentinel) if layout.SENTINEL in self.session else 0
        for number in range(self.log.next_row("reference")):
            found = self.log.find("reference", number, len(self.ports) + sentinel_steps)
            found = found or self.log.find("reference", number, len(self.ports))
            if not found:
                continue
            its_darks = darks[(darks < found[0]) & (steps["detector"][darks] == steps["detector"][found[0]])]
            if len(its_darks):
                reference = Reference.logged(self.log, found, int(its_darks[-1]))
                if reference.open.all():  # or else a run was killed on a dark bench
                    yield reference


def _refuse_any(what: str, logged: np.ndarray) -> None:
    if len(logged):
        step = f"{logged['phase'][0].decode()!r}, row {logged['row'][0]}, part {logged['part'][0]}"
        raise OtherSettingError(
            f"The step {step} was recorded with another {what} than is now asked for. The procedure, "
            "or labelm, has changed since. Use the version that made this session, or start a new run."
        )
