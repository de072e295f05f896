from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from align import TARGET, errors_on
from other_properties import DESIGN_BENCHES, Properties

from lab import emulator, is_safe, write_config
from labelm.acquisition import Observer
from labelm.acquisition.aligner import Aligner, Alignment, Number
from labelm.cli import monitor_view
from labelm.config import load_bench
from labelm.lifecycle.inspection import inspecting
from labelm.optics.moments import Depths, offset_from_the_slots


@contextmanager
def aligning(settings=(), held=None):
    """Gives the results, the twins' light and the log."""
    with inspecting(load_bench(None, settings), Observer(), dry_run=True) as inspection:
        yield inspection.align(1, held), inspection.instruments.rf._light, inspection.session.log


@pytest.mark.parametrize(
    "truth",
    [
        DESIGN_BENCHES["data-sheet filters"],
        replace(DESIGN_BENCHES["wide filters"], laser_offset_ghz=-42, m2=1.2),
        Properties(m1=4, m2=3, noise=0.01, light_v=0.3, dark_v=(0.2,), ports=(1,)),
    ],
)
def test_the_depths_of_a_bench_that_differs_from_the_model_come_in_six_settles(truth):
    errors, settles = errors_on(truth, 0, 2)
    assert (errors <= TARGET).all()
    assert settles[1] == 6


@pytest.mark.parametrize(
    "settings",
    [
        {"spectrometer": {}, "readout_filter.driver": "none", "twin.spectrometer_offset_ghz": 20},
        {"twin.gains": [-20, 2]},
    ],
)
def test_an_analyser_whose_scale_is_off_and_an_inverting_photodiode_serve_too(settings):
    with aligning(settings | {"twin.m1": 6, "twin.theta_rad": -2}) as (results, _, _):
        depths = next(results).depths
    assert (depths.m1, depths.m2, abs(depths.theta_rad)) == pytest.approx((6, 2.18, 2), rel=0.04)


@pytest.mark.parametrize(("m1", "m2"), [(0, 2.18), (2, 5)])
def test_a_weak_first_modulator_is_not_taken_for_the_second(m1, m2):
    with aligning({"twin.m1": m1, "twin.m2": m2}) as (results, light, _):
        for now in islice(results, 2):
            assert (now.depths.m1, now.depths.m2) == pytest.approx((m1, m2), abs=0.35)
        light.turned = {"m1": 7.87}
        *_, last = islice(results, 2)
    assert (last.depths.m1, last.depths.m2) == pytest.approx((7.87, m2), rel=0.05)


def test_what_cannot_be_measured_is_unknown_until_it_can():
    with aligning({"twin.m2": 0}) as (results, light, _):
        light.laser_on = False
        assert next(results).depths is None
        light.laser_on = True
        depths = next(results).depths
        assert (depths.m2 < 0.2, depths.theta_rad) == (True, None)
        light.laser_on = False
        assert next(results).depths is None


@pytest.mark.parametrize(
    ("held", "turned", "expected"),
    [
        (Number.M1, {"weak_axis": 0.3}, 7.87 * (0.7 + 0.3 / 9) ** 0.5),
        (Number.M2, {"m2": 0.7}, 0.7),
        (Number.THETA, {"theta_rad": 0.25}, 0.25),
    ],
)
def test_a_held_number_follows_its_knob_with_no_settle(held, turned, expected):
    with aligning(held=held) as (results, light, log):
        list(islice(results, 2))
        start_s = log.time_s
        light.turned = turned
        depths = next(results).depths
        assert log.time_s - start_s < 0.1
    assert abs(getattr(depths, "theta_rad" if held is Number.THETA else held)) == pytest.approx(
        expected, rel=0.06
    )


