"""Readings spoilt for a moment between two references, also on a bench that the model does not match."""

import numpy as np
import pytest

from lab import DIGITAL, opened, plan, run, same_within_noise
from labelm.acquisition import instruments
from labelm.config import override
from labelm.lifecycle import UnfinishedError, replay
from labelm.twins import SimulatedBench

FEW = {"task.rows": 20, "training.repartitions": 2}
UNCALIBRATED = {"model.theta_rad": 2.0, "model.m2": 1.5, "model.m1": 7.2}


@pytest.fixture
def spoilt(tmp_path, monkeypatch):
    """Runs on twins that differ from the model by `truth`. `spoil` gets a read's number, and all so far."""

    def spoilt(truth, spoil=lambda number, light: light[-1], settings=DIGITAL):
        planned, light = plan("iris", FEW | settings), []

        def twins(config, clock, seed):
            made = SimulatedBench(override(planned.config, truth).bench, clock, seed)
            read, dark = made.photodiodes.read, np.array(config.model.effective().dark[:2])
            made.photodiodes.read = lambda: light.append(read() - dark) or spoil(len(light), light) + dark
            return made

        monkeypatch.setattr(instruments, "SimulatedBench", twins)
        return run(planned, tmp_path)

    return spoilt


def hidden(summary):
    return opened(summary).contents["hidden/power"]


def test_one_dark_read_is_caught_on_every_pair_of_nodes(spoilt):
    truth, few = {"model.theta_rad": 0.3, "model.m2": 2.1}, DIGITAL | {"task.rows": 12}
    clean = spoilt(truth, settings=few)
    assert clean["events"] == {}
    for dark in range(170, 186):
        summary = spoilt(truth, lambda n, light, dark=dark: light[-1] * (n != dark), few)
        assert summary["events"]["light"] == 1
        assert same_within_noise(hidden(summary), hidden(clean))


@pytest.mark.parametrize(
    ("truth", "share", "reads"), [({}, 0.5, 3), ({}, 0.03, 1), (UNCALIBRATED, 0.4, 40)], ids=str
)
def test_light_that_dims_and_comes_back_before_the_next_reference_is_caught(spoilt, truth, share, reads):
    summary = spoilt(truth, lambda n, light: light[-1] * (share if 193 <= n < 193 + reads else 1))
    assert summary["events"]["light"] >= 1
    assert same_within_noise(hidden(summary), hidden(spoilt(truth)))


@pytest.mark.parametrize("truth", [{}, UNCALIBRATED], ids=["calibrated", "uncalibrated"])
def test_light_that_dims_during_the_optical_readout_is_caught(spoilt, truth):
    clean = opened(spoilt(truth, settings={}))
    first = np.flatnonzero(clean.log.steps["phase"] == b"optical 0")[3]
    summary = spoilt(truth, lambda n, light: light[-1] * (0.03 if first <= n < first + 6 else 1), {})
    assert summary["events"]["light"] >= 1
    outputs = opened(summary).contents["results/optical/outputs"]
    assert outputs == pytest.approx(clean.contents["results/optical/outputs"], abs=0.1, nan_ok=True)


@pytest.mark.parametrize("reads", [1, 40])
def test_a_meter_that_repeats_its_last_reading_is_caught(spoilt, reads):
    summary = spoilt(UNCALIBRATED, lambda n, light: light[198] if 200 <= n < 200 + reads else light[-1])
    assert summary["events"]["light"] == 1
    assert same_within_noise(hidden(summary), hidden(spoilt(UNCALIBRATED)))


def test_a_drifting_dark_level_is_followed(spoilt):
    more = DIGITAL | {"task.rows": 100}
    summary = spoilt({}, lambda n, light: light[-1] + n * np.array([1e-6, -1e-6]), more)
    assert summary["events"] == {}
    # Left alone, the dark level would end 8e-4 of the open reading off.
    assert np.abs(hidden(summary)[:, [0, -1]] - hidden(spoilt({}, settings=more))[:, [0, -1]]).max() < 3e-4
    assert replay(opened(summary))["reproduced"] is True


def test_a_dim_row_is_not_kept_if_the_run_stops_while_it_is_read_again(spoilt):
    steps = opened(spoilt(UNCALIBRATED)).log.steps
    first = np.flatnonzero((steps["phase"] == b"hidden") & (steps["part"] == 0))[9]

    def spoil(number, light):
        if number == first + 16 + 6 + 3:  # the row, a reference, and the start of its repeat
            raise KeyboardInterrupt
        return light[-1] * (0.4 if first < number <= first + 16 else 1)

    with pytest.raises(UnfinishedError) as stop:
        spoilt(UNCALIBRATED, spoil)
    assert opened(stop.value.summary).log.find("hidden", steps["row"][first], 16) is None
