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
from labelm.config import override
from labelm.errors import Stop
from labelm.experiment.design import stored_encoder
from labelm.reports import save_calibration_figure, save_overview_figure
from labelm.reports.bench_sections import bench_sections
from labelm.reports.experiment_sections import machine_sections, result_sections
from labelm.reports.line_figures import hidden_figure, weights_figure
from labelm.reports.opening import summarise
from labelm.reports.output_figures import confusion, confusion_figure
from labelm.reports.own_sections import source_blocks
from labelm.reports.page import _image as page_image
from labelm.reports.readings import read_drift, readout_weights
from labelm.reports.score_figures import summary_figure
from labelm.safety.locks import session_lock
from labelm.session import Session, layout
from labelm.session.used_settings import used_settings
from labelm.studies.scan_file import Scan, write_scan
from labelm.wording import BASELINE_NAMES, stop_text

IRIS = lab.ROOT / "configs" / "iris.yaml"
TINY = ("--set", "task.rows=12", "--set", "training.repartitions=1", "--set", "readout.nodes=2")


def test_a_page_stands_alone_opens_with_the_result_and_can_be_read_on_a_phone(cli, shown, copy_of):
    path = copy_of("iris")
    before, summary = path.read_bytes(), Session.read(path).summary.as_json()
    assert cli("report", path).status == 0
    page = shown(path.with_suffix(".html"))
    assert "SIMULATED" in page.opening
    for mode, result in summary["results"].items():
        assert f"{mode} accuracy {100 * result['mean']:.1f} %" in page.opening
        assert f"best linear rule {100 * result['same_rows']['linear']:.1f} %" in page.opening
    assert result["versus_linear"]["verdict"] in page.opening
    images = {figure["id"]: figure.img["src"] for figure in page.soup.select("figure")}
    assert " ".join(images) == "scores errors outputs comb hidden model weights"
    for address in images.values():
        assert "SIMULATED" in str(shown.texts(address))
        drawing = b64decode(address.partition(",")[2]).decode()
        width = float(re.search(r'viewBox="0 0 ([\d.]+)', drawing)[1])
        sizes = [float(size) for size in re.findall(r"font(?:-size)?: (?:\d+ )?([\d.]+)px", drawing)]
        assert min(sizes) * (390 - 2 * 12) / width >= 10  # px, on a phone less the page's margins
    folded = [figure["id"] for figure in page.soup.select("details:not([open]) figure")]
    assert folded == ["comb", "hidden", "model", "weights"]
    used = page.listing("Settings that this session used")
    assert "encoding.repeat: 2" in used
    assert "snr_db" not in str(used)
    assert not page.soup.select("script, link, [href], [src]:not([src^='data:'])")
    assert path.read_bytes() == before


def test_the_settings_that_were_used_are_not_those_that_were_asked_for(report, copy_of):
    session = Session.read(path := copy_of("series"))
    assert session.config.training.repartitions == 100
    assert "training.repartitions: 1" in report(path).listing("Settings that this session used")
    assert "bench.model.noise_relative" in used_settings(session)
    session.reconfigure(override(session.config, {"model.ideal": True}))
    assert "bench.model.noise_relative" not in used_settings(session)


def test_each_baseline_has_a_line_of_its_own_with_its_interval(sessions):
    summary = Session.read(sessions["series"]).summary
    result = summary.results["digital"]
    (plot,) = summary_figure(summary).axes
    labels = {label.get_text(): label.get_position()[1] for label in plot.get_yticklabels()}
    assert np.diff(list(labels.values())).min() >= 1
    for name in ("linear", "svm", "last_value"):
        (line,) = (line for line in plot.lines if line.get_ydata()[0] == labels[BASELINE_NAMES[name]])
        low, mean, high = line.get_xdata()
        assert (low, high) == result.same_rows_intervals[name]
        assert low < mean == result.same_rows[name] < high


def test_a_real_benchs_page_is_not_called_simulated(report, copy_of):
    page = report(copy_of("empty", {"@simulated": False}))
    assert "real bench" in page.opening
    assert "SIMULATED" not in page.text + str(page.figure("comb"))


