import errno
import io
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from lab import ROOT, Interrupter, emulator, opened, stepping, write_config, write_table
from labelm.cli.app import COMMANDS
from labelm.cli.live import bars
from labelm.cli.results import show_summary
from labelm.cli.terminal import flush
from labelm.config import load_bench
from labelm.optics import NODES
from labelm.session import SessionFile

pytestmark = pytest.mark.usefixtures("quick", "undrawn")

QUICK = ("--set", "task.rows=20", "--set", "training.repartitions=2", "--set", "readout.nodes=8")


@pytest.fixture
def cli(cli):
    shutil.copytree(ROOT / "configs", ".", dirs_exist_ok=True)
    return cli


def test_help_imports_no_heavy_library():
    words = [sys.executable, "-X", "importtime", "-m", "labelm", "--help"]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "h5py", "matplotlib"}
    assert all(line in done.stdout for line in ("emulate", "Write the example configs."))


@pytest.mark.parametrize("name", COMMANDS)
def test_each_listed_command_has_its_own_help(cli, name):
    assert f"Usage: labelm {name} [OPTIONS]" in cli(name, "--help").out


def test_the_version_and_an_empty_folder_are_said(cli):
    assert cli("--version").out.split() == ["labelm", version("labelm")]
    assert "holds no .h5 file" in cli("list", ".").err


def test_init_keeps_a_config_that_is_already_there(cli):
    Path("iris.yaml").write_text("mine")
    assert cli("init").status == 0
    assert Path("iris.yaml").read_text() == "mine"
    assert cli("init", "new").status == 0
    assert cli("plan", "new/iris.yaml", *QUICK).status == 0


@pytest.mark.with_report
def test_plan_run_and_replay_agree_in_json(cli, capsys):
    (planned,) = cli("plan", "iris.yaml", "--json", *QUICK).json
    (ran,) = cli("run", "iris.yaml", "--json", *QUICK).json
    (replayed,) = cli("replay", ran["session"], "--json").json
    for key in ("rows", "features", "settles", "bench_seconds"):
        assert planned[key] == ran[key] == replayed[key]
    assert (ran["simulated"], ran["complete"], replayed["reproduced"]) == (True, True, True)
    assert set(ran["baselines"]) == {"linear", "same_rule", "no_mixing", "network", "svm", "majority"}
    assert Path(ran["report"]).exists()
    show_summary(opened(ran).summary.changed(safe=False), as_json=False)
    flush()
    assert capsys.readouterr().out.strip().startswith("THE BENCH MAY NOT BE SAFE")


def test_a_run_says_that_it_is_simulated_and_bounds_a_count_of_no_errors(cli):
    outcome = cli(
        "run",
        "nlc.yaml",
        "--set",
        "task.rows=400",
        "--set",
        "task.snr_db=null",
        "--set",
        "training.repartitions=1",
    )
    assert "SIMULATED" in outcome.out
    assert "0 errors in 120 symbols; 120 test rows; upper bound 0.0303" in outcome.out  # 1 − 0.025^(1/120)
    assert "on the same rows: digital" in outcome.out


def test_a_queue_is_checked_whole_before_its_first_run(cli):
    outcome = cli("run", "iris.yaml", "table.yaml")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert "table.yaml: task.file" in outcome.err
    assert not Path("runs").exists()


def test_a_sweep_makes_one_session_for_each_point(cli):
    ran = cli(
        "run", "nlc.yaml", "--json", "--over", "task.snr_db=8,32", *QUICK, "--set", "readout.modes=digital"
    ).json
    assert [each["name"] for each in ran] == ["nlc snr_db=8", "nlc snr_db=32"]
    assert len(list(Path("runs").glob("*.h5"))) == 2


def test_a_sweep_of_the_rf_level_moves_the_twins_comb(cli):
    low, high = cli("plan", "iris.yaml", "--json", "--over", "rf.power_dbm=-8,-5").json
    assert high["encoding"] == cli("plan", "iris.yaml", "--json").json[0]["encoding"] != low["encoding"]


