"""The real transports, against the emulator and against bare sockets and pseudo-terminals."""

import socket
import sys
from contextlib import closing, suppress
from unittest import mock

import pytest
import serial

from labelm.config import BenchConfig, make_drivers
from labelm.emulator import Once
from labelm.emulator.servers import on_socket
from labelm_drivers import (
    HttpWaveShaper,
    InstrumentError,
    KeysightDaq,
    OverrangeError,
    Profile,
    ScpiGenerator,
    ThorlabsPowerMeter,
)
from labelm_drivers.links import SerialLink, VisaLink

needs_pty = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
LOOP = "ASRLloop://::INSTR"
LINK_FAULTS = ["timeout", "late-reply", "cut-reply", "dropped-link"]


def driver_of(emulator, role):
    return make_drivers(BenchConfig(**emulator.bench))[role]


def persist(action):
    """On a busy machine a sound exchange may outlast the short timeout too."""
    for _ in range(50):
        with suppress(InstrumentError):
            return action()
    return action()


@pytest.mark.parametrize("fault", LINK_FAULTS)
@pytest.mark.parametrize(
    ("driver", "serial", "reconnect"),
    [
        ("keysight-daq", False, False),
        pytest.param("keysight-daq", True, False, marks=needs_pty),
        pytest.param("keysight-daq", True, True, marks=needs_pty),
        pytest.param("dataq", True, True, marks=needs_pty),
    ],
)
def test_the_read_after_a_fault_shows_the_present_light(emulate, driver, serial, reconnect, fault):
    emulator = emulate(photodiodes=driver, serial=serial, late_s=0.2)
    for twin in (emulator.twins.input_filter, emulator.twins.readout_filter):
        twin.load(Profile.uniform(twin.limits, 1))
    with closing(driver_of(emulator, "photodiodes")) as meter:
        meter.connect()
        emulator.faults.once.append(Once(fault))
        with (
            mock.patch.object(meter._dialogue if driver == "dataq" else meter._scpi, "timeout_s", 0.05),
            pytest.raises(InstrumentError, match=r"127\.0\.0\.1|/dev/"),
        ):
            meter.read()
        emulator.twins.input_filter.load(Profile.uniform(twin.limits, 1, 10.0))
        if reconnect:
            meter.close()
            persist(meter.connect)
        assert persist(meter.read) == pytest.approx([0.1, 0], abs=2e-4)


@pytest.mark.parametrize("fault", [*LINK_FAULTS, "http-error", "refused-profile"])
def test_the_upload_after_a_fault_is_the_one_that_stays(emulate, fault):
    emulator = emulate(timeout_s=0.1, late_s=5)
    with closing(driver_of(emulator, "input_filter")) as unit:
        persist(unit.connect)
        emulator.faults.once.append(Once(fault))
        with pytest.raises(InstrumentError, match=r"127\.0\.0\.1"):
            unit.load(Profile.uniform(unit.limits, 1, 1.0))
        persist(lambda: unit.load(Profile.uniform(unit.limits, 1, 2.0)))
        assert set(emulator.twins.input_filter.profile.attenuation_db) == {2}


@pytest.mark.parametrize(
    ("driver", "fault"),
    [("keysight-daq", "overrange"), ("keysight-power-meter", "non-finite"), ("dataq", "overrange")],
)
def test_a_reading_out_of_range_is_raised_and_the_next_is_sound(emulate, driver, fault):
    emulator = emulate(photodiodes=driver)
    emulator.faults.once.append(Once(fault))
    with driver_of(emulator, "photodiodes") as meter:
        with pytest.raises(OverrangeError):
            meter.read()
        assert meter.read() == pytest.approx([0, 0])


@pytest.mark.parametrize(
    "make",
    [
        lambda port: ScpiGenerator(
            resource=f"TCPIP::127.0.0.1::{port}::SOCKET", max_power_dbm=0, timeout_s=0.2
        ),
        lambda port: HttpWaveShaper(address=f"127.0.0.1:{port}", timeout_s=0.2),
    ],
)
def test_a_port_where_nothing_listens_fails_at_connect(make):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        port = held.getsockname()[1]
        with pytest.raises(InstrumentError, match=rf"{port}.*(was refused|Nothing took the connection)"):
            make(port).connect()


