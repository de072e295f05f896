import errno
import re
from base64 import b64decode
from dataclasses import replace
from pathlib import Path

import h5py
import matplotlib
import numpy as np
import pytest

import lab
from labelm.reports import save_calibration_figure, save_overview_figure
from labelm.reports.bench_sections import bench_sections, time_by_phase
from labelm.reports.line_figures import hidden_figure, weights_figure
from labelm.reports.opening import summarise
from labelm.reports.output_figures import confusion
from labelm.reports.readings import readout_weights
from labelm.reports.session_page import session_page
from labelm.safety.locks import session_lock
from labelm.session import Session
from labelm.studies.scan_file import Scan, write_scan

IRIS = lab.ROOT / "configs" / "iris.yaml"
TINY = ("--set", "task.rows=12", "--set", "training.repartitions=1", "--set", "readout.nodes=2")


def test_a_page_stands_alone_and_opens_with_the_result(report, copy_of):
    path = copy_of("iris")
    before, summary = path.read_bytes(), Session.read(path).summary.as_json()
    page = report(path)
    assert "SIMULATED" in page.opening
    for mode, result in summary["results"].items():
        assert f"{mode.capitalize()} accuracy {100 * result['mean']:.1f} %" in page.opening
        assert f"best linear rule {100 * result['same_rows']['linear']:.1f} %" in page.opening
    assert " ".join(page.figures) == "scores errors outputs comb hidden model weights"
    assert result["versus_linear"]["verdict"] in page.opening
    assert all(any("SIMULATED" in text for text in texts) for texts in page.figures.values())
    folded = [figure["id"] for figure in page.soup.select("details:not([open]) figure")]
    assert folded == ["comb", "hidden", "model", "weights"]
    used = page.soup.find("summary", string="Settings that this session used").find_next("pre").text
    assert "encoding.repeat: 2" in used
    assert "snr_db" not in used
    assert not page.soup.select("script, link, [href], [src]:not([src^='data:'])")
    assert path.with_suffix(".html").exists()
    assert path.read_bytes() == before


def test_a_real_benchs_page_is_not_called_simulated(report, copy_of):
    page = report(copy_of("empty", {"@simulated": False}))
    assert "real bench" in page.opening
    assert "SIMULATED" not in page.text + str(page.figures)


def test_names_and_labels_stay_text_whatever_the_users_matplotlibrc(report, copy_of, sessions, caplog):
    with matplotlib.rc_context({"text.usetex": True}):
        page = report(copy_of("odd"))
    assert page.soup.h1.text == "<b>$odd_$"
    assert not page.soup.select("script, i, h1 b")
    assert all(name in page.text for name in sessions.names)
    assert {"$\\bad{$", "_类"} <= set(page.figures["errors"]) & set(page.figures["hidden"])
    assert not caplog.records


def test_a_pdf_is_saved_quietly_even_if_no_font_has_a_letter(report, copy_of, caplog):
    report(
        copy_of("empty", {"data/feature_names": ("温度", "ᚠ", "a\x1b", "$")}),
        "--out",
        "to",
        "--figures",
        "pdf",
    )
    assert Path("to/empty-figures/comb.pdf").read_bytes().startswith(b"%PDF")
    assert not caplog.records


def test_computed_rows_are_not_shown_as_measured(report, copy_of):
    # Two features need 2 × 6 + 10 probes, of 42 training rows; the 18 test rows are all measured.
    page = report(copy_of("probe"), "--figures", "svg")
    assert "Measured for 40 of 60 rows, on 16 nodes with 4 photodiodes" in page.text
    assert "20 training rows were computed" in page.text
    assert "port 4" in Path("probe-figures/drift.svg").read_text("utf-8")
    assert {"hi", "lo"} <= set(page.figures["decisions"])


def test_the_hidden_layers_map_leaves_unread_lines_blank(sessions):
    session = Session.read(sessions["iris"])
    image = hidden_figure(session).axes[1].images[0].get_array()
    first = session.contents["hidden/power"][np.argmin(session.contents["data/class_index"])]
    assert np.flatnonzero(~image.mask[0]).tolist() == (session.contents["hidden/line"] + 15).tolist()
    assert image[0].compressed() == pytest.approx(np.maximum(10 * np.log10(np.abs(first)), -40))


