"""Calibrating a bench that has a spectrum analyser."""

import numpy as np
import pytest

from calibrating import calibrate, written
from lab import Interrupter, Moment, carry_on, opened
from labelm.lifecycle import UnfinishedError
from labelm.reports.bench_sections import settling_figure
from labelm.twins import Light
from labelm.twins.instruments import TwinSpectrometer


@pytest.mark.parametrize(
    ("settings", "most_settles"),
    [
        ({"spectrometer": {"port": 3}, "twin.readout_filter.offset_ghz": 2}, 250),
        ({"spectrometer": {}, "readout_filter": {"driver": "none"}}, 150),
    ],
    ids=["with photodiodes", "alone"],
)
def test_an_analyser_calibrates_in_fewer_settles_wherever_it_sees_the_laser(tmp_path, settings, most_settles):
    twin = {"twin.m1": 6, "twin.laser_offset_ghz": -130, "twin.input_filter.settle_ms": 900}
    summary = calibrate(settings | twin, tmp_path)
    bench = written(summary, tmp_path)
    assert summary["settles"] <= most_settles
    assert summary["misfit"] < 0.003
    assert (bench.laser_thz, bench.model.m1, bench.model.m2) == pytest.approx((193.2845, 6, 2.18), abs=0.005)
    # A sweep of 0.6 s over 36 spacings reaches the first node 15 spacings before the laser's line.
    sooner_ms = 0 if bench.has_photodiodes else 600 * 15 / 36
    assert 900 * 1.15 <= bench.input_filter.settle_ms - sooner_ms <= 1190
    assert bench.readout_filter.offset_ghz == pytest.approx(2 if bench.has_photodiodes else 0, abs=0.1)
    assert bench.model.readout_filter.line_loss_db is None  # the sweeps' losses are the analyser's own
    assert len(settling_figure(opened(summary)).axes) == len(bench.filters)


def test_the_wait_allows_for_a_sweep_that_is_slower_than_stated(tmp_path, monkeypatch):
    """A sweep of 3 s reaches the first node 1.25 s before the laser's line, which the trials read."""
    start = TwinSpectrometer.__init__
    monkeypatch.setattr(TwinSpectrometer, "__init__", lambda twin, light, _, rng: start(twin, light, 3, rng))
    alone = {"spectrometer": {}, "readout_filter": {"driver": "none"}}
    waits = {"input_filter.settle_ms": 2000, "twin.input_filter.settle_ms": 100}
    summary = calibrate(alone | waits, tmp_path)
    assert 1350 <= written(summary, tmp_path).input_filter.settle_ms <= 1420


def test_a_resumed_calibration_counts_the_analysers_lines_as_before(tmp_path, monkeypatch):
    """Its scale moves a little, from just under half a spacing off to just over."""
    alone = {"spectrometer": {}, "readout_filter": {"driver": "none"}, "twin.spectrometer_offset_ghz": 8}
    with pytest.raises(UnfinishedError) as stop:
        calibrate(alone, tmp_path, Interrupter(400))
    spectrum = Light.spectrum
    monkeypatch.setattr(Light, "spectrum", lambda light: (spectrum(light)[0] + 1, spectrum(light)[1]))
    assert carry_on(stop.value.summary.session)["misfit"] < 0.003


def test_an_analyser_that_gets_no_light_is_named(tmp_path, monkeypatch):
    spectrum = Light.spectrum
    monkeypatch.setattr(Light, "spectrum", lambda light: (spectrum(light)[0], 0 * spectrum(light)[1]))
    with pytest.raises(UnfinishedError, match="analyser sees no single line"):
        calibrate({"spectrometer": {"port": 3}}, tmp_path)


def test_an_analyser_whose_light_flickers_is_named(tmp_path, monkeypatch):
    steps = Moment("settle time", 1)
    spectrum = Light.spectrum

    def flickering(light):
        lines_ghz, power = spectrum(light)
        return lines_ghz, power * (1 + 0.3 * np.sin(len(steps.log)) if steps.is_on else 1)

    monkeypatch.setattr(Light, "spectrum", flickering)
    with pytest.raises(UnfinishedError, match=r"unsteady.*analyser"):
        calibrate({"spectrometer": {}, "readout_filter": {"driver": "none"}}, tmp_path, steps)
