"""Masks as labelm 0.3.0 wrote them. format-3/write_masks.py says how each file was made."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import labelm
from lab import opened, replays_alike, run
from labelm.experiment.design import stored_encoder
from labelm.lifecycle import plan_new_rows
from labelm.lifecycle.replay import replay_over
from labelm.reports import write_report
from labelm.reports.tables import session_tables
from labelm.session import Session
from labelm.studies.scan_file import read_scan
from old_files import resumed


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-3") / "masks.zip", tmp_path)
    return lambda name: tmp_path / f"{name}.h5"


def assert_owns_up(*texts):
    text = " ".join(texts)
    assert "a sigmoid for each line" in text
    assert "applies a linear map" not in text


@pytest.mark.parametrize("name", ["trained", "random"])
def test_a_finished_one_replays_to_the_same_results(old, name):
    before = old(name).read_bytes()
    session = Session.read(old(name))
    parameters = session.summary.sizes.digital_parameters
    assert replays_alike(session)
    assert session.summary.sizes.digital_parameters == parameters
    assert any("sigmoid" in note for note in session.summary.notes) == (name == "trained")
    assert old(name).read_bytes() == before


def test_an_older_mask_writes_what_it_was_trained_to_write(old):
    session = Session.read(old("trained"))
    encoder = stored_encoder(session)
    amplitudes = np.abs(encoder.fields(encoder.inputs(session.task.features)))
    assert np.ptp(amplitudes, axis=0).max() > 0.1
    np.testing.assert_array_equal(encoder.inputs(np.full((1, 4), 100.0)), 1)


def test_its_summary_report_and_archive_say_what_the_computer_did(old, cli, tmp_path):
    assert b"applies a linear map" in old("trained").read_bytes()
    assert_owns_up(*labelm.load(old("trained")).summary["notes"])
    report = write_report([old("trained")])
    assert_owns_up(report.path.read_text("utf-8"))
    assert cli("export", old("trained"), "--archive", tmp_path / "a.zip").status == 0
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        (readme,) = (name for name in archive.namelist() if name.endswith("README.md"))
        assert_owns_up(*archive.read(readme).decode().split())


def test_a_stopped_one_resumes_with_its_own_masks(old):
    session = resumed(old("trained-stopped"))
    assert session.summary.results["optical"].mean > 0.9
    assert_owns_up(*session.summary.notes)


def test_it_still_predicts(old, tmp_path):
    (tmp_path / "new.csv").write_text("5.0,3.4,1.5,0.2\n6.6,3.0,5.6,2.0\n")  # the two classes' means
    summary = run(plan_new_rows(old("trained"), tmp_path / "new.csv", dry_run=True), tmp_path)
    assert session_tables(opened(summary))["rows"].optical_prediction.tolist() == ["setosa", "virginica"]
    assert_owns_up(*summary["notes"])


def test_an_upgraded_one_is_not_taken_for_damaged_in_a_sweep(old):
    replays = replay_over(old("random"), {}, ["training.ridge=1e-3,1e-5"])
    assert [session.damage for session, _ in replays] == [[], []]


def test_a_scan_of_trained_masks_says_what_the_computer_did(old):
    assert_owns_up(*read_scan(old("scan")).notes)
