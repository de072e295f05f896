"""Several files on one page. test_panels.py tests what goes on which curve."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np

import labelm
from labelm.catalog import Index
from labelm.config import override, to_yaml
from labelm.serve import jobs
from labelm.session import Session
from labelm.studies.scan_file import Scan, write_scan

REAL = {"@simulated": False, "@on_twins": False}


def edited(sessions, name, old, new):
    config = Session.read(sessions[name]).contents["config"]
    assert old in config
    return {"config": config.replace(old, new)}


def test_sessions_are_compared_with_an_axis_for_each_metric(report, copy_of):
    page = report(copy_of("iris", {"@simulated": False}), copy_of("nlc"), copy_of("calibration"))
    assert list(page.charts) == ["scores-accuracy", "scores-symbol_error_rate"]
    assert "2. nlc (SIMULATED), digital" in " ".join(page.figure("scores-symbol_error_rate"))
    datasets = {name: row["task.dataset"] for name, row in page.table("Settings that differ").items()}
    assert datasets == {"1. iris": "iris", "2. nlc (SIMULATED)": "nlc"}
    assert "m₁ (rad) 7.8" in page.text
    assert Path("iris-and-2-more.html").exists()


def test_measured_and_simulated_sessions_are_told_apart_wherever_they_are_compared(report, copy_of, sessions):
    unused = edited(sessions, "iris", "snr_db: 24.0", "snr_db: 12.0")
    page = report(copy_of("iris", REAL, to="measured"), copy_of("iris", unused), copy_of("partial"))
    assert "Some of these sessions are SIMULATED" in page.opening
    assert "no real light" not in page.text
    names = ["1. iris", "2. iris (SIMULATED)", "3. partial (SIMULATED, PARTIAL)"]
    assert {row.td.text for row in page.soup.select("tr:has(td)")} == set(names)
    drawn = " ".join(page.figure("scores-accuracy"))
    assert all(f"{name}, digital" in drawn for name in names)
    assert "snr_db" not in page.text


def test_a_measured_sweep_gets_its_twins_curve_beside_a_simulated_sweep(report, copy_of, sessions):
    other_ridge = "ridge: auto", "ridge: 0.001"
    page = report(
        copy_of("regression", REAL),
        copy_of("regression", REAL | edited(sessions, "regression", *other_ridge), to="fixed"),
        copy_of("nlc"),
        copy_of("nlc", edited(sessions, "nlc", "snr_db: 24.0", "snr_db: null"), to="clean"),
    )
    assert list(page.charts) == ["panels"]
    figure = page.charts["panels"].draw()
    measured, simulated = figure.axes
    assert "SIMULATED" not in figure.get_suptitle() + measured.get_title()
    assert "NLC (SIMULATED)" in simulated.get_title()
    assert simulated.get_xlabel() == "signal-to-noise ratio (dB)"
    key = [text.get_text() for text in figure.legends[0].get_texts()]
    assert key[:2] == ["bench", "uncalibrated twin, simulated"] and "baseline: SVM" in key
    bench, twin = ([*line.get_ydata()] for line in measured.lines if line.get_marker() == "s")
    stored = Session.read(sessions["regression"]).summary.results["optical"].mean
    assert bench == [stored, stored]
    assert twin[0] != twin[1] == stored  # the twin has really trained with each λ


def test_a_refused_calibration_is_not_called_complete_and_shows_no_model(report, copy_of, sessions):
    summary = json.loads(Session.read(sessions["calibration"]).contents["results/summary"])
    refused = {"results/summary": json.dumps(summary | {"refusal": "No comb.", "notes": ["No comb."]})}
    page = report(copy_of("calibration", refused), copy_of("empty"))
    name, row = next(iter(page.table("Sessions").items()))
    assert name.endswith("(REFUSED)") and row["State"] == "refused"
    assert "No comb." in page.text and "m₁" not in page.text


def test_a_scan_is_never_dropped_from_a_comparison(report, copy_of, tmp_path):
    mean = np.array([0.7, 0.8])
    scan = Scan("grid", "task: {dataset: wine}", "accuracy", {"model.m2": [1, 2]}, mean, 0 * mean, {})
    for other in (copy_of("empty"), write_scan(scan, tmp_path)):
        page = report(other, write_scan(scan, tmp_path))
        assert page.table("Sessions")["2. grid"]["Kind"] == "scan"
        assert "2. grid best accuracy 80.0 % (picked by its test score" in page.text
        assert "scan-2" in page.charts


def test_a_sweep_of_capacity_runs_has_a_curve_in_its_figures_zip(copy_of, sessions, tmp_path, undrawn):
    copy_of("capacity")
    copy_of("capacity", edited(sessions, "capacity", "repeat: 2", "repeat: 1"), to="other")
    with zipfile.ZipFile(io.BytesIO(jobs.figures(Index(tmp_path).entries(), "svg"))) as packed:
        (name,) = (name for name in packed.namelist() if name.endswith("panels.svg"))
        assert b"lines per feature" in packed.read(name)
    total = Session.read(sessions["capacity"]).summary.capacity.total
    assert undrawn[0].draw().axes[0].lines[0].get_ydata().tolist() == [total, total]


def test_settings_that_differ_only_in_their_beginning_are_shown_whole(report, copy_of, sessions):
    rules = [f"{age}_estimators_of_our_lab.py:make_rule" for age in ("old", "new")]
    config = Session.read(sessions["empty"]).config
    configs = [to_yaml(override(config, {"training.rule": rule}).model_dump(mode="json")) for rule in rules]
    page = report(*(copy_of("empty", {"config": text}, to=str(n)) for n, text in enumerate(configs)))
    assert [row["training.rule"] for row in page.table("Settings that differ").values()] == rules


def test_a_scan_with_no_score_is_listed_and_scores_that_are_not_drawn_are_owned_up_to(
    report, copy_of, tmp_path, monkeypatch
):
    monkeypatch.setattr("labelm.reports.comparison_page._MOST_DRAWN", 1)
    mean = np.full(2, np.nan)
    scan = Scan("grid", "task: {dataset: wine}", "accuracy", {"model.m2": [1, 2]}, mean, mean, {})
    page = report(copy_of("iris"), write_scan(scan, tmp_path))
    assert page.table("Sessions")["2. grid (PARTIAL)"]["State"] == "partial"
    assert "Only the first 1 scores" in page.text
    assert "grid (PARTIAL) best" not in page.text


def test_layers_that_were_recorded_elsewhere_are_not_drawn_as_the_benchs_and_get_no_twin(report):
    nodes = np.random.default_rng(0).random((20, 3))
    paths = [
        labelm.analyse(
            {"training": {"ridge": ridge, "repartitions": 1}}, data=(None, nodes.sum(axis=1)), hidden=nodes
        ).path
        for ridge in (0.1, 1.0)
    ]
    (legend,) = report(*paths).charts["panels"].draw().legends
    assert [text.get_text() for text in legend.get_texts()] == ["recorded elsewhere"]
