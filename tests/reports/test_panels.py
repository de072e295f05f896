"""Scores against settings: what goes on which curve, and how it is labelled."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import LogNorm

import lab
from labelm.code_version import code_version
from labelm.config import Config, override, to_yaml
from labelm.config.public import all_settings
from labelm.errors import LabelmError
from labelm.reports.curve_sections import curve_blocks
from labelm.reports.line_figures import measured_and_modelled
from labelm.reports.panel_figures import BOUND_MARKER, Source, panels_figure
from labelm.reports.panels import Point, Scanned, arrange, panels_of
from labelm.reports.scan_figures import scan_figure
from labelm.reports.style import MODE_COLOURS, house_style
from labelm.results import Result
from labelm.session import Session
from labelm.studies.scan_file import Scan
from labelm.studies.twin_scores import twin_scores

REAL = {"@simulated": False, "@on_twins": False}


def config(dataset="iris", **settings):
    keys = {"d": "encoding.repeat", "snr": "task.snr_db", "rows": "task.rows", "m1": "model.m1"}
    base = Config.model_validate({"task": {"dataset": dataset}})
    return override(base, {keys.get(key, key): value for key, value in settings.items()})


def point(source=Source.BENCH, dataset="iris", mean=0.9, high=0.95, **settings):
    metric = "symbol_error_rate" if dataset == "nlc" else "accuracy"
    result = Result(metric=metric, mean=mean, interval=(mean / 2, high), test_rows=100)
    return Point(source, all_settings(config(dataset, **settings)), {"digital": result})


def scan(axes, mean, dataset="iris", **settings):
    text, mean = to_yaml(config(dataset, **settings).model_dump(mode="json")), np.array(mean, float)
    return Scan("s", text, "symbol_error_rate" if dataset == "nlc" else "accuracy", axes, mean, 0 * mean, {})


def figure_of(points):
    (chart,), _ = curve_blocks(points, [])
    return chart.draw()


def test_a_campaign_has_a_panel_for_each_task_and_sweep():
    points = [point(dataset=task, d=d) for task in ("iris", "nlc") for d in (1, 2, 3)]
    points += [point(dataset="nlc", d=2, snr=snr) for snr in (8, 16, 32)] + [point(dataset="wine")]
    assert [(panel.title, panel.key, len(panel.points)) for panel in arrange(points)] == [
        ("Iris", "encoding.repeat", 3),
        ("NLC, SNR = 24 dB", "encoding.repeat", 3),
        ("NLC, d = 2", "task.snr_db", 4),
    ]


def test_a_grid_over_two_keys_is_a_family_of_curves():
    (panel,) = arrange([point(d=d, m1=m1, source=Source.TWIN) for d in (2, 1) for m1 in (4, 6, 8)])
    assert (panel.key, list(panel.series)) == ("bench.model.m1", ["d = 1", "d = 2"])


def test_bench_and_twin_are_separate_curves_even_across_a_new_calibration():
    bench = [point(d=d, m1=7 + d / 10, **{"input_filter.offset_ghz": d}) for d in (1, 2)]
    (panel,) = arrange([*bench, *(point(Source.TWIN, d=d) for d in (1, 2, 3))])
    curves = panels_of(panel)[0].curves
    assert [(curve.source, len(curve.values)) for curve in curves] == [(Source.TWIN, 3), (Source.BENCH, 2)]


def test_a_scan_is_drawn_only_where_it_passes_through_the_sessions_settings():
    grid = Scanned(scan({"model.m1": [7, 7.87], "encoding.repeat": [1, 2]}, [[0.1, 0.2], [0.3, 0.4]]))
    other_rows, other_task, usual = (
        Scanned(scan({"encoding.repeat": [1, 2]}, [0.5, 0.6], **its))
        for its in ({"rows": 50}, {"dataset": "wine"}, {})
    )
    (panel,) = arrange([point(d=1), point(d=2)], [grid, other_rows, other_task])
    curves = [curve.mean.tolist() for curve in panels_of(panel)[0].curves if curve.source is Source.IDEAL]
    assert (panel.key, curves) == ("encoding.repeat", [[0.3, 0.4]])
    (panel,) = arrange([point(Source.TWIN, d=d, m1=m1) for d in (1, 2, 3) for m1 in (6, 7.87)], [usual])
    assert {label: len(its.scanned) for label, its in panel.series.items()} == {"m₁ = 6": 0, "m₁ = 7.87": 1}


def test_baselines_that_tie_stand_apart_each_with_its_interval():
    points = [point(source, d=d) for source in (Source.BENCH, Source.TWIN) for d in (1, 2)]
    ties = {"same_rows": {"linear": 0.9, "svm": 0.9}}
    ties["same_rows_intervals"] = {"linear": (0.8, 0.94), "svm": (0.7, 0.96)}
    for each in points:
        each.results["digital"] = each.results["digital"].changed(**ties)
    (plot,) = figure_of(points).axes
    bars = {tuple(bar.get_segments()[0][:, 1]): bar.get_segments()[0][0, 0] for bar in plot.collections}
    assert list(bars) == [(45, 95), (80, 94), (70, 96)]
    assert np.diff(list(bars.values())).min() > 0.04
    assert [line.get_xdata()[0] for line in plot.lines[1:]] == list(bars.values())


def test_each_readout_is_drawn_against_the_baselines_of_its_own_rows():
    points = [point(Source.BENCH, d=d) for d in (1, 2)]
    for each in points:
        each.results["optical"] = each.results["digital"].changed(same_rows={"linear": 1.0})
        each.results["digital"] = each.results["digital"].changed(same_rows={"linear": 0.9})
    (plot,) = figure_of(points).axes
    heights = {line.get_color(): line.get_ydata()[0] for line in plot.lines if line.get_linestyle() == "--"}
    assert heights == {MODE_COLOURS["digital"]: 90, MODE_COLOURS["optical"]: 100}


@pytest.mark.parametrize("numbers", [[8, 16, 32], [8], [1, 2, 30], [0.1, 1, 10, 100]])
def test_no_noise_is_the_end_of_the_curve_against_the_snr(numbers):
    (plot,) = figure_of([point(Source.TWIN, "nlc", snr=snr) for snr in (None, *numbers)]).axes
    (line,) = plot.lines
    *finite, beyond = line.get_xdata()
    assert line.get_linestyle() == "-" and finite == pytest.approx(numbers) and beyond > max(numbers)
    assert (plot.get_xticks()[-1], plot.get_xticklabels()[-1].get_text()) == (pytest.approx(beyond), "∞")


@pytest.mark.parametrize("width_inches", [7.0, 8.6])
def test_three_panels_with_long_names_do_not_print_over_each_other(width_inches):
    long = {"training.train_fraction": 0.6125, "encoding.placement": "strongest", "seed": 123456}
    points = [
        point(Source.TWIN, task, **{"model.theta_rad": theta}, **more)
        for task in ("iris", "wine", "banknote")
        for theta in (0, 1, 2)
        for more in ({}, long)
    ]
    (chart,), _ = curve_blocks(points, [])
    (panels,) = chart.draw.args
    named = [replace(each, title=f"WAVEFORMS_OF_MAY_2026, {each.title}, d = 2, λ = 0.001") for each in panels]
    with house_style(width_inches):
        figure = panels_figure("Scores", " (SIMULATED)", named)
        figure.draw_without_rendering()
        boxes = [plot.get_tightbbox() for plot in figure.axes]
        boxes += [each.get_window_extent() for each in (*figure.texts, *figure.legends)]
    assert len(boxes) == 5
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)


def test_points_that_are_moved_apart_at_a_lone_value_have_only_its_tick():
    points = [point(d=d) for d in (1, 2)]
    for each in points:
        each.results["optical"] = each.results["digital"]
    grid = scan({"model.m1": [6, 7, 7.87], "encoding.repeat": [1, 2]}, np.full((3, 2), 0.9))
    with house_style():
        _, optical = curve_blocks(points, [grid])[0][0].draw().axes
    assert optical.get_xticks().tolist() == [7.87]


def bounds_and_values(figure):
    (plot,) = figure.axes
    assert plot.get_yscale() == "log"
    lines = {True: [], False: []}
    for line in plot.lines:
        lines[line.get_marker() is BOUND_MARKER] += [y for y in line.get_ydata() if np.isfinite(y)]
    assert plot.get_ylim()[0] < min(lines[True])
    return lines[True], [y for y in lines[False] if y not in lines[True]]


def test_no_errors_is_an_upper_bound_and_no_line_to_zero():
    points = [point(dataset="nlc", snr=8, mean=0.1, high=0.2), point(dataset="nlc", mean=0, high=0.036)]
    scanned = scan({"task.snr_db": [8, 24]}, [0.1, 0], "nlc", rows=100)
    with house_style():
        assert bounds_and_values(figure_of(points)) == ([0.036], [0.1])
        bounds, values = bounds_and_values(scan_figure(scanned))
    assert values == [0.1]
    assert 1 - 0.025 ** (1 / 100) - 1e-9 <= bounds[0] < 0.2  # no tighter than 100 symbols can prove


def test_the_twin_is_a_dry_run_that_is_kept_until_labelms_code_is_edited(
    sessions, copy_of, tmp_path, monkeypatch, request
):
    measured = Session.read(copy_of("capacity", REAL | {"results/summary": "{}"}))
    started = []
    monkeypatch.setattr("labelm.code_version._PACKAGES", [tmp_path])
    request.addfinalizer(code_version.cache_clear)
    for source in ("m1 = 7", "m1 = 8", "m1 = 8"):
        (tmp_path / "model.py").write_text(source)
        code_version.cache_clear()
        assert twin_scores(measured, started.append) == Session.read(sessions["capacity"]).summary.scores
    assert started == ["capacity", "capacity"]


def test_a_width_that_is_none_is_refused(cli, copy_of):
    assert "Give single, double" in cli("report", copy_of("iris"), "--width", "85").err


@pytest.mark.parametrize(("settings", "least", "most"), [({}, 0, 1e-6), ({"model.m1": 7.5}, 0.1, 1)])
def test_the_model_figure_shows_how_far_the_model_is_from_the_readings(tmp_path, settings, least, most):
    few = lab.DIGITAL | {"task.rows": 12, "training.repartitions": 1, "readout.nodes": 6, "model.ideal": True}
    session = lab.opened(lab.run(lab.plan("iris", few), tmp_path))
    session.reconfigure(override(session.config, settings))
    measured, modelled = measured_and_modelled(session)
    assert least <= np.linalg.norm(measured - modelled) / np.linalg.norm(measured) < most


GRID = {"model.m1": [1, 2, 3, 4, 5, 6, 7], "model.m2": [1, 2, 3, 4, 5, 6, 7]}


def mesh_of(scanned):
    with house_style():
        (mesh,) = scan_figure(scanned).axes[0].collections
    return mesh


def test_on_a_map_of_error_rates_no_errors_is_the_best_colour_and_only_what_was_not_scored_is_grey():
    rates = np.full((7, 7), 0.2)
    rates[1, 0] = 0
    rates[2, 0] = np.nan
    mesh = mesh_of(scan(GRID, rates, "nlc", rows=100))
    assert isinstance(mesh.norm, LogNorm)
    assert (mesh.norm.vmin, mesh.norm.vmax) == (0.01, 0.2)  # 100 symbols prove no lower decade
    shades = mesh.norm(mesh.get_array().ravel())
    assert shades[:3].tolist() == [1, 0, None]


@pytest.mark.parametrize("dataset", ["iris", "nlc"])
def test_a_scan_that_was_stopped_before_its_first_point_has_a_grey_map(dataset):
    assert mesh_of(scan(GRID, np.full((7, 7), np.nan), dataset)).get_array().mask.all()


def test_a_scan_counts_the_panels_that_it_leaves_out(monkeypatch):
    monkeypatch.setattr("labelm.reports.scan_figures._MOST_PANELS", 1)
    axes = {"model.m1": [1, 2, 3], "model.m2": [1, 2, 3], "seed": [1, 2]}
    with house_style():
        assert "1 more panel not shown" in scan_figure(scan(axes, np.full((3, 3, 2), 0.9))).get_suptitle()


def test_series_whose_labels_would_be_alike_are_both_drawn():
    (sweep,) = arrange([point(Source.TWIN, d=d, m1=m1) for d in (1, 2, 3) for m1 in (7.00001, 7.00002)])
    assert list(sweep.series) == ["1: m₁ = 7", "2: m₁ = 7"]


def test_measured_points_are_drawn_even_without_their_twins_and_the_page_says_why(monkeypatch):
    def fail(point):
        raise LabelmError("no light")

    points = [point(d=d) for d in (1, 2)]
    (_, remark), drawn = curve_blocks(points, [], fail)
    assert ("no light" in remark, drawn) == (True, set(points))
    monkeypatch.setattr("labelm.reports.curve_sections._MOST_TWINS", 1)
    (_, remark), drawn = curve_blocks(points, [], fail)
    assert ("Add their dry runs" in remark, drawn) == (True, set(points))


def test_a_count_has_whole_ticks_and_long_names_are_slanted():
    (plot,) = figure_of([point(seed=seed) for seed in range(10)]).axes
    assert not (plot.get_xticks() % 1).any()
    names = scan({"encoding.method": ["mine.py:first_encoder", "mine.py:second_encoder"]}, [0.8, 0.9])
    assert scan_figure(names).axes[0].get_xticklabels()[0].get_rotation() > 0