@pytest.mark.parametrize("babble", [b"1234567890", b"0.1,0.2\n"])
def test_an_instrument_that_never_stops_talking_is_given_up(babble):
    def talk(connection):
        while True:
            connection.sendall(babble * 100)

    with on_socket(talk) as port, pytest.raises(InstrumentError, match=r"no line end|keeps sending"):
        ScpiGenerator(resource=f"TCPIP::127.0.0.1::{port}::SOCKET", max_power_dbm=0, timeout_s=0.2).connect()


def test_a_socket_sends_small_commands_at_once(emulate):
    with closing(VisaLink(emulate().bench["rf"]["resource"])) as link:
        link.open(5)
        assert link._resource.get_visa_attribute(0x3FFF019A)  # VI_ATTR_TCPIP_NODELAY


@needs_pty
@pytest.mark.parametrize(
    ("driver", "key", "kind"), [("dataq", "port", SerialLink), ("keysight-daq", "resource", VisaLink)]
)
def test_a_serial_port_is_not_shared(emulate, driver, key, kind):
    name = emulate(photodiodes=driver, serial=True).bench["photodiodes"][key]
    with closing(kind(name)) as first, closing(kind(name)) as second:
        first.open(1)
        with pytest.raises(InstrumentError, match="port is in use"):
            second.open(1)


def test_a_stream_is_not_read_a_byte_at_a_time(monkeypatch):
    def stream(connection):
        connection.recv(1)
        connection.sendall(b"1.5\r" * 100)
        connection.recv(1)

    with on_socket(stream) as port, closing(SerialLink(f"socket://127.0.0.1:{port}")) as link:
        link.open(5)
        read, pieces = link._port.read, []
        monkeypatch.setattr(link._port, "read", lambda size: pieces.append(read(size)) or pieces[-1])
        link.write(b"?")
        assert [link.read_line(5) for _ in range(100)] == [b"1.5\r"] * 100
        assert len(list(filter(None, pieces))) < 10


def test_part_of_a_line_is_never_returned_from_a_serial_port():
    with closing(SerialLink("loop://")) as link:
        link.open(0.02)
        link.write(b"1.5\r2.5")
        assert link.read_line(5) == b"1.5\r"
        with pytest.raises(InstrumentError, match="no whole reply"):
            link.read_line(0.02)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: KeysightDaq(resource=LOOP, channels=[101]), (9600, 8, "N", True, False)),
        (lambda: KeysightDaq(resource=LOOP, channels=[101], parity="even"), (9600, 7, "E", True, False)),
        (lambda: ThorlabsPowerMeter(resource=LOOP), (115_200, 8, "N", False, False)),
        (
            lambda: ScpiGenerator(resource=LOOP, max_power_dbm=0, parity="odd", flow_control="rts-cts"),
            (9600, 8, "O", False, True),
        ),
    ],
)
def test_the_serial_settings_reach_the_port(monkeypatch, make, expected):
    port = serial.serial_for_url("loop://")
    port.write(b"Maker,Other,1,1\n")
    monkeypatch.setattr(serial, "serial_for_url", lambda *_, **__: port)
    with closing(make()) as driver, suppress(InstrumentError):
        driver.connect()
    assert (port.baudrate, port.bytesize, port.parity, bool(port.xonxoff), bool(port.rtscts)) == expected


@needs_pty
def test_a_34970a_is_set_up_without_flow_control_too(emulate):
    resource = emulate(serial=True).bench["photodiodes"]["resource"]
    with KeysightDaq(resource=resource, channels=[101, 102], nplc=0.02, flow_control="none") as daq:
        assert daq.read() == pytest.approx([0, 0])


@pytest.mark.parametrize("end", [b"\r", b"\n", b"\r\n"])
def test_a_serial_line_may_end_in_cr_lf_or_both(end):
    link = SerialLink("loop://")
    link.open(1)
    link.write(b"1.5" + end + b"2.5" + end)
    assert [float(link.read_line(1)), float(link.read_line(1))] == [1.5, 2.5]
    link.close()
