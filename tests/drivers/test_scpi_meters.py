import pytest

from labelm_drivers import (
    InstrumentError,
    KeysightDaq,
    KeysightPowerMeter,
    OverrangeError,
    ThorlabsPowerMeter,
)

NO_ERROR = ("SYST:ERR?\n", b'+0,"No error"\r\n')
ADDRESS = "ASRL1::INSTR"


def sent(*commands):
    return [f"{command}\n" for command in commands]


def daq_greeting(*stale, nplc=1):
    return (
        *("*IDN?\n", *stale, b"HEWLETT-PACKARD,34970A,0,13-2-2\r\n"),
        *sent("*CLS", "CONF:VOLT:DC 10,(@101,203)", f"VOLT:DC:NPLC {nplc},(@101,203)"),
        *("*OPC?\n", b"+1\r\n", *sent("ROUT:SCAN (@101,203)", "FORM:READ:UNIT OFF", "FORM:READ:TIME OFF")),
        *("*OPC?\n", b"+1\r\n", *sent("FORM:READ:CHAN OFF", "FORM:READ:ALAR OFF")),
        *NO_ERROR,
    )


def read_daq(scripted, reply):
    link = scripted(*daq_greeting(), "READ?\n", reply)
    with KeysightDaq(resource=ADDRESS, channels=[203, 101], link=link) as daq:
        return daq.read().tolist()


def test_a_scan_in_ascending_order_comes_back_in_the_order_asked_for(scripted):
    assert read_daq(scripted, b"\x11+1.25000000E-01,-2.50000000E+00\r\n") == [-2.5, 0.125]


@pytest.mark.parametrize("value", [b"+9.90000000E+37", b"-9.9E37", b"9.91E37", b"INFINITY", b"-INF", b"nan"])
def test_no_spelling_of_overrange_is_taken_for_a_reading(scripted, value):
    with pytest.raises(OverrangeError):
        read_daq(scripted, b"+1.00000000E-01," + value + b"\n")


@pytest.mark.parametrize(
    "reply",
    [
        b"+1.2E-01,+1.234\n",
        b"+1.2E-01,+1.234E-0\n",
        b"4E-06,+1.2E-01\n",
        b"+1.2E-01\n",
        b"+1.2E-01 VDC,+1.2E-01 VDC\n",
        b"+1.2E-01,+1.2E-01,+1.2E-01\n",
        b"+1.2E-01,+1.\xff2E-01\n",
    ],
)
def test_a_cut_or_garbled_scan_is_refused_even_if_it_parses(scripted, reply):
    with pytest.raises(InstrumentError, match=r"the-address answered READ\?"):
        read_daq(scripted, reply)


def test_carrying_on_after_a_timeout_sets_the_meter_up_again_and_skips_the_late_scan(scripted):
    late, fresh = b"+1.0E+00,+1.0E+00\r\n", b"+2.0E+00,+3.0E+00\r\n"
    link = scripted(*daq_greeting(), "READ?\n", TimeoutError, *daq_greeting(late), "READ?\n", fresh)
    with KeysightDaq(resource=ADDRESS, channels=[101, 203], link=link) as daq:
        with pytest.raises(InstrumentError):
            daq.read()
        assert daq.read().tolist() == [2, 3]
    assert link.openings == 2


def test_the_timeout_grows_with_the_integration_time(scripted):
    link = scripted(*daq_greeting(nplc=200), "READ?\n", b"+2.0E+00,+3.0E+00\n")
    with KeysightDaq(resource=ADDRESS, channels=[101, 203], nplc=200, timeout_s=1, link=link) as daq:
        daq.read()
    assert (daq.integration_s, link.timeouts_s[-1]) == (8, 17)


@pytest.mark.parametrize(
    "make",
    [
        lambda link: KeysightDaq(resource=ADDRESS, channels=[101], link=link),
        lambda link: KeysightPowerMeter(resource=ADDRESS, channels=[1], link=link),
        lambda link: ThorlabsPowerMeter(resource=ADDRESS, link=[link]),
        lambda link: ThorlabsPowerMeter(resources=[ADDRESS], link=[link]),
    ],
)
def test_another_instrument_at_the_address_is_named_and_sent_nothing(scripted, make):
    link = scripted("*IDN?\n", b"Agilent Technologies, E8257D, US1, C.06\n")
    with pytest.raises(InstrumentError, match="the-address is Agilent Technologies, E8257D"):
        make(link).connect()
    assert not link.is_open


def test_an_n774x_measures_each_port_in_watts(scripted):
    link = scripted(
        *("*IDN?\n", b"Keysight Technologies,N7744A,MY1,V1\n"),
        *sent("SENS3:POW:REF:STAT 0", "SENS1:POW:REF:STAT 0", "*CLS", "INIT3:CONT 0", "INIT1:CONT 0", "*CLS"),
        *sent("SENS3:POW:UNIT 1", "SENS3:POW:WAV 1550.000nm", "SENS1:POW:UNIT 1", "SENS1:POW:WAV 1550.000nm"),
        *sent("SENS3:POW:ATIM 2", "SENS3:POW:RANG:AUTO 1", "SENS1:POW:ATIM 2", "SENS1:POW:RANG:AUTO 1"),
        *NO_ERROR,
        *("READ3:POW?\n", b"+1.33555600E-006\n", "READ1:POW?\n", b"-2.0E-012\n"),
    )
    with KeysightPowerMeter(resource=ADDRESS, channels=[3, 1], averaging_s=2, link=link) as meter:
        assert meter.read().tolist() == [1.335556e-6, -2e-12]
    assert (meter.unit, meter.integration_s, link.timeouts_s[-1]) == ("W", 4, 7)


