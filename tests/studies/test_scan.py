import io
import signal
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from common import run_scan
from sklearn.linear_model import Ridge

from labelm.config import load_config
from labelm.errors import InputError
from labelm.machine import Problem
from labelm.reports.scan_figures import scan_figure
from labelm.studies import scan as scanning
from labelm.studies.estimator import CombTransformer
from labelm.studies.scan_file import Scan, read_scan, write_scan
from labelm.studies.scan_plan import plan_scan
from labelm.studies.trials import Trial
from labelm.tables import load_task


def scanned(path, axes, **options):
    return run_scan(plan_scan(load_config(path), axes), **options)


def test_a_scan_of_a_tuned_config_says_that_the_search_may_have_seen_its_test_rows(config):
    path = config(task={"dataset": "iris"}, training={"repartitions": 2, "tuned_on": "0123"})
    notes = plan_scan(load_config(path), {"model.m1": [5.0, 6.0]}).notes
    assert "too good" in " ".join(notes)


@pytest.mark.parametrize(
    "settings",
    [
        {"model.m1": 5.5, "encoding.repeat": 2, "seed": 3},
        {"training.rule": "lda", "readout.nodes": 6, "encoding.placement": "strongest"},
        {"task.dataset": "nlc", "task.snr_db": 12, "training.ridge": 1e-6},
        {"training.acquire": "probe", "task.components": 2, "training.repartitions": 1},
    ],
)
def test_a_point_scores_what_a_run_on_ideal_twins_scores(config, command, settings):
    path = config(task={"dataset": "iris", "rows": 60}, readout={"modes": "digital"})
    options = [text for key, value in settings.items() for text in ("--set", f"{key}={value}")]
    run = command("run", path, *options, "--set", "model.ideal=true", "--json")
    scan = scanned(path, {key: [value] for key, value in settings.items()})
    assert scan.mean.item() == pytest.approx(run["results"]["digital"]["mean"])
    assert scan.std.item() == pytest.approx(run["results"]["digital"]["std"])
    assert {name: each.item() for name, each in scan.baselines.items()} == pytest.approx(run["baselines"])


def test_the_command_gives_the_grid_in_the_order_of_its_options(config, command):
    path = config()
    found = command("scan", path, "--over", "model.m2=0,2", "--over", "bench.model.m1=4:8:3", "--json")
    assert found["axes"] == {"model.m2": [0, 2], "bench.model.m1": [4, 6, 8]}
    assert (found["metric"], found["simulated"], found["complete"]) == ("accuracy", True, True)
    assert found["mean"][1][0] == scanned(path, {"model.m2": [2], "model.m1": [4]}).mean.item()
    assert max(found["mean"][0]) < 0.9 < min(found["mean"][1])
    with h5py.File(found["scan"]) as file:
        assert file.attrs["simulated"]
        assert file["mean"][()].tolist() == found["mean"]
        assert file["axes/1"][()].tolist() == [4, 6, 8]
    assert Path(found["figure"]).read_bytes().startswith(b"\x89PNG")


def test_the_rf_level_moves_both_depths(config):
    path, factor = config(), 10 ** (-12 / 20)
    quieter = scanned(path, {"rf.power_dbm": [-17, -5]}).mean
    assert quieter[0] == scanned(path, {"model.m1": [7.87 * factor], "model.m2": [2.18 * factor]}).mean.item()
    assert quieter[0] != quieter[1]


def test_crosstalk_is_that_of_the_model_line_by_line(config):
    task = {"dataset": "iris", "target": 4}
    path = config(task=task, encoding={"repeat": 2}, training={"repartitions": 1, "ridge": 1e-4})
    loaded = load_config(path)
    table = load_task(loaded.task, loaded.seed)
    (rows,) = Problem.of(loaded, table, 1).repartitions.is_training
    hidden = CombTransformer(repeat=2, input_width_ghz=20).fit_transform(table.features)
    missed = Ridge(1e-4).fit(hidden[rows], table.target[rows]).predict(hidden[~rows]) - table.target[~rows]
    sharp, blurred = scanned(path, {"model.input_filter.width_ghz": [0, 20]}).mean
    assert blurred == pytest.approx(np.sqrt(np.mean(missed**2)) / table.target.std())
    assert blurred != pytest.approx(sharp)


