"""Measuring on the bench while watching it, so that darkness and a changed comb never pass as data."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from labelm.acquisition.checks import Finding, LightChecks
from labelm.acquisition.drift import choose_sentinel, drift_text, model_text, sentinel_settings
from labelm.acquisition.guide import find_guide, obeys_phase
from labelm.acquisition.keeper import DoubtError, Keeper
from labelm.acquisition.recording import Recording
from labelm.acquisition.references import LIGHT_JUMP
from labelm.acquisition.request import OnRow, Readings, Request
from labelm.acquisition.runner import Runner
from labelm.acquisition.screen import Screen
from labelm.arrays import Floats
from labelm.errors import LabelmError
from labelm.optics import Setting, Settings
from labelm.session import Session, Status, Step, layout

_BRIGHT = 0.01  # above this share of the open reading, a jump of the light stands out from the noise
_TRIES_FOR_A_STRETCH = 6
_IDLE_S = 30.0
_AGAIN = "The rows since the last reference will be measured again."


class RefusalError(LabelmError):
    """The sitting did not open, and nothing in the session has changed."""


class FailedCheckError(RefusalError):
    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(f"The bench failed its {findings[-1].name} check: {findings[-1].text}")
        self.findings = findings


class Live(Recording):
    can_measure = True

    def __init__(self, session: Session, runner: Runner, *, accept_drift: bool = False) -> None:
        super().__init__(session)
        self.findings: list[Finding] = []
        self._runner, self._accept_drift = runner, accept_drift
        self._screen = Screen(runner.config.model.effective().noise_relative)
        self._keeper: Keeper | None = None
        self._rf_db = 0.0

    def get_ready(self) -> None:
        if self._keeper is None:
            unconfirmed = self._unconfirmed()
            self._open()
            self._recheck(unconfirmed)
        elif self._runner.time_s > self.log.time_s + _IDLE_S:
            self._keeper.recover(self._rf_db)

    @property
    def keeper(self) -> Keeper:
        assert self._keeper is not None
        return self._keeper

    def measure(self, request: Request, told: OnRow | None = None) -> Readings:
        tell, readings = told or (lambda row, shares: None), self.recorded(request)
        if readings.taken.all() and (self._keeper or not self._unconfirmed()):
            return readings
        self._rf_db = request.measurements[0][0].rf_db if request.rows else self._rf_db
        self.get_ready()
        missing = np.flatnonzero(~self.recorded(request).taken).tolist()
        for number in missing:
            tell(request.rows[number], None)
        sizes = [len(request.measurements[number]) for number in missing]
        first, left = 0, sum(sizes)
        while first < len(missing):
            self.progress.phase = request.name
            self._expect(request.name, left)
            stop = first + self.pace.fitting(sizes[first : first + self.pace.room])
            self._measure_until_trusted(request.only(missing[first:stop]), tell)
            first, left = stop, left - sum(sizes[first:stop])
        return self.recorded(request)

    def measure_raw(self, request: Request) -> Readings:
        self.progress.phase = request.name
        for number in np.flatnonzero(~super().measure_raw(request).taken).tolist():
            self._expect(request.name, len(request.measurements[number]))
            self._runner.take_all(request.steps(number))
        return super().measure_raw(request)

    def set_rf(self, rf_db: float) -> None:
        self._rf_db = rf_db
        if self._keeper:
            self._runner.set_rf(rf_db)

    def report(self, kind: str, text: str, pause_s: float = 0.0) -> None:
        self._runner.event(kind, text)
        self._runner.pause(pause_s)

    def _expect(self, name: str, left: int) -> None:
        """Keep the count of all steps true, whatever has been added to the plan or repeated."""
        planned = self.session.find(layout.PLANNED_STEPS)
        counts = dict(zip(planned.names, planned.counts.tolist(), strict=True)) if planned else {}
        others = sum(max(count - self.log.done[each], 0) for each, count in counts.items() if each != name)
        left = others + max(left, counts.get(name, 0) - self.log.done[name])
        references = (
            (left // max(self.pace.length, left // 8) + 1) * self.pace.reference_steps if self._keeper else 0
        )
        self.session.set_row(layout.EXPECTED_STEPS, 0, len(self.log) + left + references)

    def _open(self) -> None:
        """The dark level, a first reference, the checks with light, and the bench brought to its baseline."""
        self.progress.phase = "checks"
        runner, start, sitting = self._runner, len(self.log), self.log.next_row("dark")
        is_first = layout.BASELINE not in self.session
        checks = LightChecks(runner.config, self.model)

        def take(name: str, settings: Sequence[Setting]) -> Floats:
            return runner.take_all(Request(name, [sitting], [settings]).steps(0))

        try:
            if is_first:
                self._choose_sentinel(choose_sentinel(self.model))
            keeper = Keeper(self, runner, self._screen, take("dark", [checks.dark])[0], sitting)
            settling = take("settling", checks.settling)
            reference = keeper.begin()
            raw = take("check", checks.settings)
            self.findings = checks.findings(settling, reference, raw)
            if not self.findings[-1].passed:
                raise FailedCheckError(self.findings)
            if is_first:
                self._set_baseline(
                    keeper, *checks.of_whole_slots(reference.shares(raw)), partial(take, "survey")
                )
            else:
                self._bring_back(keeper)
        except BaseException:
            self.doubt(range(start, len(self.log)))
            raise
        self._keeper = keeper

    def _set_baseline(
        self,
        keeper: Keeper,
        settings: list[Setting],
        shares: Floats,
        take: Callable[[Sequence[Setting]], Floats],
    ) -> None:
        def begin_again(*, with_phase: bool) -> None:
            self.doubt(self.log.find("reference", keeper.latest.number, len(keeper.latest.light)) or ())
            self._choose_sentinel(choose_sentinel(guide.model, with_phase=with_phase))
            keeper.begin()

        shares = np.vstack([shares[:, :2], keeper.latest.sentinel])
        guide = find_guide(
            self.model, settings + self.sentinel, shares, lambda more: keeper.latest.shares(take(more))
        )
        if guide.is_surveyed:
            self.report("model", "The bench is far from its model, and was surveyed. Run `labelm calibrate`.")
        if guide.is_surveyed or guide.model.parameters.input_filter.reversed_phase:
            begin_again(with_phase=True)
            if not obeys_phase(guide.model, self.sentinel, keeper.latest.sentinel):
                begin_again(with_phase=False)
        baseline = layout.Baseline(keeper.latest.sentinel, model_text(guide.model), guide.is_usable)
        self.session.put({layout.BASELINE: baseline})

    def _choose_sentinel(self, sentinel: layout.Sentinel) -> None:
        self.session.put({layout.SENTINEL: sentinel})
        self.sentinel = sentinel_settings(sentinel)

    def _bring_back(self, keeper: Keeper) -> None:
        found = self.state(keeper.latest)
        if found.is_explained:
            keeper.hold()
            if self.gauge.size_db(found.drift - self.target) > self._runner.config.faults.drift_db:
                now = drift_text(self.state(keeper.latest).drift)
                now += f", with a trim of {self._runner.held.trim_db:+.2f} dB"
                self.report("drift", f"The bench had moved: {drift_text(found.drift)}. It is now at {now}.")
        elif self._accept_drift:
            keeper.accepts_any_comb = True
            self.report("accepted", "This is not the comb that was trained on. Going on, as asked.")
        else:
            raise RefusalError(
                "This is not the comb that was trained on, and drift does not explain it. Check the RF "
                "level and frequency, the amplifiers and the cables, or go on regardless with --accept-drift."
            )

    def _unconfirmed(self) -> range:
        """The steps that a sitting took last, if it ended before a reference vouched for them."""
        steps = self.log.steps
        used = np.flatnonzero(
            np.isin(steps["reference"], list(self.references)) & (steps["status"] == Status.GOOD)
        )
        if not len(used):
            return range(0)
        opening = self.references[int(steps["reference"][used[-1]])]
        closing = next((each for each in self.references.values() if each.step > used[-1]), None)
        if closing and closing.sitting == opening.sitting and closing.jump_from(opening) <= LIGHT_JUMP:
            return range(0)
        return range(int(used[steps["reference"][used] == opening.number][0]), int(used[-1]) + 1)

    def _recheck(self, unconfirmed: range) -> None:
        """The light may have changed before a run was stopped, and been put right since. A reference cannot
        show that. So the last bright step is taken again, and has to read the same.
        """
        for index in reversed(unconfirmed):
            logged = self.log.steps[index]
            if logged["status"] == Status.GOOD and logged["reference"] in self.references:
                before = self.references[logged["reference"]].shares(logged["reading"])
                if before.max() > _BRIGHT:
                    break
        else:
            return
        latest = self.keeper.latest
        again = latest.shares(self._runner.take(Step("recheck", latest.number, 0, self.log.setting(index))))
        if (np.abs(again - before) > LIGHT_JUMP * np.maximum(before, _BRIGHT)).any():
            self.doubt(unconfirmed)
            self.report("light", f"The light had changed before the run stopped. {_AGAIN}")

    def _measure_until_trusted(self, stretch: Request, told: OnRow) -> None:
        settings, self._rf_db = Settings.of(stretch.settings), stretch.measurements[-1][-1].rf_db
        ends = np.cumsum(list(map(len, stretch.measurements)))[:-1]
        for _ in range(_TRIES_FOR_A_STRETCH):
            start = len(self.log)
            due = np.split(self._screen.field(self.keeper.model_now().read(settings)), ends)
            try:
                for number, row in enumerate(stretch.rows):
                    told(row, self._take_screened(stretch.steps(number), due[number]))
                self.keeper.vouch(self._rf_db)
            except DoubtError as doubt:
                self.doubt(range(start, len(self.log)))
                for row in stretch.rows:
                    told(row, None)
                self.report("light", f"{doubt}. {_AGAIN}")
                self.keeper.recover(self._rf_db)
            else:
                self.keeper.hold()
                return
        raise LabelmError("The light keeps changing. Check the laser, the fibres and the RF.")

    def _take_screened(self, steps: list[Step], due: Floats) -> Floats:
        """A suspect measurement is a fault, unless it comes again right after a good reference."""
        start, keeper, (name, _, _, setting) = len(self.log), self.keeper, steps[-1]
        shares = keeper.take(steps)
        if self._screen.passes(name, shares, due, setting.rf_db):
            return shares
        self.doubt(range(start, len(self.log)))
        keeper.vouch(setting.rf_db, is_suspicious=True)
        again = keeper.take(steps)
        if not self._screen.agree(shares, again):
            raise DoubtError("A reading did not come again: the light or the meter failed for a moment")
        self._screen.passes(name, again, due, setting.rf_db, is_confirmed=True)
        return again