def test_a_filter_is_drawn_with_the_signs_of_its_weights(sessions):
    session = Session.read(sessions["regression"])
    heights = np.array(weights_figure(session).axes[-1].collections[0].get_segments())[:, 1, 1]
    weights = session.contents["decisions/optical_weights/weights"][0, :, 0]
    assert (heights * weights >= 0).all()
    assert heights.max() == pytest.approx(100, abs=1)


def test_an_optical_only_regression_has_no_digital_result(report, copy_of):
    page = report(copy_of("regression"))
    assert "Optical NRMSE" in page.opening
    assert "digital" not in (page.opening.lower() + str(page.figures)).replace("digital network", "")
    assert "true y" in page.figures["errors"]


def test_symbol_errors_add_up_to_the_score(report, copy_of):
    session = Session.read(path := copy_of("nlc"))
    counts, result = (
        confusion(session.task, session.contents["results/digital/predicted"]),
        session.summary.as_json(),
    )
    assert counts.sum() == 3 * 18
    assert counts.sum() - np.trace(counts) == result["results"]["digital"]["errors"] > 0
    assert {"-3", "-1", "+1", "+3"} <= set(report(path).figures["errors"])


def test_a_confusion_matrix_has_the_truth_down_its_side(sessions):
    task = replace(Session.read(sessions["iris"]).task, target=np.array([0.0, 0, 2]))
    assert confusion(task, np.array([[1, 1, np.nan], [0, np.nan, 2]])).tolist() == [
        [1, 2, 0],
        [0, 0, 0],
        [0, 0, 1],
    ]


def test_the_phases_account_for_all_the_time(sessions):
    session = Session.read(sessions["iris"])
    phases = time_by_phase(session)
    assert (phases.steps["hidden"], phases.wait_s["hidden"]) == pytest.approx((30 * 4, 30 * 4 * 0.5))
    assert (phases.wait_s + phases.other_s).sum() == pytest.approx(session.log.time_s)


def test_a_partial_session_is_scored_on_its_rows_so_far(report, copy_of):
    before = (path := copy_of("partial")).read_bytes()
    page = report(path, "--figures", "svg")
    saved = [file.read_text("utf-8") for file in Path("partial-figures").iterdir()]
    assert len(saved) > 3
    assert all("PARTIAL)" in drawing for drawing in saved)
    assert "PARTIAL: this session stopped early (interrupted), with 110 of" in page.opening
    assert "Digital accuracy" in page.opening
    assert "Optical accuracy" not in page.opening
    assert "Logged events: stop (1)" in page.text
    assert path.read_bytes() == before


def test_a_finished_session_that_is_damaged_did_not_stop_early(report, copy_of):
    path = copy_of("regression")
    with h5py.File(path, "r+") as file:
        file["hidden/power"][0, 0] = 5
    page = report(path)
    assert "DAMAGED: a part of this session's file" in page.opening
    assert "stopped early" not in page.text
    assert "PARTIAL" not in page.text
    assert all("DAMAGED)" in " ".join(texts) for texts in page.figures.values())


@pytest.mark.parametrize(("factor", "text"), [(1, "the same weights"), (1.1, "its own weights")])
def test_the_readouts_are_said_to_have_their_own_weights_only_if_they_do(sessions, factor, text):
    session = Session.read(sessions["iris"])
    digital = readout_weights(session)["digital"][0]
    session.contents["decisions/optical_weights/weights"][0] = factor * digital[0]
    charts = {chart.name: chart for chart in session_page(session, summarise(session)).charts}
    assert text in charts["outputs"].caption