def test_worker_processes_give_the_same_scores_and_find_a_module_that_is_imported_late(config, monkeypatch):
    path = config("lab/config.yaml", encoding={"method": "mine.py:encode"})
    Path("lab/late.py").write_text("SLOPE = 0.3")
    Path("lab/mine.py").write_text(
        "import numpy as np\n"
        "def encode(u, lines):\n"
        "    import late\n"
        "    return np.exp(1j * late.SLOPE * u[:, 2:3] * lines)\n"
    )
    axes = {"seed": [0, 1], "training.rule": ["ridge", "lda"]}
    alone = scanned(path, axes, jobs=1)
    assert alone.mean.min() > 0.8
    monkeypatch.setattr(scanning, "FITS_WORTH_PROCESSES", 0)
    assert scanned(path, axes, jobs=2).mean.tolist() == alone.mean.tolist()


@pytest.mark.parametrize("arguments", [("scan", "--over", "model.m1=1,2"), ("tune", "--write", "new.yaml")])
def test_a_users_procedure_is_refused_and_not_replaced_by_the_built_in_one(config, command, arguments):
    Path("mine.py").write_text("def idea(bench): pass")
    name, *options = arguments
    refusal = command(name, config(procedure="mine.py:idea"), *options, status=2)
    assert "procedure" in refusal and "--dry-run --over" in " ".join(refusal.split())
    assert {path.name for path in Path().iterdir()} == {"config.yaml", "mine.py"}


def test_a_table_too_wide_for_the_comb_is_scored(config):
    scan = scanned(config(task={"dataset": "wine"}), {"model.m1": [0], "encoding.repeat": [1, 7]})
    assert (scan.mean < 0.8).all()  # only the laser's own line is lit, and it carries one feature


@pytest.mark.parametrize(
    ("over", "complaint"),
    [
        ([], "needs a setting to vary"),
        (["model.m1=1,2,99"], "model.m1=99: bench.model.m1 is 99"),
        (["model.m3=1,2"], "not a known key"),
        (["model.noise_relative=0,0.1"], "no effect on the ideal model"),
        (["twin.m1=3,4"], "no effect on the ideal model"),
        (["model.readout_filter.width_ghz=4,8"], "hidden layer does not depend on it"),
        (["model.compression1=0,0.3"], "hidden layer does not depend on it"),
        (["model.input_filter.reversed_phase=true,false"], "hidden layer does not depend on it"),
        (["task.snr_db=10,20"], "only the nlc task"),
        (["model.phi_rad=0,1", "model.epsilon=0"], "no second harmonic"),
        (["rf.frequency_ghz=12,20"], "only crosstalk"),
        (["task.dataset=iris,nlc"], "metrics differ"),
        (["task.dataset=nlc", "training.rule=ridge,lda"], "Use ridge or auto"),
        (["encoding.order=[1,2,3,4],[1,1,2,3]"], "each feature once"),
        (["training.train_fraction=0.5,0.01"], "rows to train on"),
        (["model.m1=1:9:1000", "model.m2=1:4:1000"], "250,000 points"),
    ],
)
def test_a_bad_point_is_refused_before_any_work(config, command, over, complaint):
    assert complaint in command("scan", config(), *(f"--over={each}" for each in over), status=2)
    assert not Path("runs").exists()


def test_a_folder_that_cannot_be_written_is_refused(config, command):
    path = config()
    assert "--out" in command("scan", path, "--over", "model.m1=1,2", "--out", path, status=2)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_scan_keeps_its_finished_points(config, command, monkeypatch, stop):
    path, score = config(), Trial.score
    whole = scanned(path, {"model.m1": [1, 2]}).mean.tolist()

    def score_until_stopped(trial, rows):
        if trial.number == 2:
            signal.raise_signal(stop)
        return score(trial, rows)

    monkeypatch.setattr(Trial, "score", score_until_stopped)
    found = command("scan", path, "--over", "model.m1=1,2,3,4", "--jobs", 1, "--json", status=130)
    assert (found["mean"], found["complete"]) == ([*whole, None, None], False)
    np.testing.assert_equal(read_scan(Path(found["scan"])).mean, [*whole, np.nan, np.nan])


def made_up(axes, metric="accuracy", name="made up"):
    mean = np.random.default_rng(0).random([len(values) for values in axes.values()]) ** 4
    mean.flat[0], mean.flat[-1] = 0, np.nan
    return Scan(name, "", metric, axes, mean, mean / 10, {"linear": mean / 2})


