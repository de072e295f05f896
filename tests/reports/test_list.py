import os
import time
from datetime import datetime
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml
from rich.cells import cell_len

from labelm.catalog import Index, select
from labelm.catalog.entry import new_entry
from labelm.catalog.reading import read_entry
from labelm.config import Config, load_bench, override, to_yaml
from labelm.safety.locks import session_lock
from labelm.session import Session, layout
from labelm.studies.scan_file import Scan, write_scan
from web import client, listed


def test_each_file_gets_a_line_even_a_damaged_one(cli, copy_of, tmp_path):
    (tmp_path / "a-cut.h5").write_bytes(copy_of("iris").read_bytes()[:5000])
    h5py.File(tmp_path / "b-foreign.h5", "w").close()
    copy_of("iris", {"results/summary": '{"results": {"digital": {"metric": "x", "mean": 1}}}'}, to="c-odd")
    copy_of("partial", {"@simulated": False})
    outcome = cli("list", tmp_path)
    cut, foreign, odd, iris, partial = (" ".join(line.split()) for line in outcome.out.splitlines())
    mean = Session.read(tmp_path / "iris.h5").summary.as_json()["results"]["digital"]["mean"]
    assert outcome.status == 0
    assert cut.startswith("a-cut.h5 unreadable truncated")
    assert "not one that labelm wrote" in foreign
    assert "unreadable damaged" in odd
    assert iris.startswith(
        f"iris.h5 experiment complete SIMULATED digital accuracy {100 * mean:.1f} % (balanced accuracy"
    )
    assert partial.startswith("partial.h5 experiment interrupted real Interrupted; 110 of")


def test_a_running_session_is_told_from_a_killed_one(cli, copy_of, tmp_path):
    copy_of("empty")
    with session_lock(copy_of("empty", to="live")):
        assert [entry["state"] for entry in cli("list", tmp_path, "--json").json] == ["killed", "running"]


def test_a_scan_is_listed_with_its_best_score(cli, tmp_path):
    mean = np.array([0.7, 0.9, np.nan])
    write_scan(
        Scan("s", "task: {dataset: iris}", "accuracy", {"model.m2": [1, 2, 3]}, mean, mean, {}),
        tmp_path / "runs",
    )
    (entry,) = cli("list", "--json").json
    assert (entry["kind"], entry["state"], entry["simulated"]) == ("scan", "partial", True)
    assert entry["results"]["best"].keys() == {"metric", "mean", "caveat"}
    assert "90.0 % (at model.m2=2, picked by its test score)" in entry["headlines"]
    assert entry["settings"]["bench.model.m2"] == [1, 2, 3]
    assert [select([entry], [f"m2={m2}"]) for m2 in (1, 2, 3)] == [[], [entry], []]


@pytest.mark.parametrize(
    ("key", "metric", "value", "shown"),
    [
        ("optical", "accuracy", 43 / 45, "95.6%"),
        ("optical", "accuracy", 0.95649, "0.956"),
        ("linear", "nrmse", 0.123456, "0.123"),
        ("score.mine", "symbol_error_rate", 0.0019996, "0.002"),
        ("optical_balanced", "accuracy", 2 / 3, "66.7%"),
        ("capacity", "accuracy", 12.96, "13"),
        ("training.ridge", "accuracy", 0.1 + 0.2, "0.3"),
    ],
)
def test_a_value_equals_the_number_that_it_is_shown_as(key, metric, value, shown):
    result = {"metric": metric, "mean": value, "balanced_accuracy": value}
    facts = {
        "baselines": {"linear": value},
        "capacity": {"total": value},
        "settings": {"training.ridge": value},
    }
    entries = [new_entry(None, results={"optical": result, "mine": result}, **facts)]
    signs = ("<", "<=", "=", "!=", ">=", ">")
    assert [sign for sign in signs if select(entries, [f"{key}{sign}{shown}"])] == ["<=", "=", ">="]
    assert select(entries, [f"{key}>{value - 1e-9}", f"{key}<{value + 1e-9}"]) == entries


def test_a_predictions_score_says_that_it_may_be_of_training_rows(cli, copy_of, tmp_path, report):
    summary = Session.read(copy_of("iris")).summary.changed(trained_in="first.h5")
    copy_of("iris", {"@kind": "prediction", "results/summary": summary.as_stored()}, to="new")
    assert [line.count("trained on") for line in cli("list", tmp_path).out.splitlines()] == [0, 2]
    rows = listed(client(tmp_path), sort="file")["rows"]
    assert ["trained on" in row["cells"][1]["caveat"] for row in rows] == [False, True]
    assert "trained on" in report("new.h5", "iris.h5").text


