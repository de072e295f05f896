"""One suite for every driver of a generator that has a link. The emulated unit is the witness."""

import threading
from importlib.util import find_spec

import pytest

from lab import emulator
from labelm.acquisition import Instruments, Observer, Runner
from labelm.config import load_bench, make_drivers
from labelm.emulator import Faults, Once
from labelm.emulator.generator import Generator
from labelm.errors import LabelmError
from labelm.optics import BLOCKED, Setting
from labelm.safety import safe_state
from labelm.safety.units import Units
from labelm.safety.worker import Worker
from labelm.session import Log, Step, empty_log
from labelm_drivers import Identity, RFGenerator, adapted_generator, conformance, turns
from labelm_drivers.links import VisaLink
from labelm_drivers.scpi import Scpi

pytestmark = pytest.mark.filterwarnings("ignore:It is not known whether this device support SCPI")

TIMEOUT_S = 0.5
KEYSIGHT = "Agilent Technologies, E8257D, EMULATED, C.06.10"
STEP = Step("dark", 0, 0, Setting(BLOCKED, BLOCKED))


class LabsOwn(RFGenerator):
    """The least that the manual asks for."""

    def __init__(self, *, resource: str, max_power_dbm: float):
        super().__init__(max_power_dbm=max_power_dbm)
        self._scpi = Scpi(VisaLink(resource), TIMEOUT_S, lambda identity: None)

    def connect(self):
        return self._scpi.open()

    def close(self):
        self._scpi.close()

    def is_on(self):
        return self._scpi.number("OUTP?") == 1

    def _configure(self, frequency_ghz, power_dbm):
        self._scpi.write("POW:ALC 1", f"FREQ {frequency_ghz} GHZ", f"POW {power_dbm}")
        self._scpi.check_errors()

    def _set_output(self, on):
        with self._scpi.exchange() if on else self._scpi.unheard():
            self._scpi.send(f"OUTP {on:d}")


PYMEASURE = {
    "driver": "adapter",
    "wraps": "pymeasure.instruments.agilent:Agilent8257D",
    "arguments": {"read_termination": "\n", "timeout": 1000 * TIMEOUT_S},
    "output": "is_enabled",
    "enable": "enable",
    "disable": "disable",
    "set_up": [{"write": "POW:ALC 1"}],
}
QCODES = {"driver": "adapter", "arguments": {"timeout": TIMEOUT_S}}
BLOCKS = {
    "scpi": {"driver": "scpi", "timeout_s": TIMEOUT_S},
    "a lab's own": {"driver": f"{__name__}:LabsOwn"},
    "PyMeasure": PYMEASURE,
    "PyMeasure, another make": PYMEASURE,
    "QCoDeS, whose constructor sets 0 dBm": QCODES
    | {
        "wraps": "qcodes.instrument_drivers.agilent:AgilentE8267C",
        "output": "output_rf",
        "enable": {"output_rf": "ON"},
        "disable": {"output_rf": "OFF"},
    },
    "QCoDeS, another make": QCODES
    | {
        "wraps": "qcodes.instrument_drivers.rohde_schwarz:RohdeSchwarzSGS100A",
        "output": "status",
        "set_up": [{"write": "POW:ALC 1"}],
    },
}


class Unit:
    """The emulated generator: what it gave out, and how it is to misbehave."""

    def __init__(self, identity):
        self.identity = identity
        self.levels_dbm = set()
        self.is_mute = False
        self.hangs_up = 0

    def driver(self):
        return make_drivers(self.config)["rf"]

    def leave_on(self):
        """Switches on as a run does that is then killed, and returns the identity."""
        with self.driver() as generator:
            generator.switch_on(16.9686, -5)
            identity = generator.connect()
        self.served.rf_commands.clear()
        return identity

    def make_safe(self, identity, tries=1):
        """Does as the guardian does, and returns the danger."""
        units = Units({"rf": self.driver()})
        units.expect("rf", identity)
        return safe_state.make_safe({"rf": Worker()}, units, tries, print)


