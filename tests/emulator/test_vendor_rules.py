"""The emulated instruments, spoken to without the drivers."""

import json
import socket
import struct
import sys
from http.client import HTTPConnection

import pytest
import serial

from labelm.emulator import photodiodes
from labelm_drivers import Profile


@pytest.fixture
def scpi(stack):
    def open_to(resource):
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", resource.split("::")[2]), 5))
        replies = stack.enter_context(connection.makefile())

        def ask(*commands):
            connection.sendall("".join(f"{command}\n" for command in commands).encode())
            return replies.readline().strip()

        return ask

    return open_to


@pytest.fixture
def post(stack):
    def send(emulator, body):
        connection = HTTPConnection(emulator.bench["input_filter"]["address"], timeout=5)
        stack.callback(connection.close)
        connection.request(
            "POST", "/waveshaper/loadprofile", body if isinstance(body, str) else json.dumps(body)
        )
        return json.load(connection.getresponse())

    return send


def wsp(rows=10, start=193.0, step=0.001, attenuation=0, port=1):
    text = "".join(f"{start + i * step:.4f}\t{attenuation}\t0\t{port}\r\n" for i in range(rows))
    return {"type": "wsp", "wsp": text}


def open_filters(emulator):
    for twin in (emulator.twins.input_filter, emulator.twins.readout_filter):
        twin.load(Profile.uniform(twin.limits, 1))


def test_the_generator_clips_a_level_and_says_so_only_in_its_queue(emulate, scpi):
    ask = scpi(emulate().bench["rf"]["resource"])
    assert float(ask("SOUR:POW 40", "SOUR:POW?")) == 20
    assert ask("SYST:ERR?") == '-222,"Data out of range;value clipped to upper limit."'
    assert ask("SYST:ERR?") == '+0,"No error"'


def test_long_forms_units_and_compound_commands_are_understood(emulate, scpi):
    ask = scpi(emulate().bench["rf"]["resource"])
    reply = ask(":source:frequency:cw 16968.6 MHz;:POWer:LEVel:IMMediate:AMPLitude -5.013dBm;:FREQ?;:POW?")
    assert reply == "+1.6968600000000E+10;-5.02000000E+00"


def test_a_bad_query_gets_no_reply_and_a_full_queue_says_so(emulate, scpi):
    ask = scpi(emulate().bench["rf"]["resource"])
    assert ask("POW loud", *["WHAT?"] * 30, "*OPC?") == "1"
    assert [int(ask("SYST:ERR?").split(",")[0]) for _ in range(21)] == [-104, *[-113] * 18, -350, 0]


@pytest.mark.parametrize(
    ("meter", "role", "codes"),
    [
        ("keysight-daq", "rf", {"UNIT:POW W": -224, "FREQ:MULT 0": -222, "FREQ 1 V": -131, "OUTP 2": -224}),
        ("keysight-daq", "photodiodes", {"READ?": 113, "ROUT:SCAN (@1)": 112, "VOLT:NPLC 999,(@101)": -222}),
        ("keysight-power-meter", "photodiodes", {"SENS9:POW:UNIT 1": -114}),
    ],
)
def test_a_bad_argument_queues_the_vendors_code(emulate, scpi, meter, role, codes):
    ask = scpi(emulate(photodiodes=meter).bench[role]["resource"])
    assert {command: int(ask(command, "SYST:ERR?").split(",")[0]) for command in codes} == codes


def test_the_analyser_sweeps_again_and_again_and_sends_binary_until_told_otherwise(emulate, scpi):
    ask = scpi(emulate({"spectrometer": {"port": 3, "sweep_s": 0}}).bench["spectrometer"]["resource"])
    ask('OPEN "anonymous"')
    assert ask("any password") == "ready"
    assert ask(":TRAC:Y? TRA") == "#10"
    assert ask(":INIT", ":STAT:OPER:COND?") == "0"
    assert ask(":UNIT:X FEET", "SYST:ERR?") == "-224"


@pytest.mark.parametrize(("length", "status"), [("0", 404), ("9999999999", 400)])
def test_a_waveshaper_refuses_an_unknown_page_and_an_endless_body(emulate, stack, length, status):
    connection = HTTPConnection(emulate().bench["input_filter"]["address"], timeout=5)
    stack.callback(connection.close)
    connection.request("POST", "/waveshaper/other", headers={"Content-Length": length})
    assert stack.enter_context(connection.getresponse()).status == status


def test_the_daq_scans_in_ascending_order_and_overloads_without_an_error(emulate, scpi):
    emulator = emulate()
    open_filters(emulator)
    ask = scpi(emulator.bench["photodiodes"]["resource"])
    assert ask("ROUT:SCAN (@103,101)", "READ?") == "+1.00000000E+00 VDC,+0.00000000E+00 VDC"
    assert ask("CONF:VOLT:DC 0.1,(@101)", "READ?") == "+9.90000000E+37"
    assert ask("SYST:ERR?") == '+0,"No error"'