def test_a_plan_counts_in_the_singular_and_the_plural(cli):
    assert "100 repartitions\n" in cli("plan", "iris.yaml").out
    out = cli("plan", "iris.yaml", "--set", "encoding.method=trained", "--set", "encoding.masks=2").out
    assert "1 repartition\n" in out
    assert "2 trained masks:" in out


def test_names_reach_the_terminal_as_text(cli):
    names = ["[bold]a[/bold]", "b\x1b[2J"]
    write_table(Path("table.csv"), np.random.default_rng(0).random((20, 2)), ["p", "q"] * 10, names)
    out = cli("plan", "table.yaml").out
    assert "[bold]a[/bold]" in out
    assert "\x1b" not in out


def test_calibrate_writes_a_new_bench_file_and_a_figure_but_not_from_a_poor_fit(cli):
    with stepping(Interrupter(2)):
        (last,) = cli("calibrate", "iris.yaml", "--write", "mine.yaml", "--set", "model.m1=6", "--json").json
    (summary,) = cli("resume", last["session"], "--json").json
    (again,) = cli("resume", last["session"], "--json").json  # which must not write over the first
    assert Path(again["bench_file"]).parent == Path(last["session"]).parent
    assert (
        load_bench(Path("mine.yaml")).bench.model.m1 == summary["model"]["m1"] == pytest.approx(6, rel=0.02)
    )
    assert Path(summary["figure"]).read_bytes().startswith(b"\x89PNG")
    assert cli("calibrate", "iris.yaml", "--write", "mine.yaml").status == 2
    assert cli("calibrate", "iris.yaml", "--write", "poor.yaml", "--set", "twin.m1=0").status == 1
    assert not Path("poor.yaml").exists()


def test_predict_writes_and_shows_its_predictions_and_takes_the_users_word_on_an_ambiguous_table(cli):
    (ran,) = cli("run", "iris.yaml", "--json", "--set=task.rows=45", "--set=training.repartitions=1").json
    Path("new.csv").write_text("5.1,3.5,1.4,0.2\n6.9,3.2,5.7,2.3\n")
    assert "row 1: setosa (optical)" in cli("predict", ran["session"], "new.csv", "--out", "new").out
    (table,) = Path("new").glob("*.csv")
    _, first, second = table.read_text("utf-8-sig").splitlines()
    assert ("setosa" in first, "virginica" in second) == (True, True)

    Path("new.csv").write_text("5,125;3,525;1,425;1,225\n")
    assert '--set "task.decimal=,"' in cli("predict", ran["session"], "new.csv").err
    (predicted,) = cli("predict", ran["session"], "new.csv", "--json", "--set", "task.decimal=,").json
    assert opened(predicted).contents["data/features"].tolist() == [[5.125, 3.525, 1.425, 1.225]]
    assert Path(predicted["predictions"]).exists()


MY_METER = """
from labelm_drivers import DRIVERS

class Meter(DRIVERS["keysight-daq"]):
    def __init__(self, *, where: str):
        super().__init__(resource=where, channels=[101, 102], nplc=0.02)
"""


