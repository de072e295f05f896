import numpy as np
import pytest

from labelm_drivers import Profile, ScpiMeter, conformance


@pytest.mark.parametrize(
    "options",
    [
        {"query": ["MEAS:VOLT:DC? (@101)", "MEAS:VOLT:DC? (@102)"]},
        {"query": "READ?", "numbers": 2, "set_up": ["CONF:VOLT:DC 10,(@101,102)"]},
    ],
)
def test_a_meter_needs_only_its_query(emulate, options):
    bench = emulate()
    for shaper, port in ((bench.twins.input_filter, 1), (bench.twins.readout_filter, 2)):
        shaper.load(Profile.uniform(shaper.limits, port))
    meter = ScpiMeter(resource=bench.bench["photodiodes"]["resource"], **options)
    conformance.check_photodiodes(meter)
    with meter:
        assert meter.read() == pytest.approx([0, 1], abs=1e-6)


def test_dbm_become_watts(scripted):
    link = scripted("*IDN?\n", b"A,B,C,D\n", "READ?\n", b"-3.0E+01\n")
    with ScpiMeter(resource="COM3", query="READ?", unit="dBm", link=link) as meter:
        assert np.allclose(meter.read(), [1e-6], atol=0)
        assert meter.unit == "W"
