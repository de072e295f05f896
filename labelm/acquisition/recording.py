"""Answering requests from a session's log. A replay needs nothing else."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from labelm.acquisition.drift import Gauge, State, model_from, sentinel_settings
from labelm.acquisition.observer import Progress
from labelm.acquisition.references import Pace, Reference
from labelm.acquisition.request import OnRow, Readings, Request
from labelm.arrays import Floats, Ints
from labelm.errors import LabelmError
from labelm.optics import CAUSES, Model, Setting
from labelm.optics.setting import numbered
from labelm.session import Session, Status, layout


class OtherSettingError(LabelmError):
    """The log has a reading for this step, but of another setting."""


@dataclass(frozen=True, eq=False)
class History:
    """One entry for each good reference that read the sentinel."""

    references: list[Reference]
    drift: Floats
    """× `CAUSES`. Zero for as long as the bench has not stirred beyond the noise."""


class Recording:
    """`Live` is the same, but takes on the bench what the log lacks. `Rehearsal` asks the model."""

    can_measure = False
    planning = False

    def __init__(self, session: Session) -> None:
        self.session, self.log = session, session.log
        self.ports = session.config.bench.readout_filter.ports
        self.progress = Progress(session)
        self.pace = Pace(len(self.ports) + 4)
        self.references: dict[int, Reference] = {}
        """The good ones, by number."""
        self.target = np.zeros(len(CAUSES))
        """The drift at which the bench is held."""
        self.lets_depths_drift = False
        self._states: dict[Reference, State] = {}
        self._add_logged_references()

    def get_ready(self) -> None:
        """Open the sitting, if it is one, so that the bench's state is known."""

    def measure(self, request: Request, told: OnRow | None = None) -> Readings:
        return self.recorded(request)

    def measure_raw(self, request: Request) -> Readings:
        """As the photodiodes read, for a procedure that takes its own references."""
        steps = self._find(request)
        raw = self.log.steps["reading"][steps] if len(self.log) else np.empty((*steps.shape, len(self.ports)))
        return Readings.still(np.where(steps[..., None] < 0, np.nan, raw), steps)

    def set_rf(self, rf_db: float) -> None:
        """At once, and not only with the next step."""

    def report(self, kind: str, text: str, pause_s: float = 0.0) -> None:
        """Log an event, tell the user, and give its cause time to pass."""

    def recorded(self, request: Request) -> Readings:
        steps = self._find(request)
        numbers = np.where(steps < 0, -1, self.log.steps["reference"][steps] if len(self.log) else -1)
        steps[~(np.isin(numbers, list(self.references)) | ~request.is_asked).all(axis=1)] = -1
        readings = Readings.still(np.full((*steps.shape, len(self.ports)), np.nan), steps)
        if (is_there := steps >= 0).any():
            distinct, which = np.unique(numbers[is_there], return_inverse=True)
            dark, opened = np.array(
                [(self.references[n].dark, self.references[n].open) for n in distinct]
            ).swapaxes(0, 1)
            readings.shares[is_there] = (self.log.steps["reading"][steps[is_there]] - dark[which]) / opened[
                which
            ]
            self._place(readings, numbers[:, 0])
        return readings

    def doubt(self, steps: Iterable[int]) -> None:
        doubted = set(steps)
        self.log.doubt(doubted)
        self.references = {n: each for n, each in self.references.items() if each.step not in doubted}

    @property
    def model(self) -> Model:
        """The bench at its baseline, as well as it is known."""
        return self.gauge.model if layout.BASELINE in self.session else self.session.config.bench.expected

    @cached_property
    def sentinel(self) -> list[Setting]:
        return sentinel_settings(self.session.get(layout.SENTINEL))

    @cached_property
    def gauge(self) -> Gauge:
        bench, baseline = self.session.config.bench, self.session.get(layout.BASELINE)
        return Gauge(
            model_from(bench, baseline),
            self.sentinel,
            baseline.shares,
            bench.model.effective().noise_relative,
        )

    def state(self, reference: Reference) -> State:
        if reference not in self._states:
            self._states[reference] = self.gauge.state(reference.sentinel)
        return self._states[reference]

    def history(self) -> History:
        full = [each for each in self.references.values() if each.sentinel.size]
        if not full or layout.BASELINE not in self.session:
            return History([], np.empty((0, len(CAUSES))))
        states = list(map(self.state, full))
        has_stirred = np.maximum.accumulate([not state.is_quiet for state in states])
        return History(full, np.array([state.drift for state in states]) * has_stirred[:, None])

    @property
    def corrects(self) -> bool:
        return (baseline := self.session.find(layout.BASELINE)) is not None and baseline.corrects

    def _place(self, readings: Readings, numbers: Ints) -> None:
        """Fill in the state of the bench, on a straight line between the references before and after.

        No later reference counts, so that a replay finds what the run found.
        """
        taken = np.flatnonzero(readings.taken)
        opening = [self.references[number] for number in numbers[taken].tolist()]
        readings.sitting[taken] = [each.sitting for each in opening]
        if not self.corrects or not (history := self.history()).drift.any():
            return
        everything = list(self.references.values())
        following = {a: b for a, b in pairwise(everything) if a.sitting == b.sitting}
        drifts, latest = dict(zip(history.references, history.drift, strict=True)), history.drift[0]
        for each in everything:  # one that read only the light keeps the drift of the one before
            latest = drifts.setdefault(each, latest)
        for row, before in zip(taken.tolist(), opening, strict=True):
            if drifts[after := following.get(before, before)].any():
                middle = (readings.steps[row, 0] + readings.steps[row].max()) / 2
                way = (middle - before.step) / (after.step - before.step) if after is not before else 0.0
                readings.drift[row] = drifts[before] + way * (drifts[after] - drifts[before])
                readings.light[row] = 1 + way * (np.abs(after.open).sum() / np.abs(before.open).sum() - 1)

    def _find(self, request: Request) -> Ints:
        """Measurements × parts. A logged reading answers only a step with the same setting."""
        steps = np.full(request.is_asked.shape, -1)
        found, wanted = [], list[Setting]()
        for number, (row, measurement) in enumerate(zip(request.rows, request.measurements, strict=True)):
            if its := self.log.find(request.name, row, len(measurement)):
                steps[number, : len(its)] = its
                found += its
                wanted += measurement
        if found:
            logged, (first, second, rf_db, _) = self.log.steps[found], zip(*wanted, strict=True)
            self._refuse_unlike("RF level", logged[~np.isclose(logged["rf_db"], rf_db, rtol=0, atol=1e-3)])
            for role, filters in (("input_filter", first), ("readout_filter", second)):
                distinct, place = numbered(filters)
                for mine, theirs in set(zip(place.tolist(), logged[role].tolist(), strict=True)):
                    if distinct[mine] != self.log.filter(theirs) and not distinct[mine].is_like(
                        self.log.filter(theirs)
                    ):
                        self._refuse_unlike(
                            role.replace("_", " "), logged[(place == mine) & (logged[role] == theirs)]
                        )
        return steps

    def _refuse_unlike(self, what: str, logged: np.ndarray) -> None:
        if len(logged):
            step = f"{logged['phase'][0].decode()!r}, row {logged['row'][0]}, part {logged['part'][0]}"
            raise OtherSettingError(
                f"The step {step} was recorded with another {what} than is now asked for. The procedure, "
                "or labelm, has changed since. Use the version that made this session, or start a new run."
            )

    def _add_logged_references(self) -> None:
        steps = self.log.steps
        is_dark = (steps["phase"] == b"dark") & np.isin(steps["status"], [Status.GOOD, Status.DOUBTED])
        darks = np.flatnonzero(is_dark)
        parts = len(self.ports) + (len(self.sentinel) if layout.SENTINEL in self.session else 0)
        firsts: dict[int, Reference] = {}
        for number in range(self.log.next_row("reference")):
            found = self.log.find("reference", number, parts) or self.log.find(
                "reference", number, len(self.ports)
            )
            if not found or not (earlier := darks[darks < found[0]]).size:
                continue
            dark, sitting = steps["reading"][earlier[-1]], int(steps["row"][earlier[-1]])
            read = Reference(
                number,
                found[0],
                float(steps["time_s"][found[-1]]),
                sitting,
                dark,
                steps["reading"][found] - dark,
            )
            self.references[number] = read.after(firsts.setdefault(sitting, read))
