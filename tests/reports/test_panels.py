"""Scores against settings: what goes on which curve, and how it is labelled."""

import re
from pathlib import Path

import numpy as np
import pytest

import lab
from labelm.code_version import code_version
from labelm.config import Config, override, to_yaml
from labelm.reports.curve_sections import curve_blocks
from labelm.reports.model_figures import measured_and_modelled
from labelm.reports.panel_figures import BOUND_MARKER, Source
from labelm.reports.panels import Point, Scanned, arrange, panels_of, settings_of
from labelm.reports.scan_figures import scan_figure
from labelm.reports.style import MODE_COLOURS, house_style, rendered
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
    return Point(source, settings_of(config(dataset, **settings)), {"digital": result})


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
    assert [(curve.source, len(curve.values)) for curve in curves] == [(Source.BENCH, 2), (Source.TWIN, 3)]


def test_a_scan_is_drawn_only_where_it_passes_through_the_sessions_settings():
    grid = Scanned(scan({"model.m1": [7, 7.87], "encoding.repeat": [1, 2]}, [[0.1, 0.2], [0.3, 0.4]]))
    other_rows, other_task = (
        Scanned(scan({"encoding.repeat": [1, 2]}, [0.5, 0.6], **its))
        for its in ({"rows": 50}, {"dataset": "wine"})
    )
    (panel,) = arrange([point(d=1), point(d=2)], [grid, other_rows, other_task])
    curves = [curve.mean.tolist() for curve in panels_of(panel)[0].curves if curve.source is Source.IDEAL]
    assert (panel.key, curves) == ("encoding.repeat", [[0.3, 0.4]])
    assert [each.is_drawn for each in (grid, other_rows, other_task)] == [True, False, False]


def test_a_baseline_that_ties_with_the_twin_is_not_hidden_under_its_line():
    points = [point(source, d=d) for source in (Source.BENCH, Source.TWIN) for d in (1, 2)]
    for each in points:
        each.results["digital"] = each.results["digital"].changed(same_rows={"linear": 0.9})
    with house_style():
        (plot,) = figure_of(points).axes
    drawn = [line for line in sorted(plot.lines, key=lambda line: line.zorder) if len(line.get_xdata()) == 2]
    twin, baseline, bench = (line.get_linestyle() for line in drawn)
    assert (twin, baseline, bench) == ("-", "--", "None")


def test_each_readout_is_drawn_against_the_baselines_of_its_own_rows():
    points = [point(Source.BENCH, d=d) for d in (1, 2)]
    for each in points:
        each.results["optical"] = each.results["digital"].changed(same_rows={"linear": 1.0})
        each.results["digital"] = each.results["digital"].changed(same_rows={"linear": 0.9})
    with house_style():
        (plot,) = figure_of(points).axes
    heights = {line.get_color(): line.get_ydata()[0] for line in plot.lines if line.get_linestyle() == "--"}
    assert heights == {MODE_COLOURS["digital"]: 90, MODE_COLOURS["optical"]: 100}


def test_points_that_are_moved_apart_at_a_lone_value_have_only_its_tick():
    points = [point(d=d) for d in (1, 2)]
    for each in points:
        each.results["optical"] = each.results["digital"]
    grid = scan({"model.m1": [6, 7, 7.87], "encoding.repeat": [1, 2]}, np.full((3, 2), 0.9))
    with house_style():
        _, optical = curve_blocks(points, [grid])[0][0].draw().axes
    assert optical.get_xticks().tolist() == [7.87]


def bounds_and_values(figure):
    rendered(figure, "svg")
    (plot,) = figure.axes
    assert plot.get_yscale() == "log"
    lines = {True: [], False: []}
    for line in plot.lines:
        lines[line.get_marker() is BOUND_MARKER] += [y for y in line.get_ydata() if np.isfinite(y)]
    assert plot.get_ylim()[0] < min(lines[True])
    return lines[True], lines[False]


def test_no_errors_is_an_upper_bound_and_no_line_to_zero():
    points = [point(dataset="nlc", snr=8, mean=0.1, high=0.2), point(dataset="nlc", mean=0, high=0.036)]
    scanned = scan({"task.snr_db": [8, 24]}, [0.1, 0], "nlc", rows=100)
    with house_style():
        assert bounds_and_values(figure_of(points)) == ([0.036], [0.1])
        bounds, values = bounds_and_values(scan_figure(scanned))
    assert values == [0.1]
    assert 1 - 0.025 ** (1 / 100) - 1e-9 <= bounds[0] < 0.2  # no tighter than 100 symbols can prove


def test_the_twin_is_the_dry_run_of_a_session_and_is_run_once(sessions, copy_of):
    measured, started = Session.read(copy_of("iris", REAL | {"results/summary": "{}"})), []
    for _ in range(2):
        assert twin_scores(measured, started.append) == Session.read(sessions["iris"]).summary.results
    assert started == ["iris"]


def test_the_twin_is_run_again_once_labelms_code_is_edited(sessions, copy_of, tmp_path, monkeypatch, request):
    measured = Session.read(copy_of("iris", REAL | {"results/summary": "{}"}))
    started = []
    monkeypatch.setattr("labelm.code_version._PACKAGES", [tmp_path])
    request.addfinalizer(code_version.cache_clear)
    for source in ("m1 = 7", "m1 = 8", "m1 = 8"):
        (tmp_path / "model.py").write_text(source)
        code_version.cache_clear()
        twin_scores(measured, started.append)
    assert started == ["iris", "iris"]


def test_measured_points_get_the_twins_curve_in_words_and_at_a_journals_width(report, copy_of, sessions):
    noisier = Session.read(sessions["nlc"]).contents["config"].replace("snr_db: 24.0", "snr_db: 12.0")
    files = copy_of("nlc", REAL), copy_of("nlc", REAL | {"config": noisier}, to="noisier")
    texts = report(*files, "--figures", "svg", "--width", "85mm").figures["panels"]
    wanted = {"digital", "optical", "bench", "uncalibrated twin, simulated", "signal-to-noise ratio (dB)"}
    assert wanted | {"baseline: SVM"} <= set(texts)
    points = re.search(r'width="([\d.]+)pt"', Path("nlc-and-1-more-figures/panels.svg").read_text("utf-8"))
    assert float(points[1]) * 25.4 / 72 == pytest.approx(85)


def test_a_width_that_is_none_is_refused(cli, copy_of):
    assert "Give single, double" in cli("report", copy_of("iris"), "--width", "85").err


@pytest.mark.parametrize(("settings", "least", "most"), [({}, 0, 1e-6), ({"model.m1": 7.5}, 0.1, 1)])
def test_the_model_figure_shows_how_far_the_model_is_from_the_readings(tmp_path, settings, least, most):
    few = lab.DIGITAL | {"task.rows": 12, "training.repartitions": 1, "readout.nodes": 6, "model.ideal": True}
    session = lab.opened(lab.run(lab.plan("iris", few), tmp_path))
    session.reconfigure(override(session.config, settings))
    measured, modelled = measured_and_modelled(session)
    assert least <= np.linalg.norm(measured - modelled) / np.linalg.norm(measured) < most
