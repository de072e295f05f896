import itertools
import json

import httpx
import numpy as np
import pytest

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


def unit_that_answers(*replies, **options):
    requests, left = [], list(replies)

    def answer(request):
        requests.append(request)
        reply = left.pop(0)
        return reply if isinstance(reply, httpx.Response) else httpx.Response(200, json=reply)

    return HttpWaveShaper(
        address="http://127.0.0.1/", transport=httpx.MockTransport(answer), **options
    ), requests


def test_connecting_reads_the_range_in_whole_ghz_and_loads_nothing():
    unit, requests = unit_that_answers(DEVINFO, serial_number=201673)
    assert unit.connect() == Identity("Finisar", "WaveShaper 1000A", "201673", "1.3.1")
    assert unit.limits == FilterLimits(191_050, 196_475, 1)
    assert [(r.method, str(r.url)) for r in requests] == [("GET", "http://127.0.0.1/waveshaper/devinfo")]


def test_even_blocking_is_sent_as_wsp_over_the_whole_range():
    unit, requests = unit_that_answers(DEVINFO, {"rc": 0})
    with unit:
        unit.block()
    wsp = "".join(f"{ghz // 1000}.{ghz % 1000:03}\t60.0000\t0.0000\t0\n" for ghz in range(191_050, 196_475))
    assert (requests[1].method, requests[1].url.path) == ("POST", "/waveshaper/loadprofile")
    assert json.loads(requests[1].content) == {"type": "wsp", "wsp": wsp}


def test_a_partial_profile_is_merged_into_the_loaded_one_and_sent_whole():
    loaded = httpx.Response(200, text=Profile.uniform(FilterLimits(191_050, 196_476, 1), 1, 3.0).wsp)
    unit, requests = unit_that_answers(DEVINFO, loaded, {"rc": 0})
    with unit:
        unit.load(Profile(191_060, np.full(10, 9.0), np.full(10, 1)))
    sent = Profile.from_wsp(json.loads(requests[2].content)["wsp"])
    assert sent.attenuation_db.tolist() == [3] * 10 + [9] * 10 + [3] * 5405


def test_a_profile_against_the_rules_is_not_sent():
    unit, requests = unit_that_answers(DEVINFO)
    with unit, pytest.raises(ProfileRefusedError):
        unit.load(Profile.uniform(unit.limits, 1, -1.0))
    assert len(requests) == 1


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ({"rc": -1, "msg": "total power >1"}, r"\(-1\).*total power"),
        ({"rc": -34, "rctext": "narrow"}, r"\(-34\).*narrow"),
        ({"msg": "OK"}, "did not confirm"),
        (httpx.Response(500, json={"rc": 0}), "HTTP 500"),
        (httpx.Response(200, text='{"rc": 0'), "cut reply"),
        (httpx.Response(200, text="0"), "cut reply"),
        (httpx.Response(200, content=itertools.repeat(b" " * 500_000)), "does not end"),
    ],
)
def test_only_status_200_with_rc_0_is_success(reply, complaint):
    unit, _ = unit_that_answers(DEVINFO, reply)
    with unit, pytest.raises(InstrumentError, match=complaint) as failure:
        unit.block()
    assert "127.0.0.1" in str(failure.value)


@pytest.mark.parametrize(("reply", "complaint"), [(DEVINFO, "is unit 201673, not 7"), ({}, "no WaveShaper")])
def test_another_device_at_the_address_is_refused(reply, complaint):
    unit, _ = unit_that_answers(reply, serial_number="7")
    with pytest.raises(InstrumentError, match=complaint):
        unit.connect()


def test_proxy_settings_are_ignored(emulate, monkeypatch):
    bench = emulate().bench
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("http_proxy", f"http://{bench['input_filter']['address']}")
    with HttpWaveShaper(address=bench["readout_filter"]["address"]) as unit:
        assert unit.limits.port_count == 4


def test_a_band_that_is_held_or_left_too_narrow_to_send_is_blocked():
    held = np.zeros(5425, int)
    held[:5] = held[100:113] = 1
    loaded = httpx.Response(200, text=Profile(191_050, np.zeros(5425), held).wsp)
    unit, requests = unit_that_answers(DEVINFO, loaded, {"rc": 0})
    with unit:
        unit.load(Profile(191_154, np.zeros(30), np.repeat([0, 1], [20, 10])))
    sent = Profile.from_wsp(json.loads(requests[2].content)["wsp"])
    assert np.flatnonzero(sent.port).tolist() == list(range(124, 134))