def test_values_of_every_kind_come_back_from_the_file():
    axes = {"a": [1, 2], "b": [0.5, None], "c": ["auto", 1e-6, "1"], "d": [[2, 1], ["µ", "x"]]}
    assert read_scan(write_scan(made_up(axes), Path())).axes == axes


def test_a_damaged_scan_is_refused():
    path = write_scan(made_up({"a": [1, 2]}), Path())
    with h5py.File(path, "r+") as file:
        del file["mean"]
        file["mean"] = [1.0]
    with pytest.raises(InputError, match="damaged"):
        read_scan(path)


@pytest.mark.parametrize(
    ("flaw", "named"), [({"metric": "joy"}, "no metric"), ({"std": np.zeros(3)}, "/std does not match")]
)
def test_a_scan_whose_parts_do_not_fit_is_refused(flaw, named):
    with pytest.raises(InputError, match=named):
        read_scan(write_scan(replace(made_up({"a": [1, 2]}), **flaw), Path()))


def test_a_long_scan_is_saved_as_it_goes_and_leaves_out_the_svm(config, monkeypatch):
    monkeypatch.setattr(scanning, "_SAVE_EVERY_S", -1)
    monkeypatch.setattr(scanning, "MOST_SVM_ROWS", 10)
    path = config(task={"dataset": "iris", "rows": 30}, training={"repartitions": 1})
    plan = plan_scan(load_config(path), {"model.m1": [4, 6, 8]})
    scan = scanning.empty_scan(plan)
    assert scan.best is None
    file = write_scan(scan, Path())
    saved = []
    scanning.fill_scan(plan, scan, file, lambda *_: saved.append(read_scan(file).finished))
    assert saved == [0, 1, 2]
    assert "svm" not in scan.baselines and any("SVM" in note for note in scan.notes)


def test_a_rule_that_suits_only_the_nodes_is_scanned_without_its_control(config):
    Path("mine.py").write_text(
        "from sklearn.decomposition import PCA\n"
        "from sklearn.linear_model import RidgeClassifier\n"
        "from sklearn.pipeline import make_pipeline\n"
        "def rule(): return make_pipeline(PCA(8), RidgeClassifier(1e-6))\n"
    )
    path = config(task={"dataset": "iris", "rows": 30}, training={"repartitions": 1, "rule": "mine.py:rule"})
    scan = scanned(path, {"model.m1": [7]})
    assert scan.mean.item() > 0.6 and np.isnan(scan.baselines["same_rule"].item())


def test_probes_give_the_scores_of_all_rows_even_with_no_comb_or_no_mixing(config):
    path = config(task={"dataset": "iris", "features": [3, 4]}, training={"repartitions": 1})
    scan = scanned(path, {"training.acquire": ["all", "probe"], "model.m1": [0, 7], "model.m2": [0, 2]})
    assert scan.mean[1] == pytest.approx(scan.mean[0], abs=0.05)


@pytest.mark.parametrize(
    ("axes", "metric", "labels"),
    [
        (
            {"task.snr_db": [8, 16, 24, 32]},
            "symbol_error_rate",
            ["signal-to-noise ratio (dB)", "symbol error rate"],
        ),
        ({"model.m1": [3]}, "nrmse", ["m₁ (rad)"]),
        ({"task.target": [r"$\a$", "b", "c"], "task.sheet": [r"$\b$", 2]}, "accuracy", [r"$\a$", r"= $\b$"]),
        (
            {
                "encoding.repeat": [1, 2],
                "model.m1": [*range(8)],
                "training.ridge": [10.0**-n for n in range(7)],
            },
            "accuracy",
            ["d = 2", "λ", "accuracy (%)"],
        ),
    ],
)
def test_figures_name_their_axes_and_leave_text_as_it_is(axes, metric, labels):
    drawn = io.StringIO()
    scan_figure(made_up(axes, metric, name=r"$\c$")).savefig(drawn, format="svg")
    for label in [*labels, r"$\c$ (SIMULATED, PARTIAL)"]:
        assert label in drawn.getvalue().replace(r"\$", "$")


def test_probe_points_have_the_same_repartitions_as_the_others(config):
    assert scanned(config(), {"training.acquire": ["all", "probe"]}).std.all()


def test_the_linear_baseline_has_the_best_rule_so_that_the_light_gets_no_credit_for_that(config):
    scan = scanned(config(), {"model.m2": [0], "training.rule": ["ridge", "lda"]})
    assert scan.baselines["linear"] == pytest.approx(scan.mean.max(), abs=0.015)
    assert np.diff(scan.mean) > 0.1