def test_a_power_meter_answers_in_dbm_until_told_otherwise_and_fetches_the_old_value(emulate, scpi):
    emulator = emulate(photodiodes="keysight-power-meter")
    open_filters(emulator)
    ask = scpi(emulator.bench["photodiodes"]["resource"])
    assert float(ask("SENS1:POW:ATIM 1ms", "INIT1:CONT 0", "READ1:POW?")) > 0  # dB above its reference
    assert float(ask("SENS1:POW:REF:STAT 0", "READ1:POW?")) == pytest.approx(-10)
    assert float(ask("SENS1:POW:UNIT 1", "READ1:POW?")) == pytest.approx(1e-4)
    emulator.twins.light.laser_on = False
    assert float(ask("FETC1:POW?")) == pytest.approx(1e-4)


def test_a_power_meter_that_triggers_itself_gives_its_last_result(emulate, scpi):
    emulator = emulate(photodiodes="keysight-power-meter")
    ask = scpi(emulator.bench["photodiodes"]["resource"])
    ask("SENS1:POW:ATIM 1ms", "SENS1:POW:REF:STAT 0", "SENS1:POW:UNIT 1", "READ1:POW?")
    open_filters(emulator)
    assert [float(ask("READ1:POW?")) for _ in range(2)] == pytest.approx([0, 1e-4], abs=1e-8)


def test_a_thorlabs_meter_starts_in_delta_mode_and_writes_short_numbers(emulate, scpi):
    emulator = emulate(photodiodes="thorlabs-power-meter")
    open_filters(emulator)
    ask = scpi(emulator.bench["photodiodes"]["resources"][0])
    assert ask("SENS:POW:UNIT W", "SENS:AVER:COUN 1", "MEAS:POW?") == "8e-05"
    assert ask("SENS:POW:REF:STAT 0", "MEAS:POW?") == "0.0001"
    assert ask("SENS:POW:RANG 1E-6", "MEAS:POW?") == "INFINITY"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("xonxoff", "code"), [(False, b"+521"), (True, b"+0")])
def test_a_34970a_overflows_without_flow_control(emulate, stack, xonxoff, code):
    path = emulate(serial=True).bench["photodiodes"]["resource"][4:-7]
    port = stack.enter_context(serial.Serial(path, timeout=5, xonxoff=xonxoff))
    port.write(b"SYST:ERR?\n" + b"FORM:READ:UNIT OFF\n" * 6)
    assert port.readline().split(b",")[0] == code


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (wsp(), 0),
        ({"type": "blockall"}, -40),
        (wsp(port=2), -29),
        (wsp(start=190), -30),
        (wsp(attenuation=-1), -31),
        (wsp(attenuation="x"), -32),
        (wsp(step=0.002), -33),
        (wsp(rows=9), -34),
        ("{", -1),
        ({"type": "wsp", "wsp": 5}, -1),
    ],
)
def test_a_waveshaper_answers_with_the_vendors_codes(emulate, post, body, code):
    assert post(emulate(), body)["rc"] == code


def test_partial_uploads_accumulate(emulate, post):
    emulator = emulate()
    post(emulator, wsp(start=193))
    post(emulator, wsp(start=194))
    assert emulator.twins.input_filter.profile.port.sum() == 20


def test_the_dataq_echoes_only_while_idle_and_streams_binary_unless_told(emulate, stack):
    emulator = emulate(photodiodes="dataq")
    open_filters(emulator)
    port = stack.enter_context(serial.serial_for_url(emulator.bench["photodiodes"]["port"], timeout=5))
    port.write(b"info 1\rinfo 6\r")  # the second comes before the echo of the first, and is lost
    assert port.read_until(b"\r") == b"info 1 2108\r"
    port.write(b"start 0\r")
    assert struct.unpack("<2h", port.read(4)) == (3277, 3277)
    port.write(b"info 0\rstop\r")
    assert b"info" not in port.read_until(b"stop\r")
    port.write(b"encode 1\r")
    port.read_until(b"encode 1\r")
    port.write(b"start 0\r")
    assert port.read_until(b"\r") == b"+1.00006e+00\r"


def test_without_pseudo_terminals_the_dataq_is_on_a_socket(emulate, connect, monkeypatch):
    monkeypatch.setattr(photodiodes, "HAS_PTY", False)
    emulator = emulate(photodiodes="dataq")
    open_filters(emulator)
    assert emulator.bench["photodiodes"]["port"].startswith("socket://127.0.0.1:")
    assert connect(emulator, "photodiodes").read() == pytest.approx([1, 0], abs=2e-4)
