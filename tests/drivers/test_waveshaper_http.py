import json
import socket
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

import numpy as np
import pytest

from labelm.emulator.servers import on_socket
from labelm_drivers import (
    FilterLimits,
    HttpWaveShaper,
    Identity,
    InstrumentError,
    Profile,
    ProfileRefusedError,
)

DEVINFO = {"model": "1000A", "sno": "201673", "ver": "1.3.1", "msg": "OK"}
DEVINFO |= {"startfreq": 191.05, "stopfreq": 196.475, "portcount": 1}


class Reply(NamedTuple):
    text: str
    status: int = 200
    length: int | None = None
    hung_up: threading.Event | None = None
    """If given, the unit closes the connection after this reply, and does not say so."""


@pytest.fixture
def unit_that_answers():
    """Gives a driver whose unit has these replies, and the method, path and body of each request."""
    requests, left = [], []

    class Unit(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            requests.append(
                (self.command, self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)))
            )
            reply = left.pop(0)
            reply = reply if isinstance(reply, Reply) else Reply(json.dumps(reply))
            self.send_response_only(reply.status)
            self.send_header("Content-Length", reply.length or len(reply.text))
            self.end_headers()
            self.wfile.write(reply.text.encode())
            if reply.hung_up:
                self.connection.shutdown(socket.SHUT_RDWR)
                reply.hung_up.set()

        do_GET = do_POST

    def start(*replies, **options):
        left.extend(replies)
        port = stack.enter_context(on_socket(lambda link: Unit(link, ("127.0.0.1", 0), None)))
        unit = HttpWaveShaper(address=f"http://127.0.0.1:{port}/", **options)
        return stack.enter_context(closing(unit)), requests

    with ExitStack() as stack:
        yield start


def test_connecting_reads_the_range_in_whole_ghz_and_loads_nothing(unit_that_answers):
    unit, requests = unit_that_answers(DEVINFO, serial_number=201673)
    assert unit.connect() == Identity("Finisar", "WaveShaper 1000A", "201673", "1.3.1")
    assert unit.limits == FilterLimits(191_050, 196_475, 1)
    assert requests == [("GET", "/waveshaper/devinfo", b"")]


def test_even_blocking_is_sent_as_wsp_over_the_whole_range(unit_that_answers):
    unit, requests = unit_that_answers(DEVINFO, {"rc": 0})
    with unit:
        unit.block()
    wsp = "".join(f"{ghz // 1000}.{ghz % 1000:03}\t60.0000\t0.0000\t0\n" for ghz in range(191_050, 196_475))
    assert requests[1][:2] == ("POST", "/waveshaper/loadprofile")
    assert json.loads(requests[1][2]) == {"type": "wsp", "wsp": wsp}


@pytest.mark.parametrize(
    ("start_ghz", "rows", "attenuation_db"), [(191_050, 5425, -1), (191_050, 5424, 0), (191_051, 5424, 0)]
)
def test_a_profile_against_the_rules_or_for_a_part_of_the_range_is_not_sent(
    unit_that_answers, start_ghz, rows, attenuation_db
):
    unit, requests = unit_that_answers(DEVINFO)
    with unit, pytest.raises(ProfileRefusedError):
        unit.load(Profile(start_ghz, np.full(rows, attenuation_db), np.full(rows, 1)))
    assert len(requests) == 1


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ({"rc": -1, "msg": "total power >1"}, r"\(-1\).*total power"),
        ({"rc": -34, "rctext": "narrow"}, r"\(-34\).*narrow"),
        ({"msg": "OK"}, "did not confirm"),
        (Reply('{"rc": 0}', 500), "HTTP 500"),
        (Reply('{"rc": 0'), "cut reply"),
        (Reply("0"), "cut reply"),
        (Reply(" " * 2_100_000, length=10**9), "does not end"),
        (Reply('{"rc": 0}', length=20, hung_up=threading.Event()), "was cut"),
    ],
)
def test_only_status_200_with_rc_0_is_success(unit_that_answers, reply, complaint):
    unit, _ = unit_that_answers(DEVINFO, reply)
    with unit, pytest.raises(InstrumentError, match=complaint) as failure:
        unit.block()
    assert "127.0.0.1" in str(failure.value)


@pytest.mark.parametrize(("reply", "complaint"), [(DEVINFO, "is unit 201673, not 7"), ({}, "no WaveShaper")])
def test_another_device_at_the_address_is_refused(unit_that_answers, reply, complaint):
    unit, _ = unit_that_answers(reply, serial_number="7")
    with pytest.raises(InstrumentError, match=complaint):
        unit.connect()


@pytest.mark.parametrize("has_hung_up", [True, False])
def test_after_an_idle_time_the_unit_is_asked_who_it_is(unit_that_answers, has_hung_up):
    hung_up = threading.Event() if has_hung_up else None
    unit, requests = unit_that_answers(Reply(json.dumps(DEVINFO), hung_up=hung_up), DEVINFO, {"rc": 0})
    with unit:
        if has_hung_up:
            assert hung_up.wait(30)
        else:
            unit._used_s -= 6
        unit.block()
    assert [method for method, _, _ in requests] == ["GET", "GET", "POST"]


def test_proxy_settings_are_ignored(emulate, monkeypatch):
    bench = emulate().bench
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("http_proxy", f"http://{bench['input_filter']['address']}")
    with HttpWaveShaper(address=bench["readout_filter"]["address"]) as unit:
        assert unit.limits.port_count == 4


def test_a_unit_that_was_closed_takes_no_profile(emulate):
    with HttpWaveShaper(address=emulate().bench["input_filter"]["address"]) as shaper:
        pass
    with pytest.raises(InstrumentError, match="not connected"):
        shaper.block()
