"""PyMeasure's and QCoDeS's own classes, set up by the blocks that the manual shows."""

import re
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from lab import ROOT, emulator, posix_only, write_config
from labelm.acquisition import Instruments
from labelm.clock import WallClock
from labelm.config import load_bench, make_drivers, parse_yaml
from labelm.emulator import Faults, Once
from labelm.errors import InputError
from labelm.lifecycle.trust import refuse_untrusted_bench
from labelm_drivers import (
    AdaptedGenerator,
    AdaptedInstrument,
    AdaptedPhotodiodes,
    InstrumentError,
    Profile,
    UnsafeSettingError,
    conformance,
)
from labelm_drivers.links import VisaLink

pytestmark = [
    pytest.mark.filterwarnings("ignore:It is not known whether this device support SCPI"),
    pytest.mark.skipif(not find_spec("qcodes"), reason="needs the extra test-adapter"),
]
PAGE = (ROOT / "docs" / "more-instruments.md").read_text("utf-8")
LEVEL = {"frequency_ghz": 16.9686, "power_dbm": -5}
SIMULATED_SGS = {"resource": "GPIB::1::INSTR", "arguments": {"pyvisa_sim_file": "RSSGS100A.yaml"}}


def documented(words):
    """Returns the role and the block of the manual's example that has these words."""
    text = next(each for each in re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL) if words in each)
    return next(iter(parse_yaml(text, "").items()))


def driver(bench, words, **changes):
    role, block = documented(words)
    block |= {"resource": bench.bench[role]["resource"]} | changes
    return make_drivers(load_bench(bench.bench | {role: block}).bench)[role]


@pytest.fixture
def bench():
    with emulator({"model.ideal": True, "spectrometer": {"port": 3, "sweep_s": 0.02}}) as started:
        yield started


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"output": "enable"}, r"rf\.output is enable, which switches"),
        ({"set_up": [{"power": 3}]}, r"rf\.set_up has .*power_dbm"),
        ({"login": ["enable"]}, r"rf\.login has 'enable'"),
        ({"disable": None}, r"rf\.enable and disable"),
    ],
)
def test_a_block_that_cannot_keep_the_rf_safe_is_refused_as_it_is_read(bench, changes, words):
    with pytest.raises(InputError, match=words):
        driver(bench, "Agilent8257D", **changes)


@pytest.mark.parametrize(
    ("left_over", "changes", "words"),
    [
        ("POW:OFFS -10", {}, "a level offset"),
        ("*CLS", {"frequency_unit": "GHz"}, "frequency_unit"),
        ("*CLS", {"power": "pwoer"}, "has no pwoer"),
        ("*CLS", {"output": "enable", "enable": {"write": "OUTP 1"}}, "would have to call"),
        ("*CLS", {"set_up": [{"write": "OUTP 1"}]}, "set_up switches the output on"),
    ],
)
def test_an_adapted_generator_that_would_give_something_else_stays_off(bench, left_over, changes, words):
    link = VisaLink(bench.bench["rf"]["resource"])
    link.open(5)
    link.write(f"{left_over};*OPC?\n".encode())
    link.read_line(5)
    link.close()
    with (
        pytest.raises(UnsafeSettingError, match=words),
        driver(bench, "Agilent8257D", **changes) as generator,
    ):
        generator.switch_on(**LEVEL)
    assert not any("OUTPUT ON" in command for command in bench.rf_commands)
    assert not bench.twins.light.rf_on


class WithoutVisa:
    """Stands in for a class that talks through a vendor's library, and sets a level as it is made."""

    id = "Acme,G1,7"
    frequency = 0.0
    unit = SimpleNamespace(is_on=False, on_when_made=[], fails=False)

    def __init__(self, resource):
        self.unit.on_when_made.append(self.unit.is_on)
        self.power = 10.0

    @property
    def output(self):
        if self.unit.fails:
            self.unit.fails = False
            raise TimeoutError
        return self.unit.is_on

    @output.setter
    def output(self, on):
        self.unit.is_on = on


def test_a_generator_whose_constructor_must_run_again_is_switched_off_first():
    with AdaptedGenerator(
        wraps=f"{__name__}:WithoutVisa", resource="7", output="output", max_power_dbm=0
    ) as rf:
        rf.switch_on(**LEVEL)
        WithoutVisa.unit.fails = True
        with pytest.raises(InstrumentError):
            rf.is_on()
        rf.connect()
    assert WithoutVisa.unit.on_when_made == [False, False]


class Stubborn:
    """Stands in for a generator whose level goes no lower than -10 dBm."""

    frequency = 0.0
    output = False
    _level_dbm = 0.0

    def __init__(self, resource):
        self.id = "Acme,G2,7"

    @property
    def power(self):
        return self._level_dbm

    @power.setter
    def power(self, level_dbm):
        self._level_dbm = max(level_dbm, -10)

    @property
    def temperature(self):
        return 20


@pytest.fixture
def stubborn():
    with AdaptedGenerator(wraps=f"{__name__}:Stubborn", resource="7", output="output", max_power_dbm=0) as rf:
        yield rf


def test_an_adapted_generator_that_takes_another_level_goes_off_and_stays_off(stubborn):
    stubborn.switch_on(**LEVEL)
    unit = stubborn._link.wrapped
    with pytest.raises(UnsafeSettingError, match="-20 dBm, but went to -10 dBm"):
        stubborn.set_level(-20)
    assert unit.output is False
    with pytest.raises(UnsafeSettingError, match="-30 dBm, but went to -10 dBm"):
        stubborn.switch_on(17, -30)
    assert unit.output is False