@pytest.mark.parametrize("db_per_hour", [0, 3])
def test_drift_is_on_the_page_only_if_it_stands_out_of_the_noise(tmp_path, db_per_hour):
    few = lab.DIGITAL | {"task.rows": 30, "training.repartitions": 1, "readout.nodes": 8}
    session = lab.opened(
        lab.run(lab.plan("iris", few | {"model.rf_drift_db_per_hour": db_per_hour}), tmp_path)
    )
    brief, folded = bench_sections(session)
    (chart,) = folded["Drift"]
    assert chart.is_on_the_page == bool(db_per_hour)
    assert ("No other drift" in brief["The bench"][0]) != bool(db_per_hour)
    assert chart.draw().axes[0].get_ylabel() == "change (%)"


def test_the_text_in_figures_is_10_px_high_on_a_phone(report, copy_of):
    shown_px = 390 - 2 * 12  # less the page's margins
    for image in report(copy_of("nlc")).soup.select("figure img"):
        drawing = b64decode(image["src"].partition(",")[2]).decode()
        width = float(re.search(r'viewBox="0 0 ([\d.]+)', drawing)[1])
        sizes = [float(size) for size in re.findall(r"font(?:-size)?: (?:\d+ )?([\d.]+)px", drawing)]
        assert min(sizes) * shown_px / width >= 10


def test_a_running_session_with_no_steps_has_a_page(report, copy_of):
    with session_lock(path := copy_of("empty")):
        page = report(path)
    assert "is still running, with 0 of" in page.opening
    assert list(page.figures) == ["comb"]


def test_a_prediction_without_a_target_lists_its_rows_and_no_score(report, copy_of):
    page = report(copy_of("prediction"))
    assert "setosa false" in page.text
    assert "accuracy" not in page.opening
    assert "errors" not in page.figures


def test_a_calibration_opens_with_its_fit(report, copy_of):
    session = Session.read(path := copy_of("calibration"))
    page = report(path)
    assert f"m₁ (rad) {session.summary.as_json()['model']['m1']:.4f}" in page.opening
    assert all(" ".join(finding.split()) in page.text for finding in session.summary.as_json()["findings"])
    assert list(page.figures) == ["fit", "settling"]
    assert "good enough for" in page.opening
    save_calibration_figure(session, picture := path.with_suffix(".png"))
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_overview_shows_both_scores(sessions, tmp_path):
    session = Session.read(sessions["iris"])
    save_overview_figure(session, tmp_path / "overview.svg")
    drawing = (tmp_path / "overview.svg").read_text(encoding="utf-8")
    assert all(
        f"{100 * result['mean']:.1f} %" in drawing for result in session.summary.as_json()["results"].values()
    )


def test_a_partial_scan_opens_with_its_best_point(report, tmp_path):
    mean = np.array([0.3, 0.1, np.nan])
    scan = Scan(
        "s",
        "task: {dataset: iris}",
        "nrmse",
        {"model.m2": [1, 2, 3]},
        mean,
        mean / 10,
        {"linear": mean + 0.5},
    )
    page = report(write_scan(scan, tmp_path))
    assert "2 of 3 points are scored. Best NRMSE 0.1 Picked by its test score" in page.opening
    assert "At model.m2=2" in page.opening
    assert [row.td.text for row in page.soup.select("tr:has(td)")] == ["2", "1"]


def test_sessions_are_compared_with_an_axis_for_each_metric(report, copy_of):
    page = report(copy_of("iris", {"@simulated": False}), copy_of("nlc"), copy_of("calibration"))
    assert list(page.figures) == ["scores-accuracy", "scores-symbol_error_rate"]
    assert "2. nlc (SIMULATED), digital" in " ".join(page.figures["scores-symbol_error_rate"])
    assert "SIMULATED" not in str(page.figures["scores-accuracy"])
    differing = page.soup.find("h2", string="Settings that differ").find_next("table")
    header, *rows = ([cell.text for cell in row.select("th, td")] for row in differing.select("tr"))
    datasets = {row[0]: row[header.index("task.dataset")] for row in rows}
    assert datasets == {"1. iris": "iris", "2. nlc (SIMULATED)": "nlc"}
    assert Path("iris-and-2-more.html").exists()