def test_the_columns_line_up_whatever_they_hold(cli, monkeypatch):
    def entry(file, **facts):
        return new_entry(None, file=file, state="complete", headlines="SCORES", **facts)

    entries = [
        entry("a.h5", kind="experiment", simulated=True),
        entry("温度.h5", kind="analysis", simulated=False, recorded_elsewhere=True),
    ]
    monkeypatch.setattr(Index, "entries", lambda index: entries)
    first, second = cli("list").out.splitlines()
    assert cell_len(first) == cell_len(second)


def test_a_missing_folder_is_named(cli):
    outcome = cli("list", "nowhere")
    assert outcome.status == 2
    assert "nowhere: no such folder" in outcome.err


def changed(copy_of, to, settings, source="iris"):
    path = copy_of(source, to=to)
    with h5py.File(path, "r+") as file:
        config = override(Config.model_validate(yaml.safe_load(file["config"][()])), settings)
        del file["config"], file["checksums"]
        file["config"] = to_yaml(config.model_dump(mode="json"))
    return aged(path)


def aged(path, seconds=100):
    os.utime(path, (time.time() - seconds,) * 2)
    return path


@pytest.fixture
def campaign(copy_of, tmp_path):
    (tmp_path / "week 2").mkdir()
    changed(copy_of, "a", {"tags": "thesis, ch-3", "notes": "New fibre, Größe 2", "training.ridge": 10})
    changed(copy_of, "b", {"tags": ["thesis-old"], "training.ridge": 9, "name": "=1+1"})
    changed(copy_of, "week 2/c", {"tags": [2026]}, "partial")
    return tmp_path


def test_the_list_is_filtered_searched_and_sorted(cli, campaign):
    def files(*options):
        outcome = cli("list", campaign, "--json", *options)
        assert outcome.status == 0, outcome.err
        return "".join(Path(entry["file"]).stem for entry in outcome.json)

    assert files() == "abc"
    assert files("--no-subfolders") == "ab"
    assert files("--tag", "Thesis") == "a"
    assert files("--tag", "2026") == "c"
    assert files("--where", "tag!=thesis") == "bc"
    assert files("--where", "tags~thesis", "--where", "ridge = 9.0") == "b"
    assert files("--search", "GRÖSSE") == "a"
    assert files("--where", "training.ridge>9") == "a"  # as a number, and not `auto`
    assert files("--where", "ridge=auto") == "c"
    assert files("--where", "digital>1%") == "ab"
    assert files("--where", "digital>1") == ""
    assert files("--where", "digital=null") == "c"
    assert files("--where", "simulated=true", "--where", "task.sheet=") == "abc"
    assert files("--where", f"created<={cli('list', campaign, '--json').json[2]['created'][:4]}") == "abc"
    assert files("--sort", "ridge") == "bac"
    assert files("--sort", "-digital") == files("--sort", "digital") == "abc"  # no score comes last
    assert "training.ridge=9; digital" in cli("list", campaign, "--sort", "ridge").out


def test_a_mistyped_condition_is_refused_rather_than_matching_nothing(cli, copy_of):
    folder = aged(copy_of("iris")).parent
    complaints = {
        "rigde=1": "Did you mean ridge?",
        "settle_ms=500": "bench.input_filter.settle_ms or bench.readout_filter.settle_ms",
        "thesis": "write a condition as KEY=VALUE",
        "digital>0,9": "digital is a number",
        "digital>95": "Did you mean digital>95%?",
        "linear<=90": "Did you mean linear<=90%?",
        "created>01/02/2027": "write the date as 2026-03-01",
    }
    for condition, complaint in complaints.items():
        outcome = cli("list", folder, "--where", condition)
        assert outcome.status == 2
        assert complaint in outcome.err


def test_a_time_is_compared_as_a_time_however_it_is_typed(copy_of, tmp_path):
    for hour in (8, 9):
        copy_of("iris", {"@created": datetime(2027, 1, 1, hour, 10).astimezone().isoformat()}, to=str(hour))
    entries = Index(tmp_path).entries()
    for moment in ("2027-01-01 08:20", '"2027-01-01 08:20"', "2027-01-01T08:20", "2027-1-1 8:20"):
        assert select(entries, [f"created>={moment}"]) == entries[1:]
        assert select(entries, [f"created<{moment}"]) == entries[:1]
    assert select(entries, [f"created={entries[1]['created']}"]) == entries[1:]
    assert select(entries, ["created=2027-01-01"]) == entries


def test_only_the_settings_that_a_run_used_are_listed_and_matched(cli, copy_of, tmp_path):
    copy_of("iris")
    copy_of("nlc")
    changed(copy_of, "masks", {"encoding.method": "random", "readout.modes": "digital"})
    copy_of("iris", {"@on_twins": False}, to="real")
    entries = Index(tmp_path).entries()

    def having(condition):
        return [Path(entry["file"]).stem for entry in select(entries, [condition])]

    assert having("snr_db=24") == ["nlc"]
    assert having("d=2") == having("optical_repartitions=1") == ["iris", "nlc", "real"]
    assert having("encoding.masks=1") == ["masks"]
    assert having("noise_relative>0") == ["iris", "masks", "nlc"]