def test_a_labs_own_driver_is_imported_only_to_run_on_its_bench(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("meter_of_this_lab.py").write_text(MY_METER)
    with emulator() as bench:
        mine = {"driver": "meter_of_this_lab:Meter", "where": bench.bench["photodiodes"]["resource"]}
        write_config(Path("b.yaml"), bench.bench | {"photodiodes": mine})
        (dry,) = cli("run", "iris.yaml", "--set", "bench=b.yaml", "--dry-run", "--json", *QUICK).json
        assert cli("replay", dry["session"]).status == 0
        assert "meter_of_this_lab" not in sys.modules
        assert cli("check", "b.yaml").status == 0
        assert cli("check", "b.yaml", "--set", "photodiodes.driver=meter_of_this_lab:Typo").status == 2


def test_a_manual_generator_is_the_users_to_switch(cli, monkeypatch):
    with emulator() as bench:

        class User(io.StringIO):
            def readline(self):
                bench.twins.rf.switch_on(16.9686, -5)
                return "\n"

        monkeypatch.setattr(sys, "stdin", User())
        by_hand = {"driver": "manual", "power_dbm": -5, "max_power_dbm": 0}
        outcome = cli("check", write_config(Path("b.yaml"), bench.bench | {"rf": by_hand}))
    assert outcome.status == 0
    assert outcome.err.index("switch the output ON") < outcome.err.index("switch the output OFF")


def test_the_hidden_layer_is_drawn_as_bars():
    rows = bars(NODES, np.where(NODES == 0, 0.2, 0.1 * (NODES == 5))).plain.splitlines()
    assert [sum(row[column] != " " for row in rows[:4]) for column in (1, 31, 41)] == [0, 4, 2]
    assert rows[4][31] == "0"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "bench.yaml"], "bench.yaml: is a bench file"),
        (["run", "iris.yaml", "--set", "bench=wine.yaml"], "--set: bench names wine.yaml, which is a config"),
        (["run", ROOT / "tests/session/format-1/first.h5"], "is a session, not a config"),
        (["run", "absent.yaml"], "absent.yaml: cannot be read"),
        (["run", "iris.yaml", "--set", "seed"], "--set seed: write it as"),
        (["replay", "."], "is a folder"),
        (["serve", "iris.yaml"], "iris.yaml: is a file"),
        (["init", "iris.yaml"], "cannot write in iris.yaml"),
        (["export", "."], "no session to export"),
        (["export", ".", "--step", 1], "--step: name one session"),
        (["export", ".", "--archive", "a.zip", "--out", "b"], "neither --out nor --step"),
        (["monitor", "iris.yaml", "--port", 3], "--port is 3"),
        (["monitor", "iris.yaml", "--sweep", "--line", 0], "Leave out --line"),
    ],
)
def test_a_wrong_file_or_option_is_named_in_one_line(cli, words, message):
    outcome = cli(*words)
    assert (outcome.status, message in outcome.err, outcome.err.count("\n")) == (2, True, 1)


def test_a_run_that_fails_its_checks_says_that_a_changed_config_needs_a_new_run(cli):
    outcome = cli("run", "iris.yaml", "--set", "model.laser_offset_ghz=8", *QUICK)
    assert "If you change the config, start a new run" in outcome.err


@pytest.mark.parametrize("options", [["--json"], []])
def test_output_that_a_full_disk_refuses_is_a_failure(cli, monkeypatch, options):
    class Full(io.StringIO):
        def write(self, text):
            if text:
                raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(sys, "stdout", Full())
    outcome = cli("plan", "iris.yaml", *options)
    assert (outcome.status, "output cannot be written" in outcome.err) == (1, True)


def test_a_disk_that_is_full_from_the_start_is_named(cli, monkeypatch):
    def refuse(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(SessionFile, "rewrite", refuse)
    outcome = cli("run", "iris.yaml", *QUICK)
    assert (outcome.status, "iris-simulated.h5 cannot be written (No space" in outcome.err) == (1, True)


def test_a_plan_imports_none_of_the_slow_libraries(tmp_path):
    (tmp_path / "iris.yaml").write_text("task: {dataset: iris}")
    words = [sys.executable, "-X", "importtime", "-m", "labelm", "plan", "iris.yaml"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"sklearn", "pandas", "matplotlib", "scipy.stats"}


def test_a_check_says_when_a_run_would_leave_out_much_of_a_wide_comb(cli):
    assert "readout.nodes: all" in cli("check", "iris.yaml", "--set=model.m1=17").out