def test_names_and_labels_stay_text_whatever_the_users_matplotlibrc(report, copy_of, sessions, caplog):
    with matplotlib.rc_context({"text.usetex": True}):
        page = report(copy_of("odd"))
        assert {"$\\bad{$", "_类"} <= set(page.rendered("errors")) & set(page.rendered("hidden"))
        assert "@SUM(A1)" in page.figure("weights")
    assert page.soup.h1.text == "<b>$odd_$"
    assert not page.soup.select("script, i, h1 b")
    assert all(name in page.text for name in sessions.names)
    assert not caplog.records


def test_a_pdf_is_saved_quietly_even_if_no_font_has_a_letter(report, copy_of, caplog):
    odd = copy_of("empty", {"data/feature_names": ("温度", "ᚠ", "a\x1b", "$")})
    report(odd, "--out", "to", "--figures", "pdf")
    assert Path("to/empty-figures/comb.pdf").read_bytes().startswith(b"%PDF")
    assert not caplog.records


@pytest.mark.parametrize(("simulated", "marks"), [(True, "SIMULATED, PARTIAL"), (False, "PARTIAL")])
def test_a_figure_without_its_title_keeps_its_marks_at_a_journals_width(report, copy_of, simulated, marks):
    report(copy_of("empty", {"@simulated": simulated}), "--figures", "svg", "--width", "85mm", "--no-title")
    drawing = Path("empty-figures/comb.svg").read_text("utf-8")
    assert f">{marks}<" in drawing
    assert "The comb" not in drawing
    assert float(re.search(r'width="([\d.]+)pt"', drawing)[1]) * 25.4 / 72 == pytest.approx(85)


def test_computed_rows_are_not_shown_as_measured(report, copy_of):
    # Two features need 2 × 6 + 10 probes, of 42 training rows; the 18 test rows are all measured.
    page = report(copy_of("probe"))
    assert "Measured for 40 of 60 rows, on 16 nodes with 4 photodiodes" in page.text
    assert "20 training rows computed" in page.text
    assert {"hi", "lo"} <= set(page.figure("decisions"))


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
    assert "optical NRMSE" in page.opening
    drawn = page.figure("errors")
    assert "digital" not in (page.opening.lower() + str(drawn)).replace("digital network", "")
    assert "true y" in drawn
    assert list(readout_weights(Session.read(copy_of("regression")))) == ["optical"]


def test_symbol_errors_add_up_to_the_score(report, copy_of):
    session = Session.read(path := copy_of("nlc"))
    counts, result = (
        confusion(session.task, session.contents["results/digital/predicted"]),
        session.summary.as_json(),
    )
    assert counts.sum() == 3 * 18
    assert counts.sum() - np.trace(counts) == result["results"]["digital"]["errors"] > 0
    assert {"-3", "-1", "+1", "+3"} <= set(report(path).figure("errors"))


def test_a_confusion_matrix_has_the_truth_down_its_side(sessions):
    task = replace(Session.read(sessions["iris"]).task, target=np.array([0.0, 0, 2]))
    assert confusion(task, np.array([[1, 1, np.nan], [0, np.nan, 2]])).tolist() == [
        [1, 2, 0],
        [0, 0, 0],
        [0, 0, 1],
    ]


def test_a_partial_session_is_scored_on_its_rows_so_far(report, copy_of):
    before = (path := copy_of("partial")).read_bytes()
    page = report(path)
    assert re.search("PARTIAL: this session was interrupted.* rows measured so far.* 110 of", page.opening)
    assert "digital accuracy" in page.opening
    assert "optical accuracy" not in page.opening
    assert all("PARTIAL)" in str(page.figure(name)) for name in ("scores", "errors"))
    assert "Faults and other events (1)" in page.text
    assert path.read_bytes() == before


def test_a_stopped_run_leads_with_why_and_claims_no_steady_light(report, copy_of):
    page = report(copy_of("dark"))
    assert "stopped because the light was lost" in page.soup.select_one(".banner").text
    assert "at most" not in page.text


