"""The way out of a run, when an instrument hangs or is away."""

import threading

import pytest

from lab import emulator
from labelm.acquisition import Instruments, Observer, Runner, runner
from labelm.config import load_bench
from labelm.emulator import Faults
from labelm.errors import LabelmError
from labelm.optics import BLOCKED, Setting
from labelm.safety import locks, safe_state
from labelm.session import Log, Step, empty_log


class Listener(Observer):
    def __init__(self):
        self.warnings = []

    def warn(self, text):
        self.warnings.append(text)


def test_a_filter_that_hangs_ends_the_run_and_does_not_keep_the_rf_on(monkeypatch):
    monkeypatch.setattr(runner, "HUNG_S", 0.1)
    monkeypatch.setattr(safe_state, "WITHIN_S", 2)
    monkeypatch.setattr(safe_state, "AT_ONCE_S", 0.1)
    released, listener = threading.Event(), Listener()
    with emulator() as served:
        config = load_bench(None, {"bench": served.bench}).bench
        bench = Instruments.of(config, on_twins=False)
        monkeypatch.setattr(bench.input_filter, "load", lambda profile: released.wait())
        with pytest.raises(LabelmError, match="has hung"), bench.connected(config, listener):
            Runner(bench, config, Log(empty_log(2, 1, 1)), listener).take(
                Step("dark", 0, 0, Setting(BLOCKED, BLOCKED))
            )
        assert (served.rf_commands.count("OUTP:STAT 1"), served.twins.light.rf_on) == (1, False)
        released.set()
        bench.input_filter.close()
    assert listener.warnings[-1].endswith(
        "by hand:\n  the input filter may still pass light: it does not answer"
    )


def test_a_generator_that_is_away_for_a_while_is_switched_off_when_it_is_back(monkeypatch):
    with emulator() as served:
        config = load_bench(None, {"bench": served.bench}).bench
        bench, listener = Instruments.of(config, on_twins=False), Listener()

        def pause_s(failures):
            if failures == 8:
                served.faults, bench.rf._scpi.timeout_s = Faults(), 20
            return 0

        monkeypatch.setattr(safe_state, "retry_pause_s", pause_s)
        with bench.connected(config, listener):
            bench.rf.switch_on(17, -5)
            served.faults, bench.rf._scpi.timeout_s = Faults(1.0, ["timeout"], roles=["rf"]), 0.05
        assert not served.twins.light.rf_on
    assert not any("MAY NOT BE SAFE" in warning for warning in listener.warnings)


def test_a_danger_that_the_session_cannot_take_is_still_raised(monkeypatch, tmp_path):
    monkeypatch.setattr(safe_state, "retry_pause_s", lambda failures: 0)
    config = load_bench(None).bench
    bench = Instruments.of(config, on_twins=True)
    listener = Listener()
    with pytest.raises(LabelmError) as stop, bench.connected(config, listener):
        bench.record_safety_in(tmp_path / "gone.h5")
        bench.rf.is_on = lambda: True
    assert "RF may still be ON" in safe_state.danger_noted_on(stop.value)
    assert "could not be recorded" in listener.warnings[-1]


def test_a_bench_that_cannot_be_locked_is_not_touched(monkeypatch, tmp_path):
    (tmp_path / "no folder").touch()
    monkeypatch.setattr(locks, "_on_this_pc", lambda name: tmp_path / "no folder" / "bench.lock")
    with emulator() as served:
        config = load_bench(served.bench).bench
        bench = Instruments.of(config, on_twins=False)
        with pytest.raises(LabelmError, match=r"locked in .*no folder"), bench.connected(config, Listener()):
            pass
        assert served.counts()["exchanges"] == 0


def test_a_lock_that_cannot_be_opened_is_not_taken_for_a_run(tmp_path):
    locks.lock_path(tmp_path / "run.h5").mkdir()
    assert not locks.is_being_written(tmp_path / "run.h5")