def test_a_stopped_run_shows_its_reason_the_time_left_and_accepted_drift(cli, copy_of, tmp_path):
    with Session.reopened(copy_of("partial")) as session, session.writing():
        session.log.add_event("accepted", "This is not the comb that was trained on.", 0)
    (entry,) = cli("list", tmp_path, "--json").json
    assert (entry["stop_reason"], entry["drift_accepted"]) == ("Interrupted.", True)
    assert entry["seconds_left"] == pytest.approx(0.52 * (entry["planned_settles"] - 110), rel=0.1)
    assert entry["settings"]["readout.nodes"] == 8
    assert entry["resume"].startswith("labelm resume ")
    assert "Interrupted; DRIFT ACCEPTED; 110 of" in cli("list", tmp_path).out


def test_a_run_that_takes_no_reading_is_silent(copy_of, tmp_path, monkeypatch):
    with Session.reopened(copy_of("partial")) as session, session.writing():
        session.set_state("running")
        last_s = session.log.steps["unix_time_s"][-1]
        for idle_s, is_silent in ((5, False), (120, True)):
            monkeypatch.setattr(time, "time", lambda now_s=last_s + idle_s: now_s)
            (entry,) = Index(tmp_path).entries()
            assert (entry["state"], entry["silent"]) == ("running", is_silent)
        session.set_row(layout.EXPECTED_STEPS, 0, len(session.log))  # all is read, and is being analysed
        assert not Index(tmp_path).entries()[0]["silent"]


def test_only_what_has_changed_is_read_again(campaign, copy_of):
    before = Index(campaign).entries()
    with mock.patch("labelm.catalog.reading.read_entry", wraps=read_entry) as read:
        assert Index(campaign).entries() == before
        assert not read.called
        aged(changed(copy_of, "a", {"tags": "thesis, ch-4"}), 50)
        (campaign / "b.h5").unlink()
        assert [entry["tags"] for entry in Index(campaign).entries()] == [["thesis", "ch-4"], ["2026"]]
        assert read.call_count == 1


def test_a_run_that_ends_while_it_is_read_is_not_taken_for_killed(copy_of, tmp_path):
    path = aged(copy_of("empty"))

    def ending(path):
        found = read_entry(path)
        copy_of("iris", to="empty")
        return found

    with mock.patch("labelm.catalog.reading.read_entry", ending):
        assert [entry["state"] for entry in Index(path.parent).entries()] == ["complete"]


def test_many_sessions_are_exported_as_one_tidy_table(cli, campaign):
    (campaign / "cut.h5").write_bytes(b"cut")
    outcome = cli("export", campaign, campaign / "a.h5", "--out", "out", "--json")
    assert "Left out" in outcome.err
    table = pd.read_csv(outcome.json[0]["files"][0], dtype={"readout.nodes": str})
    optical = Session.read(campaign / "a.h5").summary.as_json()["results"]["optical"]
    assert table["file"].tolist() == ["a.h5", "a.h5", "b.h5", "b.h5", "week 2/c.h5"]
    assert table["mode"].fillna("").tolist() == ["digital", "optical", "digital", "optical", ""]
    assert table.loc[1, ["score", "interval_low", "linear_score"]].tolist() == pytest.approx(
        [optical["mean"], optical["interval"][0], optical["same_rows"]["linear"]]
    )
    assert table.loc[0, ["tags", "readout.nodes", "simulated"]].tolist() == ["thesis, ch-3", "8", True]
    assert table.loc[1, "digital_score_on_same_rows"] == pytest.approx(optical["same_rows"]["digital"])
    assert "digital_score" not in table
    assert table.loc[2, "name"] == "'=1+1"
    assert len(pd.read_csv(cli("export", campaign, "--tag", "ch-3", "--json").json[0]["files"][0])) == 2
    assert cli("export", campaign / "a.h5", campaign / "cut.h5").status == 2


def test_notes_given_with_set_stay_text():
    assert load_bench(None, ["notes=fibre #2: [new]"]).notes == "fibre #2: [new]"


def test_two_scores_whose_names_differ_only_in_punctuation_keep_their_own_keys():
    results = {name: {"metric": "nrmse", "mean": mean} for name, mean in (("a b", 0.1), ("a-b", 0.2))}
    entry = new_entry(None, results=results)
    assert select([entry], ["score.a_b=0.1", "score.a_b_=0.2"]) == [entry]


def test_a_session_with_a_date_that_is_none_is_listed_as_unreadable(cli, copy_of, tmp_path):
    copy_of("empty", {"@created": "yesterday"})
    (entry,) = cli("list", tmp_path, "--json").json
    assert (entry["state"], "yesterday" in entry["error"]) == ("unreadable", True)
