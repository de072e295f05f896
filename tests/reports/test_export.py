import codecs
import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import lab
from labelm.acquisition import Observer
from labelm.reports import write_predictions
from labelm.session import Session
from labelm.twins.instruments import TwinWaveShaper


def test_the_tables_hold_the_sessions_values_and_their_weights_give_their_outputs(cli, copy_of):
    session = Session.read(path := copy_of("iris"))
    files = [Path(name) for name in cli("export", path, "--json").json[0]["files"]]
    tables = {file.stem: pd.read_csv(file) for file in files}
    assert " ".join(tables) == "drift events hidden rows scores steps weight_filters weights"
    assert all(file.read_bytes().startswith(codecs.BOM_UTF8) for file in files)
    assert all(table.simulated.all() and "partial" not in table for table in tables.values())
    assert set(tables["weight_filters"]["mask"]) == {0}
    hidden = tables["hidden"].filter(like="line")
    assert hidden.to_numpy() == pytest.approx(session.contents["hidden/power"])
    assert tables["steps"].filter(like="reading_").to_numpy() == pytest.approx(session.log.steps["reading"])
    results = session.summary.results
    tested = tables["rows"].query("split == 'test'")
    assert (tested.optical_prediction == tested.species).mean() == results["optical"].mean
    assert tables["scores"].query("mode == 'digital'").score.mean() == pytest.approx(results["digital"].mean)
    weights = tables["weights"].query("mode == 'digital' and repartition == 0").set_index("output")
    outputs = hidden @ weights.loc["virginica", hidden.columns] + weights.intercept["virginica"]
    assert outputs[tested.index].tolist() == pytest.approx(tested.digital_output_virginica.tolist())


def test_every_table_of_an_interrupted_or_a_damaged_run_says_so(cli, copy_of):
    damaged = copy_of("regression")
    with h5py.File(damaged, "r+") as file:
        file["hidden/power"][0, 0] = 5
    for mark, path in {"partial": copy_of("partial"), "damaged": damaged}.items():
        assert mark.upper() in cli("export", path, "--out", mark).out
        assert len(pd.read_csv(f"{mark}/scores.csv"))
        assert all(pd.read_csv(file)[mark].all() for file in Path(mark).iterdir())


def test_computed_rows_are_named_so_and_have_no_values(cli, copy_of):
    cli("export", copy_of("probe"), "--out", "out")
    hidden = pd.read_csv("out/hidden.csv").set_index("source").filter(like="line")
    assert hidden.loc["computed"].shape == (20, 16)
    assert hidden.loc["computed"].isna().all(axis=None)
    assert hidden.loc["measured"].notna().all(axis=None)


def test_no_name_or_label_can_run_as_a_formula(cli, copy_of):
    cli("export", copy_of("odd"), "--out", "out")
    rows = pd.read_csv("out/rows.csv")
    assert list(rows)[1:5] == ["$x_$ <i>", "'=1+1", "温度", "simulated (table)"]
    assert set(rows.y) == {"<script>alert(1)</script>", "$\\bad{$", "_类", "'@SUM(A1)", "a;'=2+2"}
    assert set(pd.read_csv("out/weights.csv").output) == set(rows.y)


def test_wsp_files_are_the_text_that_was_sent(cli, monkeypatch, tmp_path):
    loaded, sent, upload = {}, [], TwinWaveShaper._upload

    def spy(shaper, profile):
        loaded["input_filter" if shaper.limits.port_count == 1 else "readout_filter"] = profile
        upload(shaper, profile)

    class Recorder(Observer):
        def step(self):
            sent.append(dict(loaded))

    monkeypatch.setattr(TwinWaveShaper, "_upload", spy)
    settings = {
        "task.rows": 12,
        "training.repartitions": 1,
        "readout.nodes": 4,
        "readout_filter.offset_ghz": 1,
    }
    path = lab.run(lab.plan("iris", settings), tmp_path, Recorder())["session"]
    cli("export", path, "--out", "out")
    steps = pd.read_csv("out/steps.csv").groupby("phase").step.last()[["dark", "hidden", "optical 0"]]
    assert cli("export", path, "--out", "out", *(f"--step={step}" for step in steps)).status == 0
    for step in steps:
        for role in ("input_filter", "readout_filter"):
            assert Path(f"out/step-{step}-{role}-simulated.wsp").read_bytes() == sent[step][role].wsp.encode()


@pytest.mark.parametrize("step", [-1, 110])
def test_a_step_that_was_not_taken_is_refused(cli, copy_of, step):
    outcome = cli("export", copy_of("partial"), f"--step={step}", "--out", "out")
    assert outcome.status == 2
    assert "has steps 0 to 109" in outcome.err
    assert not Path("out").exists()


def test_a_file_of_the_users_stops_the_whole_export(cli, copy_of):
    Path("steps.csv").write_text("mine")
    outcome = cli("export", copy_of("iris"), "--out", ".")
    assert outcome.status == 2
    assert "steps.csv is already there" in outcome.err
    assert Path("steps.csv").read_text() == "mine"
    assert sorted(path.name for path in Path().iterdir()) == ["iris.h5", "steps.csv"]


@pytest.mark.parametrize(
    ("name", "tables"), [("empty", "events hidden rows steps"), ("calibration", "events fit settling steps")]
)
def test_a_session_gives_the_tables_that_it_has(cli, copy_of, name, tables):
    files = cli("export", copy_of(name), "--json").json[0]["files"]
    assert [Path(file).stem for file in files] == tables.split()


def test_predictions_name_the_class_and_the_rows_outside_the_range(sessions, tmp_path):
    session = Session.read(sessions["prediction"])
    write_predictions(session, tmp_path / "predictions.csv")
    table = pd.read_csv(tmp_path / "predictions.csv")
    assert table.row_number.tolist() == session.contents["data/row_number"].tolist()
    assert table["petal width (cm)"].tolist() == [0.2, 99]
    largest = table.filter(like="optical_output").idxmax(axis=1).str.removeprefix("optical_output_")
    assert table.optical_prediction.tolist() == largest.tolist()
    assert table.optical_prediction[0] == "setosa" != table.optical_prediction[1]
    assert table.outside_range.tolist() == [False, True]
    assert table.simulated.all()
    assert "species" not in table


def test_a_stored_complex_array_keeps_both_parts(cli, copy_of):
    cli("export", copy_of("empty", {"results/arrays/field": np.array([[1 + 2j, 3 - 4j]])}), "--out", "out")
    table = pd.read_csv("out/arrays.csv")
    assert table[["column", "value", "imaginary"]].to_numpy().tolist() == [[0, 1, 2], [1, 3, -4]]


def test_no_profile_is_made_for_a_range_that_no_filter_has(cli, copy_of, sessions):
    instruments = json.loads(Session.read(sessions["iris"]).sittings[0].instruments)
    instruments["input_filter"]["limits"]["stop_ghz"] += 200_000
    path = copy_of("iris", {"sittings/0/instruments": json.dumps(instruments)})
    assert "input_filter" in cli("export", path, "--step", 1, "--out", "out").err
    assert not Path("out").exists()