def test_every_stop_has_words_of_its_own(sessions):
    summary = summarise(Session.read(sessions["empty"])).changed(state="")
    assert len({stop_text(summary.changed(stopped_by=stop)) for stop in [*Stop, None]}) == len(Stop) + 1


def test_a_finished_session_whose_results_are_damaged_is_scored_again(report, copy_of):
    path = copy_of("regression")
    with h5py.File(path, "r+") as file:
        file["hidden/power"][0, 0] = 5
    page = report(path)
    assert re.search("DAMAGED: .* rest on the readings that are intact", page.opening)
    assert "PARTIAL" not in page.text
    assert "DAMAGED)" in str(page.figure("scores"))


def test_scores_from_before_the_damage_are_not_said_to_rest_on_what_is_intact(report, copy_of):
    session = Session.read(path := copy_of("iris"))
    reading = session.log.steps["reading"][100].tobytes()
    path.write_bytes(path.read_bytes().replace(reading, bytes(len(reading))))
    page = report(path)
    assert f"{100 * session.summary.results['digital'].mean:.1f} %" in page.opening
    assert "stored before the damage" in page.opening
    assert "intact" not in page.text and "at most" not in page.text


def test_drift_is_on_the_page_only_if_it_stands_out_of_the_noise(sessions, tmp_path):
    brief, folded = bench_sections(Session.read(sessions["probe"]))
    (chart,) = folded["Drift"]
    assert not chart.is_on_the_page and "No other drift" in brief["The bench"][0]
    assert "port 4" in chart.draw().axes[0].get_legend_handles_labels()[1]
    few = lab.DIGITAL | {"task.rows": 30, "training.repartitions": 1, "readout.nodes": 8}
    drifting = lab.run(lab.plan("iris", few | {"model.rf_drift_db_per_hour": 3}), tmp_path)
    brief, folded = bench_sections(lab.opened(drifting))
    assert folded["Drift"][0].is_on_the_page and "No other drift" not in brief["The bench"][0]


def test_a_running_session_with_no_steps_has_a_page(report, copy_of):
    with session_lock(path := copy_of("empty")):
        page = report(path)
    assert "is still running" in page.opening and "It has 0 of" in page.opening
    assert list(page.charts) == ["comb"]


def test_a_prediction_without_a_target_lists_its_rows_and_no_score(report, copy_of):
    page = report(copy_of("prediction"))
    assert "setosa false" in page.text
    assert "accuracy" not in page.opening
    assert "errors" not in page.charts


def test_a_calibration_opens_with_its_fit(report, copy_of):
    session = Session.read(path := copy_of("calibration"))
    page = report(path)
    assert f"m₁ (rad) {session.summary.as_json()['model']['m1']:.4f}" in page.opening
    assert all(" ".join(finding.split()) in page.text for finding in session.summary.as_json()["findings"])
    assert list(page.charts) == ["fit", "settling"]
    assert "proposed wait" in page.figure("settling")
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


def test_a_partial_scan_opens_with_its_best_point_and_lists_only_the_ideal_model(report, tmp_path):
    mean = np.array([0.3, 0.1, np.nan])
    axes = {"model.m2": [1, 2, 3]}
    scan = Scan("s", "task: {dataset: narma10}", "nrmse", axes, mean, 0 * mean, {"linear": mean + 0.5})
    page = report(write_scan(scan, tmp_path))
    assert "2 of 3 points. best NRMSE 0.1 Picked by its test score" in page.opening
    assert "At model.m2=2" in page.opening
    assert list(page.table("Best points")) == ["2", "1"]
    assert "bench.model.m1: 7.87" in page.listing("Settings that this scan used")
    assert not re.findall("ideal:|noise|repartitions:|spread", page.text)


def test_the_page_of_100000_rows_stays_small(report, copy_of, sessions):
    session, copies = Session.read(sessions["regression"]), 3334
    down = ("data/features", "data/target", "hidden/power", "results/optical/outputs")
    across = ("decisions/design/is_training", "results/optical/predicted")
    changes = {key: np.concatenate([session.contents[key]] * copies) for key in down}
    path = copy_of("regression", changes | {key: np.tile(session.contents[key], copies) for key in across})
    page = report(path)
    assert "100,020 rows" in page.opening
    assert sum(len(page_image(chart)["address"]) for chart in page.charts.values()) < 900_000