def test_measured_and_simulated_sessions_are_told_apart_wherever_they_are_compared(report, copy_of, sessions):
    real = {"@simulated": False, "@on_twins": False}
    config = Session.read(sessions["iris"]).contents["config"]
    unused = config.replace("snr_db: 24.0", "snr_db: 12.0")
    assert unused != config
    measured = copy_of("iris", real, to="measured")
    page = report(measured, copy_of("iris", {"config": unused}), copy_of("partial"), "--no-twin")
    assert "Some of these sessions are SIMULATED" in page.opening
    assert "no real light" not in page.text
    names = ["1. iris", "2. iris (SIMULATED)", "3. partial (SIMULATED, PARTIAL)"]
    assert {row.td.text for row in page.soup.select("tr:has(td)")} == set(names)
    drawn = " ".join(page.figures["scores-accuracy"])
    assert "Scores (some SIMULATED)" in drawn
    assert all(f"{name}, digital" in drawn for name in names)
    assert "snr_db" not in page.text


def test_sessions_that_differ_in_one_number_are_drawn_against_it(report, copy_of, sessions):
    noisier = Session.read(sessions["nlc"]).contents["config"].replace("snr_db: 24.0", "snr_db: 12.0")
    page = report(copy_of("nlc"), copy_of("nlc", {"config": noisier}, to="noisier"), "--figures", "svg")
    assert "SIMULATED" in Path("nlc-and-1-more-figures/panels.svg").read_text("utf-8")
    assert "signal-to-noise ratio (dB)" in page.figures["panels"]


def test_the_page_of_100000_rows_stays_small(report, copy_of, sessions):
    session, copies = Session.read(sessions["regression"]), 3334
    down = ("data/features", "data/target", "hidden/power", "results/optical/outputs")
    across = ("decisions/design/is_training", "results/optical/predicted")
    changes = {key: np.concatenate([session.contents[key]] * copies) for key in down}
    path = copy_of("regression", changes | {key: np.tile(session.contents[key], copies) for key in across})
    assert "100,020 rows" in report(path).opening
    assert path.with_suffix(".html").stat().st_size < 1_000_000


def test_an_old_report_is_replaced_but_no_other_page(cli, copy_of):
    path = copy_of("empty")
    assert [cli("report", path).status for _ in range(2)] == [0, 0]
    path.with_suffix(".html").write_text("my notes")
    assert "no report of labelm's" in cli("report", path).err
    assert path.with_suffix(".html").read_text() == "my notes"


@pytest.mark.parametrize("command", ["report", "export"])
@pytest.mark.parametrize(
    "damage",
    [{"hidden/power": np.zeros(3)}, {"results/summary": "[1"}, {"data/classes": 3}, {"data/features": None}],
    ids=lambda damage: next(iter(damage)),
)
def test_a_damaged_session_gives_a_message(cli, copy_of, command, damage):
    outcome = cli(command, copy_of("iris", damage))
    assert outcome.status == 2
    assert "iris.h5: damaged" in outcome.err


def test_a_driver_that_a_session_names_is_not_imported(report, cli, copy_of, sessions, tmp_path, monkeypatch):
    (tmp_path / "their_driver.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    config = (
        Session.read(sessions["partial"])
        .contents["config"]
        .replace("driver: simulated", "driver: their_driver:X")
    )
    path = copy_of("partial", {"config": config.replace("max_power_dbm: null", "max_power_dbm: 0")})
    assert "their_driver:X" in report(path).text
    assert cli("export", path, "--step", 1).status == 0
    assert cli("list", tmp_path, "--json").json[0]["state"] == "interrupted"


@pytest.mark.with_report
def test_an_interrupted_run_leaves_a_report_without_analysing(cli, report, monkeypatch):
    with lab.stepping(lab.Interrupter(40)):
        outcome = cli("run", IRIS, *TINY, "--json")
    assert outcome.status == 130
    assert "labelm report analyses what it has" in report.read(outcome.json[0]["report"]).opening


@pytest.mark.with_report
def test_a_full_disk_costs_a_run_only_its_report(cli, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    outcome = cli("run", IRIS, *TINY, "--set", "readout.modes=digital", "--json")
    assert (outcome.status, outcome.json[0]["report"]) == (0, None)
    assert "No report was written" in outcome.err
    assert [path.suffix for path in Path("runs").iterdir()] == [".h5"]
