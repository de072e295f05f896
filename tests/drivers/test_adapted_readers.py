"""Adapted meters and analysers: what they are set to, and which trace they give."""

import pytest

from labelm_drivers import AdaptedPhotodiodes, InstrumentError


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
