"""A lab's own drivers, which wrap other libraries."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyvisa.constants import StatusCode
from pyvisa.errors import VisaIOError

from lab import DIGITAL, Saboteur, emulator, is_safe, opened, plan, run
from labelm.lifecycle import UnfinishedError
from labelm.safety.first_connections import FirstConnections
from labelm_drivers import HttpWaveShaper, KeysightDaq, ScpiGenerator, UnsafeSettingError

TINY = DIGITAL | {"task.rows": 10, "training.repartitions": 1}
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
        failing(monkeypatch, KeysightDaq, "close", *[TIMEOUT] * 2)
        failing(monkeypatch, KeysightDaq, "connect", KeyError())
        failing(monkeypatch, HttpWaveShaper, "_upload", ValueError("no number"))

    saboteur = Saboteur(60, break_everything)
    with emulator() as bench:
        summary = run(plan("iris", TINY | {"bench": bench.bench}), tmp_path, saboteur)
        assert is_safe(bench)
    assert opened(summary).state == "complete"
    said = " ".join(saboteur.warnings)
    assert "photodiodes: VisaIOError: VI_ERROR_TMO" in said
    assert said.count("VI_ERROR_TMO") == 1  # a close that fails costs no try
    assert "photodiodes: KeyError" in said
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


IMPORTS_LATE = """
import sys
from concurrent.futures import ThreadPoolExecutor

from labelm.safety.units import Units
from labelm_drivers import KeysightDaq, ScpiGenerator

class Meter(KeysightDaq):
    def connect(self):
        import pyvisa.resources

        assert pyvisa.constants
        return super().connect()

meter = Meter(resource=sys.argv[1], channels=[101])
units = Units({"photodiodes": meter, "rf": ScpiGenerator(resource=sys.argv[2], max_power_dbm=0)})
list(ThreadPoolExecutor(2).map(units.connect, units.instruments))
"""


def test_a_driver_may_import_its_library_while_it_connects():
    """In a new process, since this one has imported PyVISA already."""
    with emulator() as bench:
        resources = [bench.bench[role]["resource"] for role in ("photodiodes", "rf")]
        connected = subprocess.run([sys.executable, "-c", IMPORTS_LATE, *resources], capture_output=True)
    assert connected.returncode == 0, connected.stderr


class OwnGenerator(ScpiGenerator):
    pass


def test_the_rf_connects_first_and_holds_the_others_up_only_for_its_head_start(monkeypatch):
    instruments = {
        "input_filter": HttpWaveShaper(address="127.0.0.1:1"),
        "rf": OwnGenerator(resource="ASRL1::INSTR", max_power_dbm=0),
    }
    connections = FirstConnections(instruments)

    def connect_filter():
        with connections.turn("input_filter"):
            return "connected"

    with ThreadPoolExecutor() as pool:
        with connections.turn("rf"):
            waiting = pool.submit(connect_filter)
            with pytest.raises(TimeoutError):
                waiting.result(0.1)
            monkeypatch.setattr("labelm.safety.first_connections.HEAD_START_S", 0.0)
            assert connect_filter() == "connected"
        assert waiting.result() == "connected"
