"""Adapted meters and analysers: what they are set to, and which trace they give."""

import re
import socketserver
import threading
from importlib.util import find_spec

import numpy as np
import pytest

from lab import ROOT, emulator
from labelm.config import parse_yaml
from labelm_drivers import AdaptedPhotodiodes, AdaptedSpectrometer, InstrumentError


class Meter:
    """Starts in dBm on each connection, and has only two ranges."""

    def __init__(self, resource):
        self._range = 10
        self._unit = "DBM"
        self.is_zeroed = False

    range = property(
        lambda self: self._range, lambda self, top: setattr(self, "_range", 1 if top <= 1 else 10)
    )
    unit = property(lambda self: self._unit, lambda self, unit: setattr(self, "_unit", unit[:1].upper()))
    stuck = property(lambda self: "DBM", lambda self, unit: None)
    only_set = property(None, lambda self, value: None)

    def zero(self, is_wanted):
        self.is_zeroed = is_wanted

    def power(self):
        return 1e-3 if (self._unit, self._range, self.is_zeroed) == ("W", 1, True) else 0.0


def meter(*set_up):
    return AdaptedPhotodiodes(
        wraps=f"{__name__}:Meter", resource="meter", channels=["power"], unit="W", set_up=set_up
    )


def test_a_meter_gets_its_whole_set_up_again_after_a_failure():
    with meter({"range": 10}, {"range": 1}, {"unit": "watt"}, {"only_set": 3}, {"zero": True}) as adapted:
        with pytest.raises(InstrumentError):
            adapted.do({"range": "no number"})
        assert adapted.read().tolist() == [1e-3]


@pytest.mark.parametrize(("action", "words"), [({"range": 3}, "range to 3.* 10"), ({"stuck": "W"}, "'DBM'")])
def test_a_value_that_reads_back_as_another_is_refused_on_connecting(action, words):
    with pytest.raises(InstrumentError, match=words):
        meter(action).connect()


class Analyser:
    """Its trace shows the number of the last sweep that has ended. A sweep lasts so many questions."""

    start = stop = 0.0
    questions = 3
    obeys = True

    def __init__(self, resource, left_of_an_older_sweep=0):
        self._left = left_of_an_older_sweep
        self._begun = self._shown = 0
        self._event = 1  # of a sweep long ago

    def begin(self):
        if self.obeys and not self._left:
            self._begun += 1
            self._left = self.questions

    def is_idle(self):
        if self._left == 1:
            self._shown = self._begun
            self._event = 1
        self._left = max(self._left - 1, 0)
        return not self._left

    def event(self):
        self.is_idle()
        event, self._event = self._event, 0
        return event

    def axis(self):
        axis = np.linspace(self.start, self.stop, 101)
        self.start = self.stop = 0.0  # as if it centred on a peak
        return axis

    def levels(self):
        return np.full(101, self._shown)

    def one_level(self):
        return 1.0

    def unreadable(self):
        return -1


def analyser(**changes):
    block = {"wraps": f"{__name__}:Analyser", "resource": "analyser", "resolution_ghz": 2.5}
    block |= {"start": "start", "stop": "stop", "sweep": ["begin"], "ended": "event"}
    block |= {"axis": "axis", "axis_unit": "THz", "levels": "levels", "level_unit": "W"}
    return AdaptedSpectrometer(**block | changes)


@pytest.mark.parametrize("left", [0, 1, 4])
@pytest.mark.parametrize(("ended", "questions"), [("event", 1), ("event", 3), ("is_idle", 3)])
def test_each_trace_is_of_a_sweep_that_began_after_it_was_asked_for(ended, questions, left):
    arguments = {"left_of_an_older_sweep": left}
    with analyser(ended=ended, arguments=arguments, set_up=[{"questions": questions}]) as adapted:
        first, second = (adapted.sweep(193, 193.1)[1][0] for _ in range(2))
    assert first > 0
    assert second == first + 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"set_up": [{"obeys": False}], "ended": "is_idle"}, "may be an old one"),
        ({"set_up": [{"obeys": False}], "longest_sweep_s": 0.02}, "has not ended"),
        ({"ended": "unreadable"}, "ended gave -1"),
        ({"ended": "levels"}, "ended gave array"),
        ({"levels": "one_level"}, "101 frequencies and 1 levels"),
    ],
)
def test_a_trace_that_may_be_old_or_is_none_is_refused(changes, words):
    with analyser(**changes) as adapted, pytest.raises(InstrumentError, match=words):
        adapted.sweep(193, 193.1)


