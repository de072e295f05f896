"""Answering requests from a session's log. A replay needs nothing else."""

import numpy as np

from labelm.acquisition.detectors import Detectors
from labelm.acquisition.history import History
from labelm.acquisition.observer import Progress
from labelm.acquisition.references import Pace
from labelm.acquisition.request import OnRow, Readings, Request
from labelm.acquisition.runner import Runner
from labelm.arrays import Floats, Ints
from labelm.errors import LabelmError
from labelm.optics import CAUSES, Filter, Setting
from labelm.optics.setting import numbered
from labelm.session import Session

_SAME_LEVEL_DB = 1e-3  # no generator sets less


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
        self.history = History(session)
        self.pace = Pace(self.detectors)
        self.may_have_been_changed = False

    def drift_now(self) -> Floats:
        """Returns the drift that the next step will meet. In a run, this opens the sitting."""
        return self.history.latest_state.drift if self.history.states else np.zeros(len(CAUSES))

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

    def expect_a_change(self) -> None:
        """Says that the procedure changes the light on purpose. The next call then has its own reference."""
        self.may_have_been_changed = True

    def hold_at(self, drift: Floats | None) -> None:
        """Holds the bench at this drift. With None, the modulators' depths may drift, as in warming up."""

    def recorded(self, request: Request) -> Readings:
        """Returns what the log has of the request. A step counts only if its reference is good."""
        states = self.history.states
        steps = self._find(request)
        references = np.full(steps.shape, -1)
        references[steps >= 0] = self.log.steps["reference"][steps[steps >= 0]]
        is_whole = (np.isin(references, list(states)) | ~request.is_asked).all(axis=1)
        steps[~is_whole] = -1
        readings = Readings.still(np.full((*steps.shape, len(self.ports)), np.nan), steps)
        is_there = steps >= 0
        if is_there.any():
            numbers, which = np.unique(references[is_there], return_inverse=True)
            dark = np.array([states[number].dark for number in numbers])
            opened = np.array([states[number].open for number in numbers])
            raw = self.log.steps["reading"][steps[is_there]]
            readings.shares[is_there] = (raw - dark[which]) / opened[which]
            self.history.fill_in_the_state(readings, references[:, 0])
        return readings

    def settles(self, request: Request) -> list[int]:
        """Returns how many settles each measurement takes."""
        return [
            len(self.detectors.loaded(request.name, each, request.detector)) for each in request.measurements
        ]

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


def _refuse_any(what: str, logged: np.ndarray) -> None:
    if len(logged):
        step = f"{logged['phase'][0].decode()!r}, row {logged['row'][0]}, part {logged['part'][0]}"
        raise OtherSettingError(
            f"The step {step} was recorded with another {what} than is now asked for. The procedure, "
            "or labelm, has changed since. Use the version that made this session, or start a new run."
        )
