"""A link that fails says why."""

import errno
import os
import socket
import sys
from contextlib import closing, suppress

import pytest
import pyvisa
import serial

from labelm.emulator.servers import on_socket
from labelm_drivers import Dataq, HttpWaveShaper, InstrumentError, ScpiGenerator, ThorlabsPowerMeter
from labelm_drivers.causes import reported
from labelm_drivers.links import SerialLink, VisaLink

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows names its ports otherwise")
SOCKET = "TCPIP::127.0.0.1::{}::SOCKET"


def generator(resource, timeout_s=5):
    return ScpiGenerator(resource=resource, max_power_dbm=0, timeout_s=timeout_s)


def answering(identity=b"Maker,G20,7,1.0", end=b"\n"):
    def serve(connection):
        with connection.makefile("rb") as lines:
            for line in lines:
                if b"?" in line:
                    connection.sendall((identity if b"IDN" in line else b"0") + end)

    return on_socket(serve)


@pytest.mark.parametrize(
    ("oddity", "name"),
    [({"identity": b"Maker,G20,1.0"}, SOCKET), ({"end": b"\n\n"}, SOCKET), ({}, SOCKET.lower())],
)
def test_a_short_identity_empty_lines_and_a_lower_case_name_are_taken(oddity, name):
    with answering(**oddity) as port, closing(generator(name.format(port))) as rf:
        assert (rf.connect().model, rf.is_on(), rf.is_on()) == ("G20", False, False)


@pytest.mark.parametrize(
    ("received", "cause"),
    [
        (b"Maker,G20,7,1.0\r", "CR alone"),
        (b"\xf8\x80\x00", "another baud rate or parity"),
        (b"", "sent nothing.*57600 baud, 7E1, flow control xon-xoff, lines ending in LF"),
    ],
)
def test_a_first_reply_that_does_not_come_shows_the_wrong_setting(monkeypatch, received, cause):
    port = serial.serial_for_url("loop://")  # by name, PyVISA-py would take it for COMloop:// on Windows
    monkeypatch.setattr(serial, "serial_for_url", lambda *_, **__: port)
    link = VisaLink("ASRLloop://::INSTR", 57600, parity="even", flow_control="xon-xoff", data_bits=7)
    with closing(link):
        link.open(5)
        link.write(received)
        with pytest.raises(InstrumentError, match=cause):
            link.read_line(0.2)


@posix_only
@pytest.mark.parametrize("link", [SerialLink, lambda path: VisaLink(f"ASRL{path}::INSTR")])
@pytest.mark.parametrize(("name", "cause"), [("ttyGone", "no such port"), ("notes.txt", "no serial port")])
def test_a_name_that_is_no_port_is_told_from_a_missing_one(tmp_path, link, name, cause):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InstrumentError, match=f"{name}.* cannot be opened.*{cause}"):
        link(str(tmp_path / name)).open(1)


@posix_only
def test_a_port_that_this_user_may_not_open(monkeypatch, tmp_path):
    def denied(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(InstrumentError, match="join the group"):
        patch.setattr(os, "open", denied)
        Dataq(port=str(tmp_path / "tty"), channels=[1]).connect()


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (
            serial.SerialException("could not open port 'COM9': FileNotFoundError(2, 'Fehlt', None, 2)"),
            "no such",
        ),
        (ValueError("Please install PyUSB to use this resource type."), "pip install pyusb"),
        (ValueError("Please install linux-gpib (Linux) or gpib-ctypes (Windows, Linux)"), "adapter's driver"),
        (ValueError("Could not locate a VISA implementation."), "pip install pyvisa-py"),
        (pyvisa.VisaIOError(pyvisa.constants.StatusCode.error_resource_busy), "in use"),
    ],
)
def test_the_libraries_own_words_lead_to_the_cause(error, cause):
    with pytest.raises(InstrumentError, match=cause), reported("the-address", "failed"):
        raise error


def test_an_earlier_error_is_not_taken_for_the_cause():
    with pytest.raises(InstrumentError, match=r"\(late\)\. silent$"):
        try:
            raise FileNotFoundError
        except OSError:
            with reported("the-address", "failed", lambda: "silent"):
                raise TimeoutError("late")  # noqa: B904


@pytest.mark.parametrize(
    "make", [lambda: generator(SOCKET.format(1)), lambda: HttpWaveShaper(address="unit")]
)
def test_an_unknown_host(monkeypatch, make):
    asked = []

    def unknown(first, *_, **__):
        asked.append(first)
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    monkeypatch.setattr(socket.socket, "connect_ex", unknown)
    with pytest.raises(InstrumentError, match="name is unknown"):
        make().connect()
    with suppress(AttributeError):
        asked[0].close()  # PyVISA-py leaves its socket open


def test_an_alias_that_the_visa_library_lacks_is_told_its_full_form():
    with pytest.raises(InstrumentError, match="ASRL3::INSTR for COM3"):
        generator("an_alias_of_no_instrument").connect()


def test_a_socket_that_another_program_holds(emulate):
    resource = emulate(one_client=True).bench["rf"]["resource"]
    with generator(resource), pytest.raises(InstrumentError, match="other program is connected"):
        generator(resource, timeout_s=0.2).connect()


def test_a_thorlabs_meter_on_usb_is_told_of_the_driver_switcher(monkeypatch):
    def hidden(*_, **__):
        raise ValueError("No device found.")

    monkeypatch.setattr(pyvisa.ResourceManager, "open_resource", hidden)
    with pytest.raises(InstrumentError, match="Driver Switcher"):
        ThorlabsPowerMeter(resources=["USB0::0x1313::0x8078::P1::INSTR"]).connect()


def test_other_code_may_close_pyvisas_manager(emulate):
    with generator(emulate().bench["rf"]["resource"]) as rf:
        pyvisa.ResourceManager().close()
        with pytest.raises(InstrumentError, match="Other code closed"):
            rf.is_on()
        assert rf.is_on() is False