def test_an_old_report_is_replaced_but_no_other_page(cli, undrawn, copy_of):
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
def test_an_interrupted_run_leaves_a_report_without_analysing(cli, shown, undrawn):
    with lab.stepping(lab.Interrupter(40)):
        outcome = cli("run", IRIS, *TINY, "--json")
    assert outcome.status == 130
    assert "labelm report analyses what it has" in shown(outcome.json[0]["report"]).opening


@pytest.mark.with_report
def test_a_full_disk_costs_a_run_only_its_report(cli, undrawn, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    outcome = cli("run", IRIS, *TINY, "--set", "readout.modes=digital", "--json")
    assert (outcome.status, outcome.json[0]["report"]) == (0, None)
    assert "No report was written" in outcome.err
    assert [path.suffix for path in Path("runs").iterdir()] == [".h5"]


def test_each_version_of_a_procedure_is_shown_from_when_it_ran(sessions):
    session = Session.read(sessions["empty"])
    session.put({layout.PROCEDURE_SOURCE: "GAIN = 1"})
    for number, text in enumerate(["GAIN = 1", "GAIN = 2", "GAIN = 2"]):
        session.put({layout.CODE_OF_REPLAY.of(number): {"procedure": layout.SourceFile("own.py:go", text)}})
    first, second = source_blocks(session)
    assert (first.text, second.text, "replay 2" in second.title) == ("GAIN = 1", "GAIN = 2", True)


def test_a_run_that_stopped_before_its_masks_were_trained_shows_none():
    session = lab.plan("iris", {"task.rows": 20, "encoding.method": "trained"}).new_session(dry_run=True)
    assert machine_sections(session)["Comb and encoding"] == ["The encoder was not fitted yet."]


def test_a_page_says_what_its_figures_leave_out(sessions, monkeypatch):
    monkeypatch.setattr("labelm.reports.experiment_sections.MOST_SCORES", 1)
    monkeypatch.setattr("labelm.reports.experiment_sections.MOST_MASKS", 1)
    session = Session.read(sessions["iris"])
    assert "first 1 scores" in str(result_sections(session, session.summary)["Results"])
    masks = {"task.rows": 20, "encoding.method": "random", "encoding.masks": 2}
    session = lab.plan("iris", masks).new_session(dry_run=True)
    encoder = stored_encoder(session)
    session.put({layout.encoder(type(encoder), 1): encoder})
    text, _ = machine_sections(session)["Comb and encoding"]
    assert "first 1 of 2 masks" in text
    assert "Each repartition has its own" in text


def test_weights_for_other_outputs_than_the_tasks_are_not_drawn_under_its_names(copy_of, sessions):
    weights = Session.read(sessions["iris"]).get(layout.OPTICAL_WEIGHTS).weights
    session = Session.read(copy_of("iris", {"decisions/optical_weights/weights": weights[..., :2]}))
    assert "for other outputs" in machine_sections(session)["Hidden layer and weights"][-1]


def test_a_confusion_matrix_too_large_for_its_counts_has_a_colour_bar(sessions, monkeypatch):
    monkeypatch.setattr("labelm.reports.output_figures._MOST_NUMBERED_CLASSES", 2)
    *_, plot, bar = confusion_figure(Session.read(sessions["iris"])).axes
    assert (list(plot.texts), "true class" in bar.get_ylabel()) == ([], True)


def test_one_reference_does_not_show_that_the_bench_was_steady(sessions, monkeypatch):
    session = Session.read(sessions["iris"])
    drift = read_drift(session)
    once = replace(drift, time_s=drift.time_s[:1], open=drift.open[:1], comb_db=drift.comb_db[:1])
    monkeypatch.setattr("labelm.reports.bench_sections.read_drift", lambda session: once)
    assert "Drift is unknown" in bench_sections(session)[0]["The bench"][0]