def test_a_held_theta_is_followed_through_half_a_turn_and_after_a_jump():
    with aligning(held=Number.THETA) as (results, light, _):
        next(results)
        for theta_rad in [*np.arange(0, 3.2, 0.25), 0.8, 3.0]:
            light.turned = {"theta_rad": theta_rad}
            *_, last = islice(results, 3)
            assert abs(last.depths.theta_rad) == pytest.approx(theta_rad, abs=0.15)


def test_the_best_so_far_is_kept_and_no_spike_sets_it(cli, tmp_path, monkeypatch):
    values = [6] * 5 + [7] * 5 + [30] + [5] * 5
    monkeypatch.setattr(Aligner, "follow", lambda *_: (Alignment(1.0, Depths(m1, 2, 0)) for m1 in values))
    bench = write_config(tmp_path / "b.yaml", {"model": {}})
    last = cli("monitor", bench, "--hold", "m1", "--json", "--count", len(values)).json[-1]
    assert (last["m1"], last["best"]) == (5, 7)


def test_the_polarisation_is_named_even_if_m1_is_near_the_models(cli, tmp_path):
    bench = write_config(tmp_path / "b.yaml", {"twin": {"weak_axis": 0.15}})
    assert "polarisation" in cli("monitor", bench, "--align", "--count", 1).out


def test_large_figures_are_plain_ascii_on_an_old_windows_console(monkeypatch):
    monkeypatch.setattr(monitor_view.stdout, "legacy_windows", True)
    drawn = monitor_view._large("1.23e-04", "?").plain
    assert drawn.isascii() and max(map(len, drawn.splitlines())) < 80


def test_align_follows_the_emulators_knobs_through_an_overrange_and_leaves_the_bench_safe(cli, tmp_path):
    with emulator() as bench:
        bench.cause("overrange", "theta_rad=1.5", "m2=0.7")
        path = write_config(tmp_path / "b.yaml", bench.bench)
        over, seen = cli("monitor", path, "--align", "--json", "--count", 2).json
        assert is_safe(bench)
    assert (over["overrange"], over["m1"], seen["simulated"]) == (True, None, True)
    assert (seen["m1"], seen["m2"], seen["theta_rad"]) == pytest.approx((7.87, 0.7, 1.5), rel=0.05)
    assert [mend["knob"] for mend in seen["mend"]] == ["RF of the second modulator", "phase shifter"]


def test_monitor_shows_a_line_and_its_headroom(cli, tmp_path):
    bench = write_config(tmp_path / "b.yaml", {"model": {"m1": 0, "m2": 0, "laser_drift": 0}})
    (held,) = cli("monitor", bench, "--json", "--count", 1, "--line", 0, "--port", 2).json
    assert held["reading"] == pytest.approx([0.004, 1.7], rel=0.08, abs=1e-3)
    assert held["headroom_db"][1] == pytest.approx(4.7, abs=0.4)
    assert cli("monitor", bench, "--align", "--sweep").status == 2


def test_a_sweep_does_not_depend_on_the_weaker_photodiodes_gain():
    spectra = []
    for gains in ([20, 20], [20, 2]):
        with inspecting(load_bench(None, {"twin.gains": gains}), Observer(), dry_run=True) as inspection:
            *_, last = islice(inspection.sweep(), 16)
        spectra.append(last.spectrum)
    assert spectra[1] == pytest.approx(spectra[0], rel=0.01, abs=1e-4)
    assert spectra[0].sum() == pytest.approx(1.95, rel=0.06)


def test_the_held_light_follows_the_laser_and_uploads_nothing():
    with aligning(held=Number.LIGHT) as (results, light, _):
        before = next(results).light
        profile = light.readout_filter.profile
        light.room.brightness = 0.5
        assert next(results).light == pytest.approx(before / 2, rel=0.02)
        assert light.readout_filter.profile is profile


def test_slots_whose_borders_do_not_show_leave_the_filters_where_they_are():
    assert offset_from_the_slots(lambda first, second: 1 + 1e-3 * first.shift_ghz, 17.0) == 0