def test_a_dual_sensor_is_triggered_on_its_first_head_and_fetched_on_its_second(scripted):
    link = scripted(
        *("*IDN?\n", b"Agilent Technologies,8163B,DE1,V5\n"),
        *sent("SENS4:CHAN2:POW:REF:STAT 0", "SENS4:CHAN1:POW:REF:STAT 0", "*CLS", "INIT4:CHAN1:CONT 0"),
        *sent("SENS4:CHAN2:POW:UNIT 1", "SENS4:CHAN2:POW:WAV 1550.000nm"),
        *sent("SENS4:CHAN1:POW:UNIT 1", "SENS4:CHAN1:POW:WAV 1550.000nm"),
        *sent("SENS4:CHAN1:POW:ATIM 0.02", "SENS4:CHAN1:POW:RANG:AUTO 1"),
        *NO_ERROR,
        *("READ4:CHAN1:POW?\n", b"+1.0E-006\n", "FETC4:CHAN2:POW?\n", b"+2.0E-006\n"),
    )
    with KeysightPowerMeter(resource=ADDRESS, slot=4, channels=[2, 1], link=link) as meter:
        assert meter.read().tolist() == [2e-6, 1e-6]


def pm100d(scripted, serial, *replies, model=b"PM100D", samples=7):
    return scripted(
        *("*IDN?\n", b"Thorlabs,%s,%s,2.8.0\n" % (model, serial)),
        *sent("SENS:POW:REF:STAT 0", "*CLS", "SENS:POW:UNIT W", "SENS:CORR:WAV 1550"),
        *sent(f"SENS:AVER:COUN {samples}", "SENS:POW:RANG:AUTO 1"),
        *NO_ERROR,
        *(step for reply in replies for step in ("MEAS:POW?\n", reply)),
    )


def test_a_pair_of_pm100d_is_one_instrument(scripted):
    links = [pm100d(scripted, b"P1", b"1.5E-06\n"), pm100d(scripted, b"P2", b"2.5E-06\n")]
    meter = ThorlabsPowerMeter(resources=[ADDRESS, "ASRL2::INSTR"], link=links)
    assert meter.connect().serial == "P1 + P2"
    assert meter.read().tolist() == [1.5e-6, 2.5e-6]


def test_a_pair_is_released_whole_when_its_second_meter_is_missing(scripted):
    links = [pm100d(scripted, b"P1"), scripted("*IDN?\n", TimeoutError)]
    with pytest.raises(InstrumentError):
        ThorlabsPowerMeter(resources=[ADDRESS, "ASRL2::INSTR"], link=links).connect()
    assert not links[0].is_open


@pytest.mark.parametrize("reply", [b"5e-0\n", b"1.234\n", b"1.234E-1\n", b"1.234E-00\n", b"-31.2\n"])
def test_a_cut_power_or_one_in_dbm_is_refused(scripted, reply):
    meter = ThorlabsPowerMeter(resources=[ADDRESS], link=[pm100d(scripted, b"P1", reply)])
    with meter, pytest.raises(InstrumentError):
        meter.read()


def test_a_pm5020_takes_whole_nanometres_and_a_fixed_range(scripted):
    link = scripted(
        *("*IDN?\n", b"Thorlabs,PM5020,T00000002,0.0.7.1\n"),
        *sent("SENS2:POW:REF:STAT 0", "*CLS", "SENS2:POW:UNIT W", "SENS2:CORR:WAV 1550", "SENS2:AVER 20"),
        *sent("SENS2:POW:RANG:AUTO 0", "SENS2:POW:RANG 0.001"),
        *(*NO_ERROR, "MEAS2:POW?\n", b"3.0E-04\n"),
    )
    options = {"channels": [2], "wavelength_nm": 1550.12, "range_w": 1e-3}
    with ThorlabsPowerMeter(resource=ADDRESS, link=[link], **options) as meter:
        assert meter.read().tolist() == [3e-4]


@pytest.mark.parametrize("reply", [b"1.234E-6\n", b"5e-07\n", b"0.0001\n"])
def test_a_power_in_a_short_form_is_read(scripted, reply):
    with ThorlabsPowerMeter(resources=[ADDRESS], link=[pm100d(scripted, b"P1", reply)]) as meter:
        assert meter.read().tolist() == [float(reply)]


@pytest.mark.parametrize("model", [b"PM400", b"PM101A", b"PM103", b"PM100D2"])
def test_each_meter_averages_for_the_same_time_at_its_own_sample_rate(scripted, model):
    links = [pm100d(scripted, b"P1"), pm100d(scripted, b"P2", model=model, samples=20)]
    with ThorlabsPowerMeter(resources=[ADDRESS, "ASRL2::INSTR"], link=links) as meter:
        assert meter.settings()["samples"] == [7, 20]
