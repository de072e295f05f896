import math
import subprocess
import sys

import pytest

from labelm_drivers import DRIVERS, InstrumentError

GOOD = {
    "scpi": {"resource": "TCPIP::127.0.0.1::5025::SOCKET", "max_power_dbm": 0},
    "manual": {"max_power_dbm": 0},
    "waveshaper-http": {"address": "127.0.0.1:8001"},
    "waveshaper-usb": {"wsconfig": "SN000001.wsconfig"},
    "keysight-daq": {"resource": "COM3", "channels": [101, 102]},
    "keysight-power-meter": {"resource": "GPIB0::20::INSTR", "channels": [1, 2]},
    "thorlabs-power-meter": {"resource": "USB0::0x1313::0x80BB::M1::INSTR"},
    "dataq": {"port": "COM3", "channels": [1, 2]},
    "nidaqmx": {"channels": ["Dev1/ai0", "Dev1/ai1"]},
    "yokogawa-osa": {"resource": "GPIB0::1::INSTR"},
    "scpi-meter": {"resource": "COM3", "query": "READ?"},
    "adapter": {"wraps": "pymeasure.instruments:Instrument", "resource": "COM3"},
}


def test_making_every_driver_imports_no_vendor_library_and_nothing_of_labelm():
    assert GOOD.keys() == DRIVERS.keys()
    program = (
        "import sys; from labelm_drivers import DRIVERS, conformance\n"
        f"for name, options in {GOOD}.items(): DRIVERS[name](**options).close()\n"
        "print(sys.modules.keys() & {'pyvisa', 'serial', 'nidaqmx', 'labelm'})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("driver", "option", "value"),
    [
        ("scpi", "resource", "127.0.0.1"),
        ("scpi", "resource", "TCPIP::127.0.0.1::5025"),
        ("scpi", "resource", "ASRL1::INSTR\n"),
        ("scpi", "max_power_dbm", math.nan),
        ("scpi", "timeout_s", 0),
        ("scpi", "baud_rate", 0),
        ("scpi", "parity", "E"),
        ("keysight-daq", "flow_control", True),
        ("waveshaper-http", "address", ""),
        ("waveshaper-http", "address", "127.0.0.1/waveshaper"),
        ("waveshaper-http", "address", "127.0.0.1:99999"),
        ("waveshaper-http", "timeout_s", math.inf),
        ("waveshaper-usb", "wsconfig", "SN000001"),
        ("keysight-daq", "channels", []),
        ("keysight-daq", "channels", [1, 2]),
        ("keysight-daq", "channels", [101, 101]),
        ("keysight-daq", "channels", ["101);*RST"]),
        ("keysight-daq", "nplc", 3),
        ("keysight-daq", "range_v", "10;*RST"),
        ("keysight-power-meter", "channels", [True]),
        ("keysight-power-meter", "slot", "1;*RST"),
        ("keysight-power-meter", "wavelength_nm", 1.55e-6),
        ("thorlabs-power-meter", "resource", None),
        ("thorlabs-power-meter", "channels", [1, 3]),
        ("dataq", "channels", [0, 1]),
        ("dataq", "port", ""),
        ("nidaqmx", "channels", ["Dev1/ai0:1"]),
        ("nidaqmx", "channels", "Dev1/ai0"),
        ("nidaqmx", "terminal", "single"),
        ("yokogawa-osa", "user", 'lab";*RST'),
        ("scpi-meter", "query", "READ"),
        ("scpi-meter", "query", "READ?\n*RST"),
        ("scpi-meter", "set_up", ["CONF?"]),
        ("adapter", "wraps", "pymeasure.instruments.Instrument"),
        ("adapter", "set_up", ["_private"]),
        ("adapter", "safe", [{"emission": False, "current": 0}]),
    ],
)
def test_a_bad_option_is_refused_by_name(driver, option, value):
    with pytest.raises(ValueError, match=f"^{option} "):
        DRIVERS[driver](**GOOD[driver] | {option: value})


@pytest.mark.parametrize(
    ("driver", "call"),
    [("scpi", "is_on"), ("waveshaper-http", "block"), ("waveshaper-usb", "block"), ("nidaqmx", "read")],
)
def test_a_driver_that_was_never_connected_says_so(driver, call):
    with pytest.raises(InstrumentError, match="not connected"):
        getattr(DRIVERS[driver](**GOOD[driver]), call)()
