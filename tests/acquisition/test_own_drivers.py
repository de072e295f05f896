"""A lab's own drivers, which wrap other libraries."""

import pytest
from pyvisa.constants import StatusCode
from pyvisa.errors import VisaIOError

from lab import DIGITAL, Saboteur, emulator, is_safe, opened, plan, run
from labelm.lifecycle import UnfinishedError
from labelm_drivers import HttpWaveShaper, KeysightDaq, ScpiGenerator, UnsafeSettingError

TINY = DIGITAL | {"task.rows": 12, "training.repartitions": 2}
TIMEOUT = VisaIOError(StatusCode.error_timeout)


def failing(monkeypatch, driver, method, *errors):
    """Make the method's next calls raise these errors. Returns those that are not yet raised."""
    waiting = list(errors)
    works = getattr(driver, method)

    def call(self, *arguments):
        if waiting:
            raise waiting.pop(0)
        return works(self, *arguments)

    monkeypatch.setattr(driver, method, call)
    return waiting


def test_any_error_of_a_driver_is_named_and_the_step_is_tried_again(tmp_path, monkeypatch):
    def break_everything():
        failing(monkeypatch, KeysightDaq, "_acquire", TIMEOUT)
        failing(monkeypatch, KeysightDaq, "connect", KeyError())
        failing(monkeypatch, HttpWaveShaper, "_upload", ValueError("no number"))

    saboteur = Saboteur(60, break_everything)
    with emulator() as bench:
        summary = run(plan("iris", TINY | {"bench": bench.bench}), tmp_path, saboteur)
        assert is_safe(bench)
    assert opened(summary).state == "complete"
    said = " ".join(saboteur.warnings)
    assert "photodiodes: VisaIOError: VI_ERROR_TMO" in said
    assert "photodiodes: KeyError. Trying" in said
    assert "filter: ValueError: no number" in said


def test_a_refusal_is_not_tried_again(tmp_path, monkeypatch):
    waiting = failing(monkeypatch, ScpiGenerator, "_configure", UnsafeSettingError("too high"), TIMEOUT)
    with emulator() as bench, pytest.raises(UnfinishedError, match="too high"):
        run(plan("iris", TINY | {"bench": bench.bench}), tmp_path)
    assert waiting == [TIMEOUT]


def test_a_refusal_stays_one_when_switching_off_fails_too(monkeypatch):
    def trip(rf):
        failing(monkeypatch, ScpiGenerator, "switch_off", TIMEOUT)
        raise UnsafeSettingError("unlevelled")

    monkeypatch.setattr(ScpiGenerator, "_check_load", trip)
    with emulator() as bench:
        rf = ScpiGenerator(resource=bench.bench["rf"]["resource"], max_power_dbm=0)
        with rf, pytest.raises(UnsafeSettingError, match="unlevelled"):
            rf.switch_on(17, -5)
