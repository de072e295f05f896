"""What a session says of its run while that goes on: its time, what it is doing, and why it waits."""

from itertools import product

import numpy as np
import pytest

import labelm
from lab import DIGITAL, SMALL, Interrupter, carry_on, emulator, opened, plan, run, stepping, write_config
from labelm.acquisition import Observer, Runner, instruments, unwrapped
from labelm.acquisition.upload_times import remember_upload_s
from labelm.config import override
from labelm.lifecycle import UnfinishedError
from labelm.session import Session
from labelm.session.entries import Doing
from labelm.session.headway import activity_text, headway, seconds_left
from labelm.twins import Light, SimulatedBench

ANALYSER = {"bench.spectrometer": {"port": 3}}


class Looking(Observer):
    """Calls `look(session)` after each step, and keeps what that returns."""

    def __init__(self, monkeypatch, look):
        self.seen = []
        self.look = look
        writing = Session.writing

        def noting(session):
            self.session = session
            return writing(session)

        monkeypatch.setattr(Session, "writing", noting)

    def step(self):
        self.seen.append(self.look(self.session))


def laser_is_on_while(monkeypatch, is_on):
    monkeypatch.setattr(Light, "laser_on", property(lambda _: is_on(), lambda *_: None), raising=False)


@pytest.mark.parametrize("true_sweep_s", [0.6, 3.0])
def test_the_time_left_prices_each_detector_by_itself_and_no_pause(tmp_path, monkeypatch, true_sweep_s):
    planned = plan("iris", SMALL | ANALYSER | {"readout.optical_repartitions": 2})
    truth = override(planned.config, {"bench.spectrometer.sweep_s": true_sweep_s}).bench
    clocks = []

    def twins(_, clock, seed):
        clocks.append(clock)
        return SimulatedBench(truth, clock, seed)

    def look(session):
        rows = session.log.done["hidden"]
        if rows == 3 and session.log.steps["settles"][-1]:
            clocks[0].sleep_until(clocks[0].now_s() + 1000)
        is_a_settle = session.log.steps["settles"][-1] > 0
        return (session.log.time_s, seconds_left(session)) if rows >= 8 and is_a_settle else None

    monkeypatch.setattr(instruments, "SimulatedBench", twins)
    looking = Looking(monkeypatch, look)
    summary = run(planned, tmp_path, looking)
    now_s, left_s = np.transpose([each for each in looking.seen if each])
    # The response has its seven sweeps first, and is priced as if they were spread over it.
    assert left_s == pytest.approx(summary["bench_seconds"] - now_s, rel=0.05, abs=7 * (0.5 + true_sweep_s))


@pytest.mark.parametrize(("sweep_s", "is_used"), [(3.0, True), (9.0, False)])
def test_an_analyser_that_was_slower_than_the_notches_is_left_out(sweep_s, is_used):
    with emulator(ANALYSER, settle_ms=500) as bench:
        real = dict(bench.bench)
    guessed = plan("iris", SMALL | DIGITAL | {"bench": real})
    assert "spectrometer.sweep_s" in guessed.notes[-1]
    remember_upload_s(guessed.config.bench, "spectrometer", sweep_s)
    measured = plan("iris", SMALL | DIGITAL | {"bench": real})
    assert (measured.config.bench.spectrometer is not None) == is_used
    assert any("analyser is not used" in note for note in measured.notes) != is_used
    assert measured.cost.steps["hidden"] == (30 if is_used else 30 * 16)
    if is_used:
        assert measured.cost.seconds["hidden"] == pytest.approx(30 * (0.5 + sweep_s))


def test_a_run_that_left_its_analyser_out_is_resumed_with_the_same_bench_file(tmp_path):
    bench = {"bench": str(write_config(tmp_path / "b.yaml", {"spectrometer": {"port": 3, "sweep_s": 20}}))}
    with pytest.raises(UnfinishedError) as stop:
        run(plan("iris", SMALL | DIGITAL | bench | {"readout.nodes": 4}), tmp_path, Interrupter(50))
    assert not opened(carry_on(stop.value.session.path, bench)).log.steps["detector"].any()


def test_the_session_holds_what_the_run_is_doing(tmp_path, monkeypatch):
    seen = []
    pause = Runner.pause
    looking = Looking(monkeypatch, lambda session: None)
    laser_is_on_while(monkeypatch, lambda: not 40 <= len(looking.seen) < 70)

    def look():
        log = looking.session.log
        seen.append((log.activity.doing, activity_text(looking.session), log.activity.text))

    def procedure(bench):
        if bench.planning:
            return
        bench.announce("thinking")
        look()
        bench.spectrum(name="first")
        look()
        bench.announce("thinking again")
        look()
        assert not headway(looking.session).is_waiting_for_light

    monkeypatch.setattr(Runner, "pause", lambda runner, seconds: (look(), pause(runner, seconds)))
    with stepping(looking):
        labelm.run({"rf": {"warm_up_s": 60}}, procedure=procedure, out=tmp_path)
    kinds = list(dict.fromkeys(each[:2] for each in seen))
    assert kinds == [
        (Doing.ANNOUNCED, "thinking"),
        (Doing.WARMING_UP, "warming up"),
        (Doing.WAITING, "waiting for the light"),
        (Doing.MEASURING, "first"),
        (Doing.ANNOUNCED, "thinking again"),
    ]
    assert all("The light has gone" in text for doing, _, text in seen if doing is Doing.WAITING)


IN_LIGHT = np.zeros(4)
"""The state that rows in light are for. A reference after them is not read a second time."""


@pytest.mark.parametrize(
    ("config", "settles", "outages"),
    [({}, 6, [(1, IN_LIGHT), (13, IN_LIGHT), (13, None)]), (ANALYSER, 5, [(5, IN_LIGHT)])],
    ids=["photodiodes", "analyser"],
)
def test_a_laser_that_goes_off_at_any_moment_of_a_reference_is_not_blamed_on_the_rf(
    tmp_path, monkeypatch, config, settles, outages
):
    dark = []
    laser_is_on_while(monkeypatch, lambda: not dark or dark[0].settles not in dark[1])
    with labelm.bench({}, config, out=tmp_path) as bench:
        station, _ = unwrapped(bench)
        log = station.session.log
        bench.spectrum()
        for settle, (lasting, for_drift) in product(range(settles), outages):
            events = len(log.events)
            first = log.settles + 1 + settle  # each call is one settle, and then a reference
            dark[:] = log, range(first, first + lasting)
            station.measure("row", [[bench.setting()]], partial=True, by_sweep=True, for_drift=for_drift)
            (text,) = [event.text for event in log.events[events:] if event.kind == "light"]
            assert text.startswith(("The light has gone", "The light failed"))


def test_switching_the_rf_off_and_on_is_no_fault_but_dimmer_light_still_is(tmp_path, monkeypatch):
    def procedure(bench):
        for power_dbm in (-5, None, -9, -5):
            bench.set_rf(power_dbm)
            bench.measure("rows", [[bench.setting()]] * 70)

    assert labelm.run({}, procedure=procedure, out=tmp_path).summary["events"] == {}
    power = Light.power
    monkeypatch.setattr(Light, "power", lambda light: power(light) * (1 if light.rf_on else 0.6))
    assert "light" in labelm.run({}, procedure=procedure, out=tmp_path).summary["events"]
