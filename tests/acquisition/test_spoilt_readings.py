"""Readings spoilt for a moment between two references, also on a bench that the model does not match."""

import itertools
from functools import cache

import numpy as np
import pytest

from lab import DIGITAL, Moment, opened, plan, replay, run, same_within_noise
from labelm.acquisition import instruments
from labelm.acquisition.outliers import OutlierTest
from labelm.config import override
from labelm.lifecycle import UnfinishedError
from labelm.twins import SimulatedBench

FEW = {"task.rows": 20, "training.repartitions": 1}
UNCALIBRATED = {"model.theta_rad": 2.0, "model.m2": 1.5, "model.m1": 7.2}


@cache
def planned_with(settings):
    return plan("iris", FEW | dict(settings))


@pytest.fixture
def spoilt(tmp_path, monkeypatch):
    """Runs on twins that differ from the model by `truth`.

    While the moment lasts, `spoil` turns the light of all reads so far into what the meter gives.
    """

    def spoilt(truth, moment=None, spoil=None, settings=DIGITAL):
        planned, light = planned_with(tuple(settings.items())), []

        def twins(config, clock, seed):
            made = SimulatedBench(override(planned.config, truth).bench, clock, seed)
            read, dark = made.photodiodes.read, np.array(config.model.effective().dark[:2])

            def spoilt_read():
                light.append(read() - dark)
                return dark + (spoil(light) if moment and moment.is_on else light[-1])

            made.photodiodes.read = spoilt_read
            return made

        monkeypatch.setattr(instruments, "SimulatedBench", twins)
        return run(planned, tmp_path, moment)

    return spoilt


def dimmed_to(share):
    return lambda light: light[-1] * share


def hidden(summary):
    return opened(summary).contents["hidden/power"]


def test_one_dark_read_is_caught_on_every_pair_of_nodes(spoilt):
    """One run has them all: from its tenth row on, each row has one, a step later than the row before."""
    truth, rows = {"model.theta_rad": 0.3, "model.m2": 2.1}, DIGITAL | {"task.rows": 26}
    clean = spoilt(truth, settings=rows)
    assert clean["events"] == {}
    moment = Moment("hidden", 9 * 16)
    due = [(9 + part) * 16 + part for part in range(16)]

    def spoil(light):
        if due and moment.log.done["hidden"] == due[0] and moment.log.steps["phase"][-1] == b"hidden":
            due.pop(0)
            return 0 * light[-1]
        return light[-1]

    summary = spoilt(truth, moment, spoil, rows)
    assert not due
    assert summary["events"] == {"light": 16}
    assert same_within_noise(hidden(summary), hidden(clean))


@pytest.mark.parametrize(
    ("truth", "share", "reads"), [({}, 0.5, 3), ({}, 0.03, 1), (UNCALIBRATED, 0.4, 40)], ids=str
)
def test_light_that_dims_and_comes_back_before_the_next_reference_is_caught(spoilt, truth, share, reads):
    summary = spoilt(truth, Moment("hidden", 10 * 16 + 5, reads), dimmed_to(share))
    assert summary["events"]["light"] >= 1
    assert same_within_noise(hidden(summary), hidden(spoilt(truth)))


@pytest.mark.parametrize("truth", [{}, UNCALIBRATED], ids=["calibrated", "uncalibrated"])
def test_light_that_dims_during_the_optical_readout_is_caught(spoilt, truth):
    clean = opened(spoilt(truth, settings={}))
    summary = spoilt(truth, Moment("optical 0", 2, 6), dimmed_to(0.03), {})
    assert summary["events"]["light"] >= 1
    outputs = opened(summary).contents["results/optical/outputs"]
    assert outputs == pytest.approx(clean.contents["results/optical/outputs"], abs=0.1, nan_ok=True)


@pytest.mark.parametrize("reads", [1, 40])
def test_a_meter_that_repeats_its_last_reading_is_caught(spoilt, reads):
    def stuck(light):
        light[-1] = light[-2]
        return light[-1]

    summary = spoilt(UNCALIBRATED, Moment("hidden", 6 * 16 + 3, reads), stuck)
    assert summary["events"]["light"] == 1
    assert same_within_noise(hidden(summary), hidden(spoilt(UNCALIBRATED)))


def test_a_drifting_dark_level_is_followed(spoilt):
    more = DIGITAL | {"task.rows": 100}
    start = Moment("dark", 1)
    summary = spoilt({}, start, lambda light: light[-1] + len(start.log) * np.array([1e-6, -1e-6]), more)
    assert summary["events"] == {}
    # Left alone, the dark level would end 8e-4 of the open reading off.
    assert np.abs(hidden(summary)[:, [0, -1]] - hidden(spoilt({}, settings=more))[:, [0, -1]]).max() < 3e-4
    assert replay(opened(summary))["reproduced"] is True


def test_drift_since_the_last_reference_does_not_make_a_repeated_reading_differ(spoilt, monkeypatch):
    suspects = OutlierTest.suspects
    calls = itertools.count(1)
    monkeypatch.setattr(
        OutlierTest, "suspects", lambda *its, **keys: suspects(*its, **keys) | (next(calls) == 30)
    )
    start = Moment("dark", 1)
    summary = spoilt({}, start, lambda light: light[-1] + len(start.log) * 8e-6, DIGITAL | {"task.rows": 40})
    assert next(calls) > 40
    assert summary["events"] == {}


def test_a_dim_row_is_not_kept_if_the_run_stops_while_it_is_read_again(spoilt):
    moment = Moment("hidden", 9 * 16)

    def spoil(light):
        steps_since = len(moment.log) - moment.first_step
        if steps_since == 16 + 6 + 2:  # the row, a reference, and the start of its repeat
            raise KeyboardInterrupt
        return light[-1] * (0.4 if steps_since < 16 else 1)

    with pytest.raises(UnfinishedError) as stop:
        spoilt(UNCALIBRATED, moment, spoil)
    log = opened(stop.value.summary.as_json()).log
    assert log.steps["phase"][moment.first_step] == b"hidden"
    assert log.find("hidden", log.steps["row"][moment.first_step], 16) is None
