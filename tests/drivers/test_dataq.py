import pytest

from labelm_drivers import Dataq, Identity, InstrumentError, OverrangeError

RATE = {"2108": ("filter 2 1", "filter 0 1", "srate 6000", "dec 10", "deca 1"), "1100": ("srate 60000",)}
START = ("info 0\r", b"info 0 DATAQ\r", "start 0\r")


def identification(model, *stale):
    return (
        *("stop\r", *stale, b"stop\r", "info 0\r", b"info 0 DATAQ\r"),
        *("info 1\r", f"info 1 {model}\r".encode(), "info 6\r", b"info 6 5A1B2C3D\r"),
    )


def greeting(model="2108", *stale):
    commands = ("encode 1", "ps 0", "slist 0 2", "slist 1 0", *RATE[model])
    return (*identification(model, *stale), *(x for c in commands for x in (f"{c}\r", f"{c}\r".encode())))


def dataq(link, channels=(3, 1)):
    return Dataq(port="COM3", channels=channels, integration_s=0.002, link=link)


@pytest.mark.parametrize("model", ["2108", "1100"])
def test_a_running_stream_is_stopped_and_each_command_waits_for_its_echo(scripted, model):
    link = scripted(*greeting(model, b"0.1,0.2\r", b"\x00\xfe\r"))
    assert dataq(link).connect() == Identity("DATAQ", f"DI-{model}", "5A1B2C3D")


def test_each_read_averages_a_fresh_stream_and_drops_what_was_still_on_its_way(scripted):
    first = (*START, b"1.0,-2.0\r", b"\n2.0, -3.0\r", "stop\r", b"7.0,7.0\r", b"7.stop\r")
    second = (START[0], b"7.0,7.0\r", *START[1:], b"0.5,0.5\r", b"0.5,0.5\r", "stop\r", b"stop\r")
    with dataq(scripted(*greeting(), *first, *second)) as unit:
        assert [unit.read().tolist(), unit.read().tolist()] == [[1.5, -2.5], [0.5, 0.5]]


def test_one_clipped_sample_is_not_hidden_in_the_mean(scripted):
    link = scripted(*greeting(), *START, b"1.0,-9.9951\r", b"1.0,0.0\r", "stop\r", b"stop\r")
    with dataq(link) as unit, pytest.raises(OverrangeError):
        unit.read()


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (b"0.12stop 01\r", "overflowed"),
        (b"0.1234\r", "whole row"),
        (b"+1.250e-01,+1.250e-0\r", "whole row"),
        (b"0.1,0.20.1,0.2\r", "whole row"),
    ],
)
def test_a_broken_stream_is_an_error_and_is_stopped_before_the_next_read(scripted, line, complaint):
    again = (*START, b"0.5,0.5\r", b"0.5,0.5\r", "stop\r", b"stop\r")
    with dataq(scripted(*greeting(), *START, line, *greeting("2108", b"7.0,7.0\r"), *again)) as unit:
        with pytest.raises(InstrumentError, match=complaint):
            unit.read()
        assert unit.read().tolist() == [0.5, 0.5]


def test_a_wrong_echo_stops_the_set_up(scripted):
    with pytest.raises(InstrumentError, match="answered `encode 1`"):
        dataq(scripted(*identification("2108"), "encode 1\r", b"encode 10\r")).connect()


def test_an_input_that_the_model_lacks_is_refused(scripted):
    with pytest.raises(InstrumentError, match=r"is a DI-1100\. Input 5"):
        dataq(scripted(*identification("1100")), channels=[1, 5]).connect()


def test_volts_with_an_exponent_are_read(scripted):
    rows = (b"+1.250e-01,-2.000e+00\r", b"+3.75000e-01,-3.00000e+00\r")
    with dataq(scripted(*greeting(), *START, *rows, "stop\r", b"stop\r")) as unit:
        assert unit.read().tolist() == [0.25, -2.5]