def test_a_block_that_cannot_tell_when_a_sweep_has_ended_is_refused_unconnected():
    with pytest.raises(ValueError, match="ended is missing"):
        analyser(ended=None)


def documented(words):
    """Returns the options of the manual's analyser block that has these words."""
    page = (ROOT / "docs" / "more-instruments.md").read_text("utf-8")
    text = next(each for each in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL) if words in each)
    block = parse_yaml(text, "")["spectrometer"]
    return {key: value for key, value in block.items() if key not in ("driver", "port")}


class Anritsu(socketserver.StreamRequestHandler):
    """Shows -60 dBm until a sweep has ended, which takes three questions, and then -30 dBm."""

    def handle(self):
        held = {"*IDN": "Anritsu,MS9740A,1,1.03"}
        left = 0
        for line in self.rfile:
            command, _, value = line.decode().strip().partition(" ")
            if command == "SSI":
                left = 3
                held["DQA"] = ",".join(["-60.00"] * int(held["MPT"]))
            elif command == "ESR2?":
                left -= 1
                held["ESR2"] = 3 if left == 0 else 0
                if left == 0:
                    held["DQA"] = held["DQA"].replace("-60", "-30")
            if command.endswith("?"):
                self.wfile.write(f"{held[command[:-1]]}\r\n".encode())
            else:
                held[command] = value


needs_pymeasure = pytest.mark.skipif(not find_spec("pymeasure"), reason="needs the extra test-adapter")


@needs_pymeasure
@pytest.mark.filterwarnings("ignore:It is not known whether this device support SCPI")
@pytest.mark.parametrize("name", ["AnritsuMS9710C", "AnritsuMS9740A"])
def test_the_manual_s_block_reads_each_anritsu(name):
    with socketserver.TCPServer(("127.0.0.1", 0), Anritsu) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        block = documented("Anritsu") | {"wraps": f"pymeasure.instruments.anritsu:{name}"}
        block["resource"] = f"TCPIP::127.0.0.1::{server.server_address[1]}::SOCKET"
        with AdaptedSpectrometer(**block) as adapted:
            assert adapted.sweep(192.72, 194.11)[1] == pytest.approx(np.full(2001, 1e-6))


@pytest.fixture(scope="module")
def yokogawa():
    with emulator({"spectrometer": {"port": 3, "sweep_s": 0}}) as bench:
        yield documented("AQ6370") | {"resource": bench.bench["spectrometer"]["resource"]}


@needs_pymeasure
@pytest.mark.parametrize("name", ["AQ6370C", "AQ6370D", "AQ6370E", "AQ6373", "AQ6373B", "AQ6375", "AQ6375B"])
def test_the_manual_s_block_reads_each_yokogawa(yokogawa, name):
    start_thz = 282.0 if "6373" in name else 193.3  # that model ends at 1200 nm
    block = yokogawa | {"wraps": f"pymeasure.instruments.yokogawa:{name}", "resolution_ghz": 13}
    block["set_up"] = [*block["set_up"][:-1], {"resolution_bandwidth": 0.05e-9}]
    with AdaptedSpectrometer(**block) as adapted:
        frequency_thz, _ = adapted.sweep(start_thz, start_thz + 0.2)
    assert frequency_thz[[0, -1]] == pytest.approx([start_thz, start_thz + 0.2], abs=0.02)


@needs_pymeasure
def test_a_class_s_bare_assert_is_quoted(yokogawa):
    with pytest.raises(InstrumentError, match=r'authenticate_ethernet.*== "READY"'):
        AdaptedSpectrometer(**yokogawa | {"login": [{"authenticate_ethernet": "anonymous"}]}).connect()