@pytest.fixture(params=BLOCKS)
def unit(request, monkeypatch):
    block = BLOCKS[request.param]
    if "wraps" in block and not find_spec("qcodes"):
        pytest.skip("needs the extra test-adapter")
    unit = Unit("Acme, G1, EMULATED, 1" if "another make" in request.param else KEYSIGHT)
    answer, serve = Generator.answer, Generator.serve

    def witnessed(generator, command):
        reply = answer(generator, command)
        if unit.light.rf_on:
            unit.levels_dbm.add(unit.light.rf_power_dbm)
        return None if unit.is_mute else unit.identity if command == "*IDN?" else reply

    def served_unless_busy(generator, wire):
        unit.hangs_up -= 1
        if unit.hangs_up < 0:
            serve(generator, wire)

    monkeypatch.setattr(Generator, "answer", witnessed)
    monkeypatch.setattr(Generator, "serve", served_unless_busy)
    monkeypatch.setattr(adapted_generator, "TIMEOUT_S", TIMEOUT_S)
    monkeypatch.setattr(Instruments, "_guard", lambda *arguments: None)
    with emulator(one_client=True) as unit.served:
        unit.light = unit.served.twins.light
        rf = block | {"resource": unit.served.bench["rf"]["resource"], "power_dbm": -5, "max_power_dbm": -4}
        unit.config = load_bench(unit.served.bench | {"rf": rf}).bench
        yield unit


def test_it_conforms_and_gives_only_the_levels_that_were_asked_for(unit):
    conformance.check_generator(unit.driver(), frequency_ghz=16.9686, power_dbm=-5)
    assert (unit.levels_dbm, unit.light.rf_on) == ({-5, -6}, False)


def test_after_a_reconnection_the_whole_state_is_sent_again_but_a_trip_is_not_undone(unit):
    bench = Instruments.of(unit.config, on_twins=False)
    with bench.connected(unit.config, Observer()):
        runner = Runner(bench, unit.config, Log(empty_log(2, 1, 1)), Observer())
        runner.take(STEP)
        unit.served._generator.answer("POW -20;FREQ 12 GHZ")
        unit.served.faults = Faults(once=[Once("timeout", role="rf")])
        assert not runner.has_tripped()
        runner.take(STEP)
        assert (unit.light.rf_on, unit.light.rf_power_dbm, unit.light.rf_frequency_ghz) == (True, -5, 16.9686)

        unit.served._generator.answer("OUTP 0")
        unit.served.faults = Faults(once=[Once("timeout", role="rf")])
        with pytest.raises(LabelmError, match="tripped or restarted"):
            runner.has_tripped()
    assert (max(unit.levels_dbm), unit.light.rf_on) == (-5, False)


def test_a_new_driver_that_is_turned_away_once_switches_off_with_no_set_up_and_no_rise(unit):
    identity = unit.leave_on()
    unit.hangs_up = 1
    assert unit.make_safe(identity, tries=2) is None
    assert (unit.levels_dbm, unit.light.rf_on) == ({-5}, False)
    assert "POW:ALC 1" not in unit.served.rf_commands


def test_a_unit_that_obeys_and_does_not_answer_is_switched_off_and_not_called_safe(unit):
    identity = unit.leave_on()
    unit.is_mute = True
    assert "the RF may still be ON" in unit.make_safe(identity)
    assert (unit.levels_dbm, unit.light.rf_on) == ({-5}, False)


def test_another_unit_is_left_on(unit):
    identity = unit.leave_on()
    unit.identity = "Acme, G2, OTHER, 1"
    assert "OTHER" in unit.make_safe(identity, tries=2)
    assert (unit.levels_dbm, unit.light.rf_on) == ({-5}, True)


def test_a_connection_that_hangs_does_not_keep_the_rf_on(monkeypatch):
    class Hanging(LabsOwn):
        def connect(self):
            if not has_hung.is_set():
                has_hung.set()
                released.wait()
            return super().connect()

    monkeypatch.setattr(safe_state, "_RF_PATIENCE_S", 0.5)
    monkeypatch.setattr(turns, "PATIENCE_S", 0.0)
    has_hung, released = threading.Event(), threading.Event()
    with emulator() as served:
        served._generator.answer("OUTP 1")
        units = Units({"rf": Hanging(resource=served.bench["rf"]["resource"], max_power_dbm=0)})
        units.expect("rf", Identity(*KEYSIGHT.split(", ")))
        danger = safe_state.make_safe({"rf": Worker()}, units, 3, print)
        released.set()
        assert (danger, served.twins.light.rf_on) == (None, False)
