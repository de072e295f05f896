import sys
from unittest.mock import call, create_autospec

import pytest

from labelm_drivers import Identity, InstrumentError, NiDaq, OverrangeError, conformance

nidaqmx = pytest.importorskip("nidaqmx")
CHANNELS = ["Dev1/ai0", "Dev1/ai1"]


@pytest.fixture(scope="module")
def task_class():
    """A mock that takes only the calls which the real package's signatures take."""
    mock = create_autospec(nidaqmx.Task)
    mock.return_value.ai_channels = create_autospec(
        nidaqmx.task.collections.AIChannelCollection, instance=True
    )
    mock.return_value.timing = create_autospec(nidaqmx.task.Timing, instance=True)
    device = create_autospec(nidaqmx.system.Device, instance=True, spec_set=True)
    device.product_type, device.serial_num = "USB-6211", 0x1A2B
    mock.return_value.devices = [device]
    return mock


@pytest.fixture
def task(task_class, monkeypatch):
    monkeypatch.setattr(nidaqmx, "Task", task_class)
    task_class.reset_mock(side_effect=True)
    task_class.return_value.reset_mock(side_effect=True)
    task_class.return_value.read.return_value = [[1.0, 2.0], [-3.0, -5.0]]
    return task_class.return_value


def card(channels=CHANNELS):
    return NiDaq(channels=channels, range_v=8, terminal="rse", sample_rate_hz=1, integration_s=2, timeout_s=1)


def test_both_channels_share_one_finite_task_that_starts_anew_for_each_read(task):
    unit, constants = card(), nidaqmx.constants
    assert unit.connect() == Identity("NI", "USB-6211", "1A2B")
    assert unit.read().tolist() == [1.5, -4]
    unit.close()
    assert nidaqmx.Task.call_count == 1
    assert task.mock_calls == [
        call.ai_channels.add_ai_voltage_chan(
            "Dev1/ai0,Dev1/ai1", terminal_config=constants.TerminalConfiguration.RSE, min_val=-8, max_val=8
        ),
        call.timing.cfg_samp_clk_timing(1, sample_mode=constants.AcquisitionType.FINITE, samps_per_chan=2),
        call.control(constants.TaskMode.TASK_COMMIT),
        call.start(),
        call.read(number_of_samples_per_channel=2, timeout=3),
        call.stop(),
        call.close(),
    ]


def test_the_driver_conforms(task):
    conformance.check_photodiodes(card())


def test_a_single_channel_comes_without_the_outer_list(task):
    task.read.return_value = [1.0, 2.0]
    with card(["Dev1/ai0"]) as unit:
        assert unit.read().tolist() == [1.5]


@pytest.mark.parametrize(
    ("values", "error"),
    [([1.0, 2.0], InstrumentError), ([[1.0], [2.0]], InstrumentError), ([[0, 7.99], [0, 0]], OverrangeError)],
)
def test_too_few_samples_or_one_at_the_rail_is_an_error(task, values, error):
    task.read.return_value = values
    with card() as unit, pytest.raises(error):
        unit.read()


def test_a_reserved_card_is_explained_and_the_task_closed(task):
    task.control.side_effect = nidaqmx.DaqError("The specified resource is reserved.", -50103)
    with pytest.raises(InstrumentError, match=r"Dev1/ai0.*Another program"):
        card().connect()
    task.close.assert_called_once()


def test_a_failed_read_still_stops_the_task(task):
    task.read.side_effect = nidaqmx.DaqError("Samples not yet available.", -200284)
    with card() as unit, pytest.raises(InstrumentError, match="did not come in time"):
        unit.read()
    task.stop.assert_called_once()


def test_a_missing_ni_driver_is_told_from_a_missing_package(task, monkeypatch):
    nidaqmx.Task.side_effect = nidaqmx.errors.DaqNotFoundError("Could not find an installation of NI-DAQmx.")
    with pytest.raises(InstrumentError, match="Install NI's NI-DAQmx driver"):
        card().connect()
    monkeypatch.setitem(sys.modules, "nidaqmx", None)
    with pytest.raises(InstrumentError, match="pip install nidaqmx"):
        card().connect()
