from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from labelm_drivers import Identity, InstrumentError, OverrangeError, Spectrometer, YokogawaOsa, yokogawa_osa

LAN = "TCPIP::192.0.2.12::10001::SOCKET"
LOGIN = ['OPEN "anonymous"\n', b"AUTHENTICATE CRAM-MD5.\r\n", "anonymous\n", b"ready\r\n"]
COMMANDS = (
    "CFORM1|:ABOR|:SENS:SETT:SMO OFF|:SENS:WAV:SRAN OFF|:CALC:MARK:MAX:SCEN:AUTO OFF|"
    ":CALC:MARK:MAX:SRL:AUTO OFF|*CLS|:FORM:DATA ASC|:TRAC:ACT TRA"
)
READ_BACK = {
    ":UNIT:X WAV": "0",
    ":SENS:CORR:RVEL:MED VAC": "1",
    ":DISP:TRAC:Y1:SPAC LOG": "LOGARITHMIC",
    ":DISP:TRAC:Y1:UNIT DBM": "0",
    ":TRAC:ATTR:TRA WRIT": "0",
    ":INIT:SMOD SING": "1",
    ":SENS:AVER:COUN 1": "+1",
    ":SENS:SWE:POIN:AUTO ON": "1",
    ":SENS:SENS NORM": "6",
}
SET_UP = ["*IDN?\n", b"YOKOGAWA,AQ6370D,91T000000,02.08\r\n", *(f"{c}\n" for c in COMMANDS.split("|"))]
for command, reply in READ_BACK.items():
    SET_UP += [f"{command}\n", f"{command.split()[0]}?\n", f"{reply}\r\n".encode()]
SET_UP += [":SENS:BAND:RES 0.02NM\n", ":SENS:BAND:RES?\n"]
FINE = b"+2.00000000E-011\r\n"
SPAN = (193.4133, 193.4157)
POLL = ":STAT:OPER:EVEN?\n"
SWEEP = [":SENS:WAV:CENT 1550.000NM\n", ":SENS:WAV:SPAN 0.1NM\n", "*CLS\n", ":INIT\n"]
SWEEP += [POLL, b"0\r\n", POLL, b"1\r\n", ":TRAC:Y? TRA\n"]
AXIS = [":TRAC:X? TRA\n", b"+1.54999000E-006,+1.55000000E-006,+1.55001000E-006\r\n"]


def test_it_logs_in_waits_for_the_sweep_and_gives_watts_at_rising_frequencies(scripted):
    levels = b"-3.00000000E+001,+0.00000000E+000,-2.10000000E+002\r\n"
    link = scripted(
        *LOGIN, *SET_UP, FINE, *SWEEP, levels, *AXIS, *SWEEP, levels, *SWEEP, levels, *AXIS, "CLOSE\n"
    )
    with YokogawaOsa(resource=LAN, link=link) as analyser:
        analyser.sweep(*SPAN)  # the next gets its span again, and keeps the axis
        frequency_thz, watts = analyser.sweep(*SPAN)
        analyser.sweep(193.4134, 193.4156)
    assert frequency_thz == pytest.approx([193.413241, 193.414489, 193.415737], abs=1e-6)
    assert watts == pytest.approx([1e-24, 1e-3, 1e-6], abs=0)
    assert analyser.resolution_ghz == pytest.approx(2.496, abs=1e-3)


def test_gpib_needs_no_login_and_a_cut_trace_is_refused(scripted):
    link = scripted(*SET_UP, FINE, *SWEEP, b"-3.00000000E+001,+0.00000000E+000,-2.10000000E+0\r\n")
    with (
        YokogawaOsa(resource="GPIB0::1::INSTR", link=link) as osa,
        pytest.raises(InstrumentError, match="cut"),
    ):
        osa.sweep(*SPAN)


def test_a_sweep_that_does_not_end_gives_no_trace(scripted, monkeypatch):
    monkeypatch.setattr(yokogawa_osa, "time", SimpleNamespace(monotonic=count(step=200).__next__))
    link = scripted(*SET_UP, FINE, *SWEEP[: SWEEP.index(POLL) + 2])
    with (
        YokogawaOsa(resource="GPIB0::1::INSTR", link=link) as osa,
        pytest.raises(InstrumentError, match="longest_sweep_s"),
    ):
        osa.sweep(*SPAN)


def test_a_span_that_is_upside_down_or_in_another_band_is_not_sent(scripted):
    with YokogawaOsa(resource="GPIB0::1::INSTR", link=scripted(*SET_UP, FINE)) as osa:
        with pytest.raises(ValueError, match="194 to 193 THz"):
            osa.sweep(194, 193)
        with pytest.raises(InstrumentError, match=r"1310 nm.*wavelength_nm"):
            osa.sweep(228.8, 228.9)


def test_a_resolution_that_the_model_lacks_is_refused(scripted):
    link = scripted(*LOGIN, *SET_UP, b"+5.00000000E-011\r\n")
    with pytest.raises(InstrumentError, match=r"Set resolution_nm to 0\.05"):
        YokogawaOsa(resource=LAN, link=link).connect()


@pytest.mark.parametrize(
    ("header", "reply"), [(":TRAC:ATTR:TRA", b"1"), (":INIT:SMOD", b"2"), (":DISP:TRAC:Y1:UNIT", b"DBM/NM")]
)
def test_a_setting_that_was_not_taken_is_named(scripted, header, reply):
    link = scripted(*LOGIN, *SET_UP[: SET_UP.index(f"{header}?\n") + 1], reply + b"\r\n")
    with pytest.raises(InstrumentError, match=f"did not take {header}"):
        YokogawaOsa(resource=LAN, link=link).connect()


def test_a_refused_password_is_not_shown(scripted, monkeypatch):
    monkeypatch.setenv("LABELM_OSA_PASSWORD", "secret")
    link = scripted('OPEN "lab"\n', b"AUTHENTICATE CRAM-MD5.\r\n", "secret\n", TimeoutError)
    with pytest.raises(InstrumentError, match="does not let lab log in") as caught:
        YokogawaOsa(resource=LAN, user="lab", link=link).connect()
    assert "secret" not in str(caught.value)


class Giving(Spectrometer):
    resolution_ghz = 2.5

    def __init__(self, *trace):
        self.trace = trace

    def connect(self):
        return Identity("a", "b", "c")

    def close(self):
        pass

    def _sweep(self, start_thz, stop_thz):
        return self.trace


THZ = np.linspace(193, 193.1, 101)
WATTS = np.full(101, 1e-6)


@pytest.mark.parametrize(
    ("trace", "error", "words"),
    [
        ((THZ, WATTS[1:]), InstrumentError, "101 frequencies and 100 levels"),
        ((THZ[::-1], WATTS), InstrumentError, "do not rise"),
        ((THZ + 0.05, WATTS), InstrumentError, "does not cover"),
        ((THZ[::10], WATTS[::10]), InstrumentError, "can fall between"),
        ((THZ, WATTS * np.nan), OverrangeError, "out of range"),
        ((THZ, WATTS - 60), InstrumentError, "dBm"),
    ],
)
def test_a_trace_that_cannot_be_right_is_refused(trace, error, words):
    with pytest.raises(error, match=words):
        Giving(*trace).sweep(193, 193.1)