def test_an_answer_that_is_neither_on_nor_off_is_not_taken_for_off(stubborn):
    stubborn.do({"output": "standby"})
    with pytest.raises(InstrumentError, match="output is 'standby'"):
        stubborn.is_on()


def test_a_member_that_can_only_be_read_is_not_set(stubborn):
    with pytest.raises(UnsafeSettingError, match=r"Stubborn\.temperature"):
        stubborn.do({"temperature": 25})


@posix_only
def test_a_serial_line_that_is_opened_anew_keeps_its_settings():
    arguments = {"read_termination": "\n", "baud_rate": 19200, "timeout": 700}
    with emulator(serial=True) as bench, driver(bench, "Agilent8257D", arguments=arguments) as generator:
        generator.connect()
        assert {name: getattr(generator._link.visa, name) for name in arguments} == arguments


def test_a_late_reply_does_not_answer_the_next_question():
    arguments = {"read_termination": "\n", "timeout": 300}
    with emulator(late_s=0.4) as bench, driver(bench, "Agilent8257D", arguments=arguments) as generator:
        bench.faults = Faults(once=[Once("late-reply")])
        with pytest.raises(InstrumentError):
            generator.is_on()
        assert generator.do("frequency") == 10e9


def test_pymeasure_s_analyser_conforms_and_shows_the_laser(bench):
    analyser = driver(bench, "AQ6370")
    conformance.check_spectrometer(analyser, start_thz=193.3, stop_thz=193.5)
    for shaper, port in ((bench.twins.input_filter, 1), (bench.twins.readout_filter, 3)):
        shaper.load(Profile.uniform(shaper.limits, port))
    with analyser:
        frequency_thz, watts = analyser.sweep(193.3, 193.5)
    assert frequency_thz[watts.argmax()] == pytest.approx(193.4145, abs=3e-4)
    assert watts.max() == pytest.approx(1e-3, rel=0.03)


def test_a_qcodes_generator_conforms_on_its_simulator(bench):
    generator = driver(bench, "SGS100A", **SIMULATED_SGS)
    # The simulator forgets its state when its last client leaves, so a second one stays.
    with driver(bench, "SGS100A", **SIMULATED_SGS) as witness:
        conformance.check_generator(generator, **LEVEL)
        assert (witness.do("frequency"), witness.do("power"), witness.is_on()) == (16.9686e9, -6, False)


def test_a_qcodes_voltmeter_serves_as_a_photodiode_and_prints_nothing(capsys):
    _, block = documented("Keysight34465A")
    del block["driver"]
    block |= {"resource": "GPIB::1::INSTR", "arguments": {"pyvisa_sim_file": "Keysight_34465A.yaml"}}
    meter = AdaptedPhotodiodes(**block)
    conformance.check_photodiodes(meter)
    with meter:
        assert meter.read().tolist() == [10]
    assert capsys.readouterr().out == ""


def test_a_further_instrument_is_made_safe_and_read_back():
    block = SIMULATED_SGS | {"wraps": documented("SGS100A")[1]["wraps"], "check_safe": {"status": False}}
    conformance.check_instrument(AdaptedInstrument(**block, safe=[{"status": False}]))
    with AdaptedInstrument(**block, safe=[{"power": -20}]) as instrument:
        instrument.do({"status": True})
        with pytest.raises(UnsafeSettingError, match="status reads back as True"):
            instrument.make_safe()


def test_a_procedure_sets_and_asks_an_adapted_instrument():
    with AdaptedInstrument(wraps=f"{__name__}:Stubborn", resource="7") as source:
        bench = Instruments({"rf": None, "input_filter": None, "instruments.source": source}, WallClock())
        bench.set_value("instruments.source", "power", -20)
        assert bench.read_value("instruments.source", "power") == -10


def test_a_further_instrument_is_made_safe_with_no_set_up_and_with_no_reply():
    block = {key: documented("Agilent8257D")[1][key] for key in ("wraps", "arguments")}
    block["arguments"]["timeout"] = 300
    with pytest.raises(ValueError, match="check_safe only reads"):
        AdaptedInstrument(**block, resource="ASRL1::INSTR", check_safe={"is_enabled": False})
    with emulator() as bench:
        block["resource"] = bench.bench["rf"]["resource"]
        with AdaptedInstrument(**block, set_up=["enable"], safe=["disable"]) as instrument:
            instrument.connect_to_make_safe()
            bench.faults = Faults(1.0, ["timeout"])
            with pytest.raises(InstrumentError):
                instrument.do("power")
            with pytest.raises(InstrumentError):
                instrument.make_safe()
        assert (bench.rf_commands.count(":OUTPUT ON;"), bench.twins.light.rf_on) == (1, False)


def test_a_class_that_is_not_installed_loads_as_a_config_and_is_refused_before_connecting(bench):
    _, block = documented("Agilent8257D")
    config = load_bench(bench.bench | {"rf": block | {"wraps": "not_installed:Generator"}})
    with pytest.raises(InputError, match=r"rf\.wraps is not_installed:Generator, which cannot be imported"):
        make_drivers(config.bench)


def test_a_stranger_s_adapted_class_is_not_loaded(bench, tmp_path, monkeypatch):
    block = documented("Agilent8257D")[1] | {"resource": bench.bench["rf"]["resource"]}
    write_config(tmp_path / "bench.yaml", bench.bench | {"rf": block})
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    with pytest.raises(InputError, match=r"code outside this folder: bench\.rf\.wraps"):
        refuse_untrusted_bench(load_bench(tmp_path / "bench.yaml").bench, "a session")
